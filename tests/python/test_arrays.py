"""Arrays in and out, through NumPy."""

import signal

import cudaring
import numpy as np
import pytest
from conftest import PATIENCE, noise, on_cpu, wait_until


@pytest.mark.parametrize(
    "array, format, caps",
    [
        (noise(1, 1), "GRAY8", {}),
        (noise(241, 321, 3), "RGB", {}),
        (noise(20, 30, 4), "RGBA", {}),
        (noise(7, 5, dtype=np.uint16), "GRAY16_LE", {}),
        (noise(7, 5, 3), "BGR", {"format": "BGR"}),
        (noise(3, 7, 5), "RGBP", {"format": "RGBP"}),
        (noise(40, 50, 3)[5:20:2, 10:30], "RGB", {}),
        (noise(3, 9, 11)[:, 2:, 1:], "RGBP", {"format": "RGBP"}),
        (noise(1, 3, 8, 9, dtype=np.float16), None, {}),
        (noise(17, dtype=np.float32), None, {}),
        (noise(7, 5, 3), None, {"caps": "tensor/strided"}),
    ],
)
def test_an_array_arrives_as_it_was_sent(array, format, caps):
    with cudaring.Writer(**caps) as writer, cudaring.Reader() as reader:
        writer.send(array)
        frame = reader.receive()
        got = on_cpu(frame)
        assert frame.format == format and got.dtype == array.dtype
        assert np.array_equal(got, array)


def test_sizes_may_change_and_times_follow_the_rate():
    with cudaring.Writer(framerate=29.97) as writer:
        reader = cudaring.Reader(writable=True)
        for size in 4, 400, 2:
            writer.send(noise(size, size, 3))
    frames = list(reader)
    assert [frame.pts for frame in frames] == [0, 33366700, 66733400]
    for frame, size in zip(frames, (4, 400, 2), strict=True):
        assert np.array_equal(on_cpu(frame), noise(size, size, 3))


def test_yuv_is_planes_and_not_one_array():
    planes = [noise(5, 7), noise(3, 4, 2)]
    with cudaring.Writer(format="NV12") as writer, cudaring.Reader() as reader:
        writer.send(planes)
        frame = reader.receive()
        with pytest.raises(BufferError, match=r"NV12.*frame\.planes.*cudaringfilter"):
            on_cpu(frame)
        for plane, sent in zip(frame.planes, planes, strict=True):
            assert (plane.shape, plane.dtype) == (sent.shape, "uint8")
            assert np.array_equal(on_cpu(plane), sent)


def test_an_array_is_the_slot_and_keeps_it_for_as_long_as_it_lives():
    writer, reader = cudaring.Writer(memory="host", slots=1), cudaring.Reader()
    writer.send(noise(720, 1278, 3))
    frame = reader.receive()
    array = np.from_dlpack(frame)
    assert array.ctypes.data == frame.planes[0].ptr and not array.flags.writeable
    assert (array.shape, array.strides) == ((720, 1278, 3), (3836, 3, 1))
    frame.release()
    for seed in range(1, 12):
        writer.send(noise(720, 1278, 3, seed=seed))
        reader.receive()
    reader.close()
    assert np.array_equal(array, noise(720, 1278, 3)) and writer.stats["slots-held"] == 1
    del array
    wait_until(lambda: writer.stats["slots-held"] == 0)


def test_a_capsule_that_nobody_takes_lets_go():
    writer, reader = cudaring.Writer(), cudaring.Reader()
    writer.send(noise(2, 2))
    capsule = reader.receive().__dlpack__(max_version=(1, 0))
    assert "dltensor_versioned" in repr(capsule) and writer.stats["slots-held"] == 1
    del capsule
    wait_until(lambda: writer.stats["slots-held"] == 0)


class Old:
    """A library from before DLPack 1.0, which has no read-only flag"""

    def __init__(self, source):
        self.source, self.__dlpack_device__ = source, source.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()


