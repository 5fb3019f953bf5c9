"""gst-cudaring."""

import json
import os
import signal
import subprocess

import cudaring
import numpy as np
import pytest
from conftest import PATIENCE, SMALL, noise, wait_until


def run(*args, status=0):
    result = subprocess.run(
        ["gst-cudaring", *args], capture_output=True, text=True, timeout=2 * PATIENCE
    )
    assert status is None or result.returncode == status, result.stderr
    return result.stdout + result.stderr


def test_list_shows_caps_readers_and_drops():
    assert json.loads(run("list", "--json")) == []
    writer = cudaring.Writer("cam10", 'video/x-raw,note="\\"é\\\\"', live=True, slots=4)
    idle = cudaring.Writer("cam2")
    readers = cudaring.Reader("cam10"), cudaring.Reader("cam10", group="g", delivery="latest")
    for _ in range(10):
        writer.send(noise(48, 64, 3))
    wait_until(lambda: writer.stats["delivered"] == 10)

    empty, channel = json.loads(run("list", "--json"))
    assert (empty["name"], empty["caps"], empty["readers"]) == ("cam2", None, [])
    assert channel["caps"] == readers[0].peek().caps and channel["pid"] == os.getpid()
    assert (channel["published"], channel["dropped"], channel["live"]) == (10, 12, True)
    assert [(r["delivery"], r["group"]) for r in channel["readers"]] == [
        ("leaky", None),
        ("latest", "g"),
    ]
    assert channel["readers"] == cudaring.inspect_channel("cam10")["readers"]
    assert "RGB 64x48" in run("list", "*0") and "cam2" not in run("list", "*0")
    assert run("top", "-n", "2").count("latest, group g") == 2
    assert cudaring.list_channels() == ["cam2", "cam10"] and idle.stats["readers"] == 0


def test_list_gives_a_cameras_rate_and_survives_its_writer(launch):
    camera = launch(f"cudaringtestsrc is-live=true ! '{SMALL},framerate=50/1' ! cudaringsink")
    wait_until(lambda: any(45 < c["rate"] < 55 for c in json.loads(run("list", "--json"))))
    camera.send_signal(signal.SIGSTOP)
    assert "does not answer" in run("list")
    camera.kill()
    camera.wait()
    assert json.loads(run("list", "--json")) == []


def test_a_snapshot_is_exact_and_leaves_a_file_waiting(launch, folder):
    writer = cudaring.Writer()
    writer.send(noise(33, 47, 3))
    name = "a b!; $(x) é.PNG"
    run("snapshot", "default", name)
    run("snapshot", "default", "out.jpg")
    assert (folder / "out.jpg").read_bytes()[:2] == b"\xff\xd8"
    with pytest.raises(TimeoutError):
        writer.send(noise(33, 47, 3), timeout=0.05)

    (folder / name).rename("out.png")
    launch("filesrc location=out.png ! pngdec ! cudaringsink channel=back memory=host")
    assert np.array_equal(np.from_dlpack(next(cudaring.Reader("back")))[..., :3], noise(33, 47, 3))


def test_a_snapshot_of_yuv(launch, folder):
    launch(f"cudaringtestsrc is-live=true pattern=bars ! '{SMALL}' ! cudaringsink")
    wait_until(cudaring.list_channels)
    run("snapshot", "--timeout=40", "default", "out.png")
    assert (folder / "out.png").read_bytes()[16:24] == bytes([0, 0, 0, 64, 0, 0, 0, 48])


def test_mistakes_name_their_cause_and_keep_the_old_file(folder):
    (folder / "out.png").write_text("old")
    writer = cudaring.Writer("boxes")
    assert "No frame came" in run("snapshot", "-t", "0.1", "boxes", "out.png", status=1)
    writer.send(noise(4, dtype=np.float32))
    assert "float32 <4>" in run("list")
    assert "tensors" in run("snapshot", "boxes", "out.png", status=1)
    assert 'no writer of channel "absent"' in run("snapshot", "absent", "out.png", status=1)
    assert ".png or .jpg" in run("snapshot", "boxes", "out.gif", status=2)
    assert "CHANNEL FILE" in run("snapshot", status=2) and "doctor" in run("what", status=2)
    assert (folder / "out.png").read_text() == "old"


def test_the_doctor_says_what_to_do(monkeypatch, device, folder):
    report = {line[9:24].strip(): line for line in run("doctor", status=None).splitlines()}
    assert {"channel folder", "driver", "NVRTC", "EGLStream"} <= report.keys()
    assert any(subject.startswith("peer access") for subject in report)
    assert device == "cpu" or report["driver"][:2] == report["GPU 0"][:2] == "ok"

    monkeypatch.setenv("GST_CUDA_NVRTC_LIBNAME", "libabsent.so")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (folder / "file").touch()
    report = run("doctor", "--directory", "file/folder", status=1)
    assert report.count("MISSING") == 4
    assert "Install NVIDIA's driver" in report and "Install the CUDA Toolkit" in report
