"""PyTorch and CuPy on a GPU. Side streams are given a delay, which nothing waits for."""

import cudaring
import numpy as np
import pytest
from conftest import PATIENCE, noise, on_cpu, wait_until

torch = pytest.importorskip("torch", reason="PyTorch is not installed.")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU.")
DELAY = 20_000_000  # cycles


def filled(value):
    return torch.full((48, 64, 3), value, dtype=torch.uint8, device="cuda")


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_tensor_is_the_slot_and_outlives_all_else(library):
    module = pytest.importorskip(library, reason="CuPy is not installed.")
    writer, reader = cudaring.Writer(slots=1), cudaring.Reader()
    writer.send(module.asarray(torch.from_numpy(noise(720, 1278, 3)).cuda()))
    with reader.receive() as frame:
        array = module.from_dlpack(frame)
        tensor = torch.from_dlpack(array)
        assert tensor.data_ptr() == frame.planes[0].ptr and frame.device == "cuda:0"
    assert (tensor.shape, tensor.stride()) == ((720, 1278, 3), (4096, 3, 1))
    for seed in range(1, 12):
        writer.send(noise(720, 1278, 3, seed=seed))
        reader.receive()
    reader.close()
    assert np.array_equal(tensor.cpu().numpy(), noise(720, 1278, 3))
    assert writer.stats["slots-held"] == 1
    del array, tensor
    wait_until(lambda: writer.stats["slots-held"] == 0)


def test_batches_are_torchvisions_and_whole_for_a_late_side_stream():
    writer = cudaring.Writer(slots=2)
    reader = cudaring.Reader(
        batch=2, size=(96, 54), dtype=torch.float32, device=0, deadline=PATIENCE
    )
    side, results = torch.cuda.Stream(), []
    for seed in range(0, 24, 2):
        writer.send(noise(360, 640, 3, seed=seed))
        writer.send(noise(360, 640, 3, seed=seed + 1))
        with torch.cuda.stream(side):
            tensor = torch.from_dlpack(reader.receive())
            torch.cuda._sleep(DELAY)
            results.append(tensor.clone())
    side.synchronize()
    pictures = torch.from_numpy(np.stack([noise(360, 640, 3, seed=seed) for seed in range(24)]))
    due = torch.nn.functional.interpolate(
        pictures.permute(0, 3, 1, 2) / 255, (54, 96), mode="bilinear", antialias=True
    )
    assert torch.allclose(torch.cat(results).cpu(), due, atol=1e-4)


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize("way", ["imported there", "imported before", "raw pointer"])
def test_a_late_read_on_a_side_stream_sees_its_own_frame(way, writable):
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed.")
    writer, reader = cudaring.Writer(slots=1), cudaring.Reader(writable=writable)
    side, feeding = torch.cuda.Stream(), torch.cuda.Stream()
    seen = torch.zeros(12, dtype=torch.uint8, device="cuda")
    sources = [filled(i) for i in range(12)]
    torch.cuda.synchronize()
    for i, source in enumerate(sources):
        with torch.cuda.stream(feeding):
            writer.send(source, stream=feeding)
        frame = reader.receive()
        if way == "imported before":
            tensor = torch.from_dlpack(frame)
            side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(DELAY)
            if way == "raw pointer":
                frame.wait(side)
                cupy.cuda.runtime.memcpyAsync(
                    seen[i].data_ptr(), frame.planes[0].ptr, 1, 3, side.cuda_stream
                )
                frame.release(side)
            else:
                tensor = tensor if way == "imported before" else torch.from_dlpack(frame)
                seen[i].copy_(tensor[0, 0, 0])
        tensor = frame = None
    torch.cuda.synchronize()
    assert seen.tolist() == list(range(12))