def test_older_libraries_get_a_copy_of_what_is_read_only():
    writer, reader = cudaring.Writer(memory="host"), cudaring.Reader()
    writer.send(Old(noise(3, 3)))
    frame = reader.receive()
    array = np.from_dlpack(Old(frame))
    assert np.array_equal(array, noise(3, 3)) and array.ctypes.data != frame.planes[0].ptr
    with pytest.raises(BufferError, match="read-only"):
        frame.__dlpack__(copy=False)
    with pytest.raises(BufferError, match="another device"):
        frame.__dlpack__(max_version=(1, 0), dl_device=(2, 0), copy=False)


def test_no_write_changes_what_another_reader_sees(script):
    writer = cudaring.Writer(memory="host", format="GRAY8", width=8, height=8)
    other, own = cudaring.Reader(), cudaring.Reader(writable=True)
    slot = writer.acquire()
    lent = np.from_dlpack(slot)
    lent[:] = 1
    writer.publish(slot)
    frame = other.receive()
    for array in lent, *map(np.from_dlpack, (own.receive(), frame.copy())):
        array[:] = 2
    np.from_dlpack(frame, copy=True)[:] = 2
    ignoring = script(
        "import ctypes\nf = next(cudaring.Reader())\nctypes.memset(f.planes[0].ptr,2,8)"
    )
    assert ignoring.wait(PATIENCE) == -signal.SIGSEGV
    assert (np.from_dlpack(frame) == 1).all()


def test_a_slot_with_no_array_left_is_published_in_place():
    writer = cudaring.Writer(memory="host", format="GRAY8", width=8, height=8)
    reader, relay, end = cudaring.Reader(), cudaring.Writer("b", framerate=5), cudaring.Reader("b")
    slot = writer.acquire()
    np.from_dlpack(slot)[:] = 5
    writer.publish(slot, tag=9, payload=b"x")
    assert slot.released and writer.stats["copied"] == 0

    frame = reader.receive()
    with pytest.raises(ValueError, match="GRAY8.*where this writer has.*RGB"):
        cudaring.Writer("c", format="RGB").send(frame)
    with pytest.raises(TypeError, match="from_dlpack"):
        np.asarray(frame)
    relay.send(frame)
    relayed = end.receive()
    assert (relayed.tag, relayed.payload, relayed.capture_time) == (9, b"x", frame.capture_time)
    assert (on_cpu(relayed) == 5).all() and relayed.duration == 200_000_000


def test_an_exception_is_no_clean_end():
    reader = cudaring.Reader()
    with pytest.raises(KeyError), cudaring.Writer() as writer:
        writer.send(noise(2, 2))
        assert reader.receive().sequence == 0
        raise KeyError
    with pytest.raises(cudaring.PeerError, match="frames are missing"):
        list(reader)


@pytest.mark.parametrize(
    "data, caps, message",
    [
        (noise(4, 4, 3)[..., ::-1], {}, "contiguous"),
        (noise(4, 4, 3)[::-1], {}, "contiguous"),
        (noise(4, 5).T, {}, "contiguous"),
        (noise(4, 6, dtype=np.float32)[:, :3], {}, "contiguous"),
        (noise(4, 4, dtype=np.float64), {}, "uint8, uint16, float16"),
        (noise(0, 4), {}, "none of size 0"),
        (noise(*[1] * 9), {}, "1 to 8 dimensions"),
        (noise(4, 4, 3), {"width": 5}, r"is uint8 \(4, 4, 3\).*RGB frame has uint8 \(4, 5, 3\)"),
        (noise(4, 4), {"format": "NV12"}, "each of its 2 planes"),
        ([], {}, "planes"),
        (noise(5, 7, 3, dtype=np.uint16), {}, "`type` of uint8, float16"),
        (noise(4, 5, 3, dtype=np.float32), {"width": 70}, "needs a `format`"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(data, caps, message):
    with cudaring.Writer(live=True, **caps) as writer, pytest.raises(ValueError, match=message):
        writer.send(data)
