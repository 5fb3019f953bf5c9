"""Batches, their rows, and regions on the way back."""

import pickle

import cudaring
import numpy as np
import pytest
from conftest import PATIENCE, noise, on_cpu, output_of


def test_cameras_become_rows(device):
    pictures = {"cam0": noise(6, 8, 3), "cam1": noise(3, 8, 3, seed=1)}
    writers = {name: cudaring.Writer(name) for name in pictures}
    reader = cudaring.Reader(
        "cam*",
        batch=3,
        size=(8, 6),
        dtype=np.uint8,
        fit="letterbox",
        pad_color=(1, 2, 3),
        layout="nhwc",
    )
    for name, writer in writers.items():
        writer.send(pictures[name], pts=7, tag=9)
        writer.close()
    (batch,) = reader
    array, rows = on_cpu(batch), {row.channel: (i, row) for i, row in enumerate(batch.rows)}
    assert (array.shape, batch.device, batch.writable) == ((3, 6, 8, 3), device, True)
    assert np.array_equal(array[rows["cam0"][0]], pictures["cam0"]) and not array[2].any()
    i, row = rows["cam1"]
    assert np.array_equal(array[i, 1:4], pictures["cam1"]) and np.all(array[i, 4:] == (1, 2, 3))

    batch.release()
    row = pickle.loads(pickle.dumps(row))
    assert (row.channel, row.label) == ("cam1", None)
    assert (row.pts, row.tag, row.sequence, row.width, row.height) == (7, 9, 0, 8, 3)
    assert (row.pad, row.region, row.picture, row.source) == (
        None,
        None,
        (0, 1, 8, 4),
        (0, 0, 8, 3),
    )
    assert row.to_source((1, 0, 2.5, 3)) == (1, 0, 2.5, 2)
    assert row.to_source(np.array([[0, 2, 99, 99]])) == [(0, 1, 8, 3)]
    assert row.to_source([np.array(1.0)] * 4) == (1, 0, 1, 0)
    assert row.to_source([]) == []
    with pytest.raises(cudaring.ReleasedError):
        _ = batch.rows


def test_a_size_alone_gives_one_normalised_row_with_the_users_code():
    picture = noise(4, 4, 3)
    with (
        cudaring.Writer() as writer,
        cudaring.Reader(
            size=4,
            channel_order="bgr",
            mean=np.array([0.1, 0.2, 0.3]),
            std=0.5,
            code="r *= gain; g *= pair[1];",
            params={"gain": np.array(0.5), "pair": [0, 1e-1]},
        ) as reader,
    ):
        writer.send(picture)
        due = ((picture / 255 * (0.5, 0.1, 1))[..., ::-1] - (0.1, 0.2, 0.3)) / 0.5
        assert np.allclose(on_cpu(reader.receive()), due.transpose(2, 0, 1)[None], atol=1e-5)


@pytest.mark.parametrize("about", ["batch", "rows", "row", "frame"])
def test_regions_come_back_on_their_frames(launch, about):
    camera, boxes = cudaring.Writer("cam", min_readers=2), cudaring.Writer("boxes")
    model = cudaring.Reader("cam", **({} if about == "frame" else {"batch": 2, "size": (20, 10)}))
    frames = cudaring.Reader("drawn")
    crops = cudaring.Reader("drawn", batch=4, size=8, regions=True, gray=True)
    relay = launch(
        "cudaringsrc channel=cam annotations=boxes ! cudaringsink channel=drawn min-readers=2"
    )
    camera.send(noise(20, 40, 3))
    seen = model.receive(timeout=PATIENCE)

    scale = 2 if about == "frame" else 1
    found = [
        (np.array([1, 2, 5, 6]) * scale, "caf\xe9", np.float32(0.5)),
        ((0, 0, scale, scale), np.array(3.0), None),
    ]
    if about == "batch":
        boxes.send_regions(seen, [found, [((0, 0, 9, 9), "in the empty row", 1)]])
    elif about == "rows":
        boxes.send_regions(seen.rows, iter([found]))
    else:
        boxes.send_regions(seen.rows[0] if about == "row" else seen, found)

    due = [((2, 4, 10, 12), "caf\xe9", 0.5), ((0, 0, 2, 2), "3", 1)]
    assert frames.receive(timeout=PATIENCE).regions == due
    second = crops.receive(timeout=PATIENCE)
    assert on_cpu(second).shape == (4, 1, 8, 8)
    assert [(row.source, row.label, row.region) for row in second.rows] == [
        (box, label, i) for i, (box, label, _) in enumerate(due)
    ]
    for handle in (model, frames, crops, boxes, camera):
        handle.close()
    output_of(relay)


def test_mistakes_are_named():
    for options, message in [
        ({"batch": 2}, "needs a size"),
        ({"batch": 0, "size": 8}, "from 1 to 1024"),
        ({"batch": 2000, "size": 8}, "`batch` must be from"),
        ({"size": (1, 2, 3)}, "`size` is"),
        ({"size": 8192, "batch": 16}, "under 2 GiB. Give it a smaller size"),
        ({"fit": "crop"}, "`fit` is for a reader of batches"),
        ({"size": 8, "dtype": np.float64}, 'not "float64"'),
        ({"size": 8, "fit": "pad"}, "Choose one of stretch, letterbox, crop"),
        ({"size": 8, "deadline": -1}, "`deadline` must be"),
        ({"size": 8, "mean": (1, 2)}, "one number, or three"),
    ]:
        with pytest.raises(cudaring.InvalidError, match=message):
            cudaring.Reader(**options)

    camera, boxes = cudaring.Writer(), cudaring.Writer("boxes")
    reader = cudaring.Reader(size=8)
    camera.send(noise(8, 8, 3))
    batch = reader.receive()
    for about, regions, kind, message in [
        (batch, [], cudaring.InvalidError, "for each of the 1 rows, not 0"),
        (batch, [[((0, 0, 1), "a", 1)]], cudaring.InvalidError, "four numbers"),
        (batch, [[(0, 0, 1, 1)]], cudaring.InvalidError, r"is \(box, label, score\)"),
        (batch, [[((0, 0, 1, 1), 1.5, 1)]], TypeError, "A label is"),
        (batch, [[((3, 3, 1, 1), "a", 1)]], cudaring.InvalidError, "left, top, right and bottom"),
        ([5], [[]], TypeError, "about a Frame"),
    ]:
        with pytest.raises(kind, match=message):
            boxes.send_regions(about, regions, timeout=0)
    assert boxes.stats["delivered"] == 0
    with pytest.raises(TimeoutError, match="too few readers"):
        for _ in range(2):  # the first is kept for them
            boxes.send_regions(batch, [[]], timeout=0)
