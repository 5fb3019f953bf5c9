"""Readers and frames: lifetimes, budgets and waits."""

import asyncio
import gc
import os
import signal
import threading
import time
import warnings

import cudaring
import numpy as np
import pytest
from conftest import PATIENCE, SMALL, noise, on_cpu, output_of, wait_until


def test_a_loop_gets_every_frame_of_another_process(launch, device):
    launch(f"cudaringtestsrc num-buffers=100 ! '{SMALL}' ! cudaringsink channel=cam0 tag=3")
    seen = [
        (frame.channel, frame.sequence, frame.pts, frame.tag, frame.format, frame.device)
        for frame in cudaring.Reader("cam*", max_held=1)
    ]
    assert seen == [("cam0", i, i * 10**9 // 30, 3, "NV12", device) for i in range(100)]


def test_a_loop_that_keeps_too_many_gets_an_exception_and_can_go_on(launch):
    launch(f"cudaringtestsrc num-buffers=50 ! '{SMALL}' ! cudaringsink")
    reader, kept = cudaring.Reader(max_held=3), []
    with pytest.raises(cudaring.BudgetError, match="keeps 4 frames.* is 3"):
        kept.extend(reader)
    assert [frame.sequence for frame in kept] == [0, 1, 2, 3]
    kept.clear()
    assert [frame.sequence for frame in [frame.copy() for frame in reader]] == list(range(4, 50))


def test_a_released_frame_says_so():
    with cudaring.Writer() as writer, cudaring.Reader() as reader:
        writer.send(noise(4, 6, 3), pts=7, payload=bytearray(b"boxes"))
        with reader.receive() as frame:
            plane = frame.planes[0]
            assert (frame.pts, frame.dts, frame.payload) == (7, None, b"boxes")
            assert abs(frame.capture_utc - time.time_ns()) < PATIENCE * 10**9
            assert not frame.released and "RGB 6x4" in repr(frame)
        assert frame.released
        for use in frame.release, frame.wait, frame.copy, frame.__dlpack__, lambda: plane.ptr:
            with pytest.raises(cudaring.ReleasedError):
                use()
    assert reader.closed and writer.closed
    for use in reader.receive, reader.close, writer.close, lambda: writer.send(noise(2, 2)):
        with pytest.raises(cudaring.ReleasedError):
            use()


def test_matching_and_peeking():
    writer, reader = cudaring.Writer("a"), cudaring.Reader(["a", "b"])
    for tag in 1, 2, 1:
        writer.send(noise(2, 2), tag=tag)
    assert reader.peek(tag=2).sequence == reader.receive("a", 2).sequence == 1
    with pytest.raises(TimeoutError):
        reader.receive(tag=2, timeout=0.01)
    writer.close()
    assert [reader.receive().sequence for _ in range(2)] == [0, 2]
    with pytest.raises(EOFError):
        reader.receive("a")


def test_a_wait_lets_other_threads_run_and_ends_with_a_close():
    reader, errors = cudaring.Reader(), []

    def receive():
        with pytest.raises(cudaring.ReleasedError) as error:
            reader.receive()
        errors.append(error)

    thread = threading.Thread(target=receive)
    thread.start()
    time.sleep(0.05)
    reader.close()
    thread.join(PATIENCE)
    assert errors


@pytest.mark.parametrize("wait", ["next(cudaring.Reader())", "cudaring.Writer().close()"])
def test_a_wait_answers_ctrl_c(script, wait):
    process = script(
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"cudaring.Reader('other')\nprint()\n"
        f"try: {wait}\nexcept KeyboardInterrupt: print('stopped')"
    )
    process.stdout.readline()
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert output_of(process) == "stopped\n"


def test_a_long_wait_says_what_for(script, folder):
    process = script("next(cudaring.Reader('cam*'))")
    wait_until(lambda: f'writer of channel "cam*" in {folder}' in process.stderr.readline())


def test_asyncio_waits_on_the_descriptor(launch):
    async def count(reader):
        ready, n = asyncio.Event(), 0
        asyncio.get_running_loop().add_reader(reader, ready.set)
        while await ready.wait():
            ready.clear()
            try:
                n += reader.receive(timeout=0).sequence == n
            except TimeoutError:
                pass
            except EOFError:
                return n

    launch(f"cudaringtestsrc num-buffers=60 ! '{SMALL}' ! cudaringsink")
    assert asyncio.run(asyncio.wait_for(count(cudaring.Reader()), PATIENCE)) == 60


@pytest.mark.parametrize(
    "worker",
    [
        "for frame in cudaring.Reader(group='g'): 1 / 0",
        "reader = cudaring.Reader(group='g')\nfor frame in reader: 1 / 0",
        "try:\n with cudaring.Reader(group='g') as r:\n  for frame in r: 1 / 0\nexcept: exit(1)",
        "for frame in cudaring.Reader(group='g'):\n with frame: 1 / 0",
        "reader = cudaring.Reader(group='g')\nwith reader.receive() as frame: 1 / 0",
        "reader = cudaring.Reader(group='g')\nfor frame in reader: exit(1)",
        "def work():\n r = cudaring.Reader(group='g')\n for frame in r: 1 / 0\n"
        "try: work()\nexcept: pass\nexit(1)",
        "def frames():\n with cudaring.Reader(group='g') as r: yield from r\n"
        "def work():\n for frame in frames(): 1 / 0\nwork()",
    ],
)
def test_the_frame_of_a_worker_that_raises_goes_to_another(script, worker):
    writer = cudaring.Writer()
    writer.send(noise(2, 2))
    assert script(worker).wait(2 * PATIENCE) == 1
    assert np.array_equal(on_cpu(cudaring.Reader(group="g").receive(timeout=PATIENCE)), noise(2, 2))


def test_leaving_a_generator_is_no_death():
    def frames():
        with cudaring.Reader() as reader:
            yield from reader

    writer = cudaring.Writer()
    writer.send(noise(2, 2))
    assert next(frames()).sequence == 0
    with pytest.raises(EOFError):
        writer.send(noise(2, 2), timeout=PATIENCE)


def test_workers_share_a_file(launch, script):
    launch(f"cudaringtestsrc num-buffers=200 ! '{SMALL}' ! cudaringsink min-readers=3")
    code = "import time\nfor f in cudaring.Reader(group='g'): print(f.sequence); time.sleep(0.002)"
    shares = [output_of(worker).split() for worker in [script(code) for _ in range(3)]]
    assert sorted(int(n) for share in shares for n in share) == list(range(200))


def test_a_forked_child_cannot_disturb_its_parents_reader():
    writer, reader = cudaring.Writer(memory="host"), cudaring.Reader()
    writer.send(noise(2, 2))
    frame = reader.peek()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child == 0:
        try:
            reader.receive()
        except cudaring.ReleasedError as error:
            del reader, writer, frame
            gc.collect()
            os._exit(0 if "fork" in str(error) else 1)
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert writer.stats["slots-held"] == 1 and reader.receive().sequence == 0


def test_a_forked_child_does_not_hide_its_parents_death(script):
    ours, reader = cudaring.Writer("in", memory="host"), cudaring.Reader("out")
    ours.send(noise(2, 2))
    parent = script(
        "import os, time\nmember = cudaring.Reader('in', group='g')\nframe = next(member)\n"
        "writer = cudaring.Writer('out', memory='host')\nwriter.send(frame)\n"
        "print(os.fork() or time.sleep(100)); time.sleep(100)"
    )
    child = int(parent.stdout.readline())
    try:
        reader.receive(timeout=PATIENCE)
        parent.kill()
        with pytest.raises(cudaring.PeerError):
            reader.receive(timeout=PATIENCE)
        parent.wait()
        cudaring.Writer("out")
        assert cudaring.Reader("in", group="g").receive(timeout=PATIENCE).sequence == 0
    finally:
        os.kill(child, signal.SIGKILL)


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: cudaring.Reader("a/b"), "not a valid channel name"),
        (lambda: cudaring.Reader([]), "needs a channel"),
        (lambda: cudaring.Reader(delivery="fast"), "one of auto, lossless, leaky, latest"),
        (lambda: cudaring.Reader(max_held=-1), "`max_held` must be from 0 to 256"),
        (lambda: cudaring.Reader(device="tpu"), "is no device"),
        (lambda: cudaring.Reader().receive(tag=2**32), "`tag` must be from"),
        (lambda: cudaring.Reader().receive(timeout=float("nan")), "`timeout` must be"),
        (lambda: cudaring.Writer(slots=2**70), "`slots` must be from 1 to 1024"),
        (lambda: cudaring.Writer(caps="?!"), "makes no sense"),
        (lambda: cudaring.Writer().acquire(), "needs a `format`"),
        (lambda: cudaring.Writer(format="RGB,width=2,height=2").acquire(), "needs a `format`"),
        (lambda: cudaring.Writer("a", "video/x-raw(ANY),format=RGB").acquire(), "needs a `width`"),
        (lambda: cudaring.Writer(framerate=-1), "cannot be negative"),
        (lambda: cudaring.DeviceSet(streams=0), "1 to 1024 streams"),
    ],
)
def test_bad_settings_name_their_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("make", ["Reader(device='cuda')", "Reader(device=0)", "Writer(device=0)"])
def test_a_gpu_that_is_asked_for_must_be_there(script, monkeypatch, make):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "NotFoundError: A GPU is needed" in script(f"cudaring.{make}").communicate()[1]
