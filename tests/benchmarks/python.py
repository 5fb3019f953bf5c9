#!/usr/bin/env python3
"""The Python package beside its peers. docs/performance.md has the method.

Arguments name the cases to run; with none, all that this machine can.
"""

import ctypes
import importlib.util
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

CUDA = "video/x-raw(memory:CUDAMemory)"
SIZES = {"1080p": (1920, 1080), "4K": (3840, 2160), "322x242": (322, 242)}
ROUNDS, ROUND_SECONDS = 5, 0.25
WORK_SECONDS = 0.01


def row(
    case: str, what: str, ours: float, peer: float = 0, target: str = "", met: bool = True
) -> None:
    beside = f"{peer:10.{0 if peer > 100 else 1}f} {ours / peer:8.2f}" if peer else " " * 19
    verdict = f"   {target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"{case:9} {what:40} {ours:10.{0 if ours > 100 else 1}f} {beside}{verdict}", flush=True)


def compare(case: str, what: str, ours: float, peer: float, factor: float = 0) -> None:
    row(case, what, ours, peer, f"ratio >= {factor}" if factor else "", ours >= factor * peer)


def rate_of(step: Callable[[], object], finish: Callable[[], object]) -> float:
    """Steps a second: the median of some rounds, each ending when its work is done."""
    rates = []
    for _ in range(ROUNDS + 1):
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < ROUND_SECONDS:
            for _ in range(10):
                step()
            count += 10
        finish()
        rates.append(count / (time.perf_counter() - start))
    return statistics.median(rates[1:])