@pytest.mark.parametrize("way", ["send", "slot", "slot with its array left"])
@pytest.mark.parametrize("named", [False, True])
def test_a_late_write_on_a_side_stream_is_waited_for(way, named):
    writer, reader = cudaring.Writer(format="RGB", width=64, height=48), cudaring.Reader()
    side, source = torch.cuda.Stream(), filled(0)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        for i in range(1, 9):
            slot = None if way == "send" else writer.acquire()
            target = source if way == "send" else torch.from_dlpack(slot)
            torch.cuda._sleep(DELAY)
            target.fill_(i)
            target = source if way == "slot" else target
            if way == "send":
                writer.send(target, stream=side if named else None)
            else:
                writer.publish(slot, stream=side if named else None)
            target.fill_(99)
    for i in range(1, 9):
        assert (on_cpu(reader.receive()) == i).all()
    assert writer.stats["copied"] == (8 if "left" in way else 0)


def test_pinned_memory_is_ordered_too():
    writer, reader = cudaring.Writer(slots=1), cudaring.Reader(device="cpu")
    side, pinned = torch.cuda.Stream(), filled(0).cpu().pin_memory()
    sources, seen = [filled(i) for i in range(8)], [filled(99) for _ in range(8)]
    uploading = torch.cuda.Stream()
    torch.cuda.synchronize()
    for source, target in zip(sources, seen, strict=True):
        with torch.cuda.stream(side):
            torch.cuda._sleep(DELAY // 10)
            writer.send(pinned.copy_(source, non_blocking=True), stream=side)
        with torch.cuda.stream(uploading):
            torch.cuda._sleep(DELAY)
            target.copy_(torch.from_dlpack(reader.receive()), non_blocking=True)
    torch.cuda.synchronize()
    assert [target.max().item() for target in seen] == list(range(8))


@pytest.mark.parametrize("memory", ["device", "mapped"])
def test_an_in_place_write_changes_no_other_readers_frame(script, memory):
    writer, other = cudaring.Writer(memory=memory), cudaring.Reader()
    own = cudaring.Reader(writable=True, device=0)
    writer.send(filled(1))
    frame = other.receive()
    for copy in own.receive(), frame.copy("cuda"):
        assert torch.from_dlpack(copy).add_(1).eq(2).all()
    careless = script(
        "import torch\nt = torch.from_dlpack(next(cudaring.Reader(device=0)))\n"
        "print(t.sum().item()); t.add_(1); torch.cuda.synchronize()"
    )
    out, errors = careless.communicate(timeout=3 * PATIENCE)
    assert int(out) == 48 * 64 * 3 and "CUDA error" in errors
    assert (on_cpu(frame) == 1).all()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("pinned", [False, True])
def test_tensors_keep_their_type(dtype, pinned):
    sent = torch.rand(2, 3, 5, 7).to(getattr(torch, dtype))
    with cudaring.Writer(device=torch.device("cuda:0")) as writer, cudaring.Reader() as reader:
        writer.send(sent.pin_memory() if pinned else sent.cuda())
        assert torch.equal(torch.from_dlpack(reader.receive()).cpu(), sent)


def test_a_graph_is_captured_beside_releases_on_a_named_stream():
    writer, reader = cudaring.Writer(), cudaring.Reader()
    side, capturing, graph = torch.cuda.Stream(), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    counter = filled(0).add_(0)
    for _ in range(3):
        writer.send(counter)
    for frame in [reader.receive() for _ in range(3)]:
        with torch.cuda.stream(side):
            torch.cuda._sleep(DELAY)
        assert frame.planes[0].ptr
        if frame.sequence < 2:
            frame.release(side)
    with torch.cuda.stream(capturing):
        graph.capture_begin()
        counter.add_(1)
        wait_until(lambda: writer.stats["slots-held"] == 1)
        frame.release(side)
        wait_until(lambda: writer.stats["slots-held"] == 0)
        graph.capture_end()
    graph.replay()
    assert counter.eq(1).all()


def test_a_device_sets_streams_serve_pytorch():
    with cudaring.DeviceSet([0], streams=2) as devices:
        handles = [devices.stream("cuda:0") for _ in range(3)]
        assert handles[0] == handles[2] != handles[1] and devices.devices == ("cuda:0",)
        tensor = filled(0)
        with torch.cuda.stream(torch.cuda.ExternalStream(handles[0])):
            tensor.add_(3)
    assert devices.closed and tensor.eq(3).all()
