import os
import pathlib
import shlex
import subprocess
import sys
import time

import cudaring
import numpy as np
import pytest

SOURCE = pathlib.Path(os.environ["CUDARING_SOURCE"])
PATIENCE = 40
SMALL = "video/x-raw(ANY),format=NV12,width=64,height=48"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDARING_DIR", str(tmp_path / "channels"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def spawn():
    """Starts a process, which dies with the test."""
    processes = []

    def start(*command):
        processes.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def launch(spawn):
    return lambda pipeline: spawn("gst-launch-1.0", "-q", *shlex.split(pipeline))


@pytest.fixture
def script(spawn):
    return lambda code: spawn(sys.executable, "-u", "-c", "import cudaring\n" + code)


@pytest.fixture(scope="session")
def device():
    """Where the elements put frames"""
    with cudaring.DeviceSet() as devices:
        return devices.devices[0]


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.002)


def output_of(process):
    out, errors = process.communicate(timeout=2 * PATIENCE)
    assert process.returncode == 0, errors
    return out


def noise(*shape, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape).astype(dtype)


def on_cpu(source):
    return np.from_dlpack(source, device="cpu")


def pytest_terminal_summary(terminalreporter):
    """Ends as the other suites do."""
    n = {kind: len(terminalreporter.stats.get(kind, [])) for kind in ("passed", "failed", "error")}
    for reason in sorted({r.longrepr[2] for r in terminalreporter.stats.get("skipped", [])}):
        terminalreporter.line(f"  A part is skipped: {reason.removeprefix('Skipped: ')}")
    terminalreporter.line(
        f"python: Checks: {sum(n.values())}, Failures: {n['failed']}, Errors: {n['error']}"
    )