@contextmanager
def launched(pipeline: str) -> Iterator[None]:
    with subprocess.Popen(["gst-launch-1.0", "-q", *pipeline.split()]) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def spawned(function: Callable[..., None], *args: object) -> Iterator[None]:
    process = multiprocessing.get_context("spawn").Process(target=function, args=args, daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def publish_slots(width: int, height: int) -> None:
    """Like the peers' producers, it makes no pixels."""
    import cudaring

    writer = cudaring.Writer(format="RGBA", width=width, height=height)
    while True:
        writer.publish(writer.acquire())


def put_tensors(queue: Any, width: int, height: int) -> None:
    import torch

    frames = torch.randint(256, (24, height, width, 4), dtype=torch.uint8, device="cuda").unbind()
    while True:
        for frame in frames:
            queue.put(frame)


def time_queue(width: int, height: int) -> float:
    import torch
    import torch.multiprocessing

    queue = torch.multiprocessing.get_context("spawn").Queue(16)
    with spawned(put_tensors, queue, width, height):
        kept = queue.get()  # so that the allocation stays mapped
        rate = rate_of(queue.get, torch.cuda.synchronize)
        del kept
        return rate


class MapInfo(ctypes.Structure):
    _fields_ = [
        ("memory", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("data", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("rest", ctypes.c_void_p * 9),
    ]


def time_appsink(download: str, width: int, height: int) -> float:
    """Through ctypes, which unlike PyGObject copies nothing."""
    import torch

    def call(library: str, name: str, *args: object) -> Any:
        function = getattr(libraries[library], f"gst_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*args))

    def step() -> None:
        sample = call("app", "app_sink_pull_sample", sink)
        buffer, mapped = call("reamer", "sample_get_buffer", sample), MapInfo()
        call("reamer", "buffer_map", buffer, ctypes.byref(mapped), 1)
        pixels = (ctypes.c_uint8 * (width * height * 4)).from_address(mapped.data)
        torch.frombuffer(pixels, dtype=torch.uint8).view(height, width, 4).cuda()
        call("reamer", "buffer_unmap", buffer, ctypes.byref(mapped))
        call("reamer", "mini_object_unref", sample)

    libraries = {name: ctypes.CDLL(f"libgst{name}-1.0.so.0") for name in ("reamer", "app")}
    call("reamer", "init", None, None)
    description = (
        f"cudaringtestsrc ! {CUDA},format=RGBA,width={width},height={height} ! {download} ! "
        "video/x-raw ! appsink name=out sync=false max-buffers=4 enable-last-sample=false"
    )
    pipeline = call("reamer", "parse_launch", description.encode(), None)
    sink = call("reamer", "bin_get_by_name", pipeline, b"out")
    call("reamer", "element_set_state", pipeline, 4)
    rate = rate_of(step, torch.cuda.synchronize)
    call("reamer", "element_set_state", pipeline, 1)
    return rate


def time_reader(writer: AbstractContextManager[None], work: Callable[[Any], object]) -> float:
    import cudaring
    import torch

    with cudaring.Reader() as reader, writer:
        reader.receive()
        return rate_of(lambda: work(reader.receive()), torch.cuda.synchronize)


def time_from_dlpack() -> float:
    """PyTorch's own part, with an exporter that has next to nothing to do"""
    import torch

    source, to_dlpack = torch.empty(1080, 1920, 4, device="cuda"), torch.utils.dlpack.to_dlpack

    class Exporter:
        def __dlpack_device__(self) -> tuple[int, int]:
            return 2, 0

        def __dlpack__(self, **options: object) -> object:
            return to_dlpack(source)

    exporter = Exporter()
    return rate_of(lambda: torch.from_dlpack(exporter), torch.cuda.synchronize)


def tensor() -> None:
    import torch

    for name, (width, height) in SIZES.items():
        is_target = name == "1080p"
        ours = time_reader(spawned(publish_slots, width, height), torch.from_dlpack)
        cost = 1e6 / ours
        row("tensor", f"{name}, us a frame", cost, 0, "under 25" * is_target, cost < 25)
        peer = time_appsink("cudadownload", width, height)
        compare("tensor", f"{name}, frames/s; appsink", ours, peer, 10 * is_target)
        if is_target:
            peer = time_appsink("cudaringcopy", width, height)
            compare("tensor", "  appsink after cudaringcopy", ours, peer, 10)
            compare("tensor", "  torch.multiprocessing", ours, time_queue(width, height), 3)

    working = f"cudaringtestsrc ! {CUDA},format=RGBA,width=1920,height=1080 ! cudaringsink"
    for what, rate in {
        "torch.from_dlpack alone": time_from_dlpack(),
        "receive and release alone": time_reader(spawned(publish_slots, 1920, 1080), id),
        "1080p from a working writer": time_reader(launched(working), torch.from_dlpack),
        "  and a sum of a row": time_reader(
            launched(working), lambda frame: torch.from_dlpack(frame)[540].sum()
        ),
    }.items():
        row("tensor", f"{what}, us", 1e6 / rate)


def send() -> None:
    """The peer is the same copy by PyTorch, with no channel."""
    import cudaring
    import torch

    stream = torch.cuda.Stream()
    for name, (width, height) in SIZES.items():
        on_host = torch.randint(256, (height, width, 4), dtype=torch.uint8)
        on_gpu, target = on_host.cuda(), on_host.cuda()
        with cudaring.Writer(live=True, format="RGBA", width=width, height=height) as writer:

            def lend(writer: Any = writer, source: Any = on_gpu) -> None:
                slot = writer.acquire()
                torch.from_dlpack(slot).copy_(source)
                writer.publish(slot)

            def time_send(source: Any, writer: Any = writer, **options: object) -> float:
                return rate_of(lambda: writer.send(source, **options), torch.cuda.synchronize)

            def time_copy(source: Any, target: Any = target) -> float:
                return rate_of(lambda: target.copy_(source), torch.cuda.synchronize)

            upload, copy = time_copy(on_host), time_copy(on_gpu)
            compare("send", f"{name} from the host, frames/s", time_send(on_host), upload)
            compare("send", f"{name} from the GPU", time_send(on_gpu), copy)
            with torch.cuda.stream(stream):
                compare("send", "  on a named stream", time_send(on_gpu, stream=stream), copy)
            compare("send", "  into a lent slot", rate_of(lend, torch.cuda.synchronize), copy)


def work_in_group(count: Any, seconds: float) -> None:
    import cudaring

    for _ in cudaring.Reader(group="workers"):
        if seconds:
            time.sleep(seconds)
        count.value += 1


def time_group(n_members: int, seconds: float) -> float:
    context = multiprocessing.get_context("spawn")
    counts = [context.RawValue("q") for _ in range(n_members)]
    members = [context.Process(target=work_in_group, args=(c, seconds)) for c in counts]
    with spawned(publish_slots, *SIZES["1080p"]):
        for member in members:
            member.start()
        while not all(count.value > 20 for count in counts) and all(m.is_alive() for m in members):
            time.sleep(0.05)
        before, start = sum(count.value for count in counts), time.perf_counter()
        time.sleep(2)
        rate = (sum(count.value for count in counts) - before) / (time.perf_counter() - start)
        for member in members:
            member.kill()
            member.join()
    return rate


def group() -> None:
    four, one = time_group(4, WORK_SECONDS), time_group(1, WORK_SECONDS)
    compare("group", "four members and one, 10 ms, frames/s", four, one, 3.8)
    compare("group", "the same with no work", time_group(4, 0), time_group(1, 0))


def publish_cameras(n_cameras: int, width: int, height: int) -> None:
    import cudaring

    writers = [
        cudaring.Writer(f"cam{i}", format="NV12", width=width, height=height, slots=4)
        for i in range(n_cameras)
    ]
    while True:
        for writer in writers:
            writer.publish(writer.acquire())


def batch() -> None:
    """The cameras make no pixels, and the model finds ten boxes a row."""
    import cudaring

    for n_cameras, name, side in ((4, "322x242", 96), (64, "322x242", 96), (32, "1080p", 640)):
        with (
            cudaring.Reader(
                "cam*", batch=n_cameras, size=side, dtype="float16", fit="letterbox"
            ) as reader,
            cudaring.Writer("boxes", live=True) as boxes,
            spawned(publish_cameras, n_cameras, *SIZES[name]),
        ):
            while len((first := reader.receive()).rows) < n_cameras:
                pass
            found = [[((1.0, 2.0, 30.0, 40.0), "car", 0.5)] * 10] * n_cameras
            counts: list[int] = []
            rate = rate_of(
                lambda r=reader, c=counts: c.append(len(r.receive().rows)),
                lambda r=reader: r.receive().wait(),
            )
            what = f"{n_cameras} x {name} to {side}x{side}, us a frame"
            row("batch", what, 1e6 / rate / statistics.mean(counts))
            rate = rate_of(lambda b=first, f=found, w=boxes: w.send_regions(b, f), lambda: None)
            row("batch", "  sending its boxes, us a frame", 1e6 / rate / n_cameras)


def has_torch_and_gpu() -> bool:
    return bool(importlib.util.find_spec("torch") and __import__("torch").cuda.is_available())


def main(names: list[str]) -> None:
    cases = {"tensor": tensor, "send": send, "group": group, "batch": batch}
    if names == ["--list"]:
        print(*(f"py-{name}" for name in cases), sep="\n")
        return

    print(f"{'case':9} {'measure':40} {'cudaring':>10} {'peer':>10} {'ratio':>8}   target")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CUDARING_DIR"] = folder
        for name, case in cases.items():
            if names and f"py-{name}" not in names:
                continue
            if not importlib.util.find_spec("cudaring"):
                print(f"{name:9} skipped: it needs the Python package")
            elif case in (tensor, send) and not has_torch_and_gpu():
                print(f"{name:9} skipped: it needs PyTorch and a GPU")
            else:
                case()


if __name__ == "__main__":
    main(sys.argv[1:])
