"""The examples, and the library as another project meets it."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import SOURCE, output_of

needs_checkout = pytest.mark.skipif(not (SOURCE / "gst").exists(), reason="This is a bundle.")


def ask(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture
def decode(device):
    ask("make-h264", "in.h264")
    decoder = "avdec_h264" if device == "cpu" else "nvh264dec"
    return f"filesrc location=in.h264 ! h264parse ! {decoder}"


def test_the_c_example_reads_a_decoded_file(decode, launch, spawn):
    output_of(launch(f"{decode} ! video/x-raw ! filesink location=direct"))
    luma = np.fromfile("direct", np.uint8).reshape(40, -1)[:, 180 * 640 : 181 * 640]
    launch(f"{decode} ! cudaringsink channel=cam0")
    lines = output_of(spawn("read-frames", "cam0")).splitlines()
    assert lines == [f"cam0 {i} {row.mean():.2f}" for i, row in enumerate(luma)]


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed.")
def test_the_pytorch_example_reads_a_decoded_file(decode, launch, spawn, device):
    rgb = f"{decode} ! cudaringfilter ! 'video/x-raw(ANY),format=RGB'"
    output_of(launch(f"{rgb} ! cudaringcopy ! video/x-raw ! filesink location=direct"))
    gray = np.fromfile("direct", np.uint8).reshape(40, 360, 640, 3).mean(3)
    across = gray[:, :, 2:] - gray[:, :, :-2]
    edges = abs(across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:]).max((1, 2))
    launch(f"{rgb} ! cudaringsink channel=cam0")
    example = spawn(sys.executable, SOURCE / "pipelines/read_with_torch.py", "cam0")
    rows = [line.split() for line in output_of(example).splitlines()]
    assert [row[:3] for row in rows] == [["cam0", str(i), device] for i in range(40)]
    assert np.allclose([float(row[3]) for row in rows], edges, atol=2)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed.")
def test_eight_files_go_through_a_model_and_get_their_boxes(launch, spawn, device, monkeypatch):
    videos = [f"a ! {i}.webm" for i in range(8)]
    for i, video in enumerate(videos):
        ball = f"videotestsrc pattern=ball num-buffers=40 ! videoflip method={(0, 2, 4, 5)[i % 4]}"
        size = f"video/x-raw,format=I420,width={320 + 64 * i},height={180 + 36 * i}"
        output_of(launch(f"{ball} ! {size} ! vp8enc deadline=1 ! webmmux ! filesink location=v"))
        os.rename("v", video)
    monkeypatch.setenv("PYTHON", sys.executable)
    monkeypatch.setenv("PREVIEW", "video/x-raw,format=RGBA ! filesink location=wall")
    lines = output_of(spawn(SOURCE / "pipelines/cameras-to-a-model.sh", *videos)).splitlines()
    counts = [line.split("-")[-1] for line in lines if line.startswith("example-")]
    assert counts == [f"cam{i} {device} 40" for i in range(8)]

    wall = np.fromfile("wall", np.uint8).reshape(40, 2, 180, 4, 320, 4)[..., :3]
    for tile in wall.transpose(0, 1, 3, 2, 4, 5).reshape(-1, 180, 320, 3):
        ball, box = np.argwhere(tile.min(2) > 200), np.argwhere(np.ptp(tile, 2) > 100)
        centre = ball.mean(0)
        assert np.all(box.min(0) <= centre) and np.all(centre <= box.max(0))
        assert np.all(np.ptp(box, 0) < 64)


@needs_checkout
def test_the_library_exports_what_its_headers_declare():
    folder = SOURCE / "gst/cudaring"
    text = "".join(path.read_text() for path in folder.glob("gstcudaring*.h"))
    text = re.sub(r"/\*.*?\*/|#define(?:\\\n|[^\n])*", "", text, flags=re.S)
    declared = {
        *re.findall(r"\b(gst_\w+) \(", text),
        *(f"{name}_get_type" for name in re.findall(r"\b(gst_\w+), GST,", text)),
        *(f"gst_element_register_{name}" for name in re.findall(r"_DECLARE \((\w+)\)", text)),
    }
    library = os.path.dirname(shutil.which("gst-cudaring")) + "/../gst/libgstcudaring-1.0.so"
    assert set(ask("nm", "-D", "--defined-only", "-j", library).split()) == declared


@needs_checkout
@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="The library is built with a sanitizer.")
def test_a_program_builds_with_pkg_config_alone(folder):
    (folder / "own.c").write_text(
        "#include <gst/cudaring/cudaring.h>\n"
        "int main (void) {\n"
        '  g_autoptr (GstCudaRingWriter) writer = gst_cuda_ring_writer_new ("a", NULL, NULL);\n'
        "  return !writer || !gst_video_format_to_string (2) ||\n"
        "      !GST_ELEMENT_REGISTER (cudaringsrc, NULL); }"
    )
    flags = ask("pkg-config", "--cflags", "--libs", "gstreamer-cudaring-1.0").split()
    ask("cc", "-std=c99", "-Wall", "-Werror", "own.c", *flags)
    assert subprocess.run(["./a.out"]).returncode == 0


@needs_checkout
@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="The library is built with a sanitizer.")
def test_introspection_reaches_the_api(script):
    pytest.importorskip("gi", reason="PyGObject is not installed.")
    code = """
import gi
gi.require_version("GstCudaRing", "1.0")
from gi.repository import GLib, Gst, GstCudaRing
Gst.init(None)
caps = Gst.Caps.from_string("video/x-raw,format=RGB,width=4,height=2")
writer = GstCudaRing.Writer(channel="a", caps=caps)
reader = GstCudaRing.Reader(channels=["a"], delivery=GstCudaRing.Delivery.LATEST)
writer.init(), reader.init()
writer.publish(writer.acquire(), None, 5, 6, GLib.Bytes(b"x"), Gst.CLOCK_TIME_NONE)
frame = reader.next()
info = frame.get_info()
print(info.pts, info.tag, info.payload.get_data(), frame.get_plane(0)[1].shape[:3])
"""
    assert output_of(script(code)) == "5 6 b'x' [2, 4, 3]\n"
