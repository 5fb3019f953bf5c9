"""The peers of the filter and the batch outside GStreamer: PyTorch and NPP.

Prints a line for each: the job, the peer and microseconds a frame, with tabs between. Where it can
be, the work is replayed as a CUDA graph, so that Python costs it nothing. Eager PyTorch is not.
"""

import ctypes
import sys
import time
import warnings

import torch
import torch.nn.functional as F

N_FRAMES, ROUNDS = 24, 5
SIDE, PICTURE_ROWS, PAD = 640, 360, 114
TOP = (SIDE - PICTURE_ROWS) // 2
NPP_LINEAR, NPP_SUPER, NPP_ROUND_NEAR = 2, 8, 0
NPP_MASKS = {7: 400, 13: 700}


BT709 = torch.tensor([[1, 0, 1.5748], [1, -0.1873, -0.4681], [1, 1.8556, 0]])
MATRIX = (BT709 / torch.tensor([219, 224, 224])).cuda()
OFFSETS = -MATRIX @ torch.tensor([[16.0], [128.0], [128.0]], device="cuda")


class Pair(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in "ab"]


class Rect(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in "xywh"]


class NppContext(ctypes.Structure):
    _fields_ = [
        ("stream", ctypes.c_void_p),
        ("device_and_limits", ctypes.c_int * 4),
        ("shared_memory", ctypes.c_size_t),
        ("capability_and_flags", ctypes.c_int * 4),
    ]


def npp(library, name, *arguments):
    gpu = torch.cuda.get_device_properties(0)
    context = NppContext(
        torch.cuda.current_stream().cuda_stream,
        (0, gpu.multi_processor_count, gpu.max_threads_per_multi_processor, 1024),
        gpu.shared_memory_per_block,
        (gpu.major, gpu.minor, 1, 0),
    )
    function = ctypes.CDLL(f"libnppi{library}.so")[f"nppi{name}_Ctx"]
    arguments = [ctypes.c_void_p(a.data_ptr()) if torch.is_tensor(a) else a for a in arguments]
    status = function(*arguments, context)
    if status < 0:
        raise RuntimeError(f"nppi{name} failed with status {status}")


def pointers(*tensors):
    return (ctypes.c_void_p * len(tensors))(*(tensor.data_ptr() for tensor in tensors))


def noise(*shape):
    return torch.randint(0, 256, shape, dtype=torch.uint8, device="cuda")


def report(job, peer, work, frames, graph=True):
    def run():
        for frame in frames:
            work(frame)

    run()
    if graph:
        recording = torch.cuda.CUDAGraph()
        with torch.cuda.graph(recording):
            run()
        run = recording.replay
    times = []
    for _ in range(5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(ROUNDS):
            run()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / ROUNDS / len(frames))
    print(f"{job}\t{peer}\t{sorted(times)[2] * 1e6:.2f}", flush=True)


def split(nv12):
    height = nv12.shape[0] * 2 // 3
    chroma = nv12[height:].view(height // 2, -1, 2).permute(2, 0, 1)
    return nv12[None, None, :height].float(), chroma[None].float()


def shrink(planes):
    return F.interpolate(planes, (PICTURE_ROWS, SIDE), mode="bilinear", antialias=True)


def to_rgb(luma, chroma):
    return torch.addmm(OFFSETS, MATRIX, torch.cat([luma, chroma], 1).view(3, -1)).clamp_(0, 1)


def pad(rgb):
    return F.pad(rgb.view(1, 3, PICTURE_ROWS, SIDE).half(), (0, 0, TOP, TOP), value=PAD / 255)


def convert_then_shrink(nv12):
    """The filter's order, which gives what Pillow gives for the RGB picture."""
    luma, chroma = split(nv12)
    rgb = to_rgb(luma, F.interpolate(chroma, scale_factor=2, mode="nearest"))
    return pad(shrink(rgb.view(1, 3, *luma.shape[2:])))


def shrink_then_convert(nv12):
    """Less work, and other pixels wherever a colour is clipped."""
    return pad(to_rgb(*map(shrink, split(nv12))))


def time_tensors(job, width, height):
    frames = [noise(height * 3 // 2, width) for _ in range(N_FRAMES)]
    rgb, planes = noise(height, width, 3), noise(3, SIDE, SIDE)
    canvas = torch.full((SIDE, SIDE, 3), PAD, dtype=torch.uint8, device="cuda")
    floats, halves = planes.float(), planes.half()
    size, flat = Pair(width, height), Pair(SIDE, 3 * SIDE)

    # fmt: off
    def by_npp(nv12):
        npp("cc", "NV12ToRGB_709CSC_8u_P2C3R", pointers(nv12, nv12[height:]), width,
            rgb, 3 * width, size)
        npp("g", "Resize_8u_C3R", rgb, 3 * width, size, Rect(0, 0, width, height), canvas[TOP:],
            3 * SIDE, Pair(SIDE, PICTURE_ROWS), Rect(0, 0, SIDE, PICTURE_ROWS), NPP_SUPER)
        npp("dei", "Copy_8u_C3P3R", canvas, 3 * SIDE, pointers(*planes), SIDE, Pair(SIDE, SIDE))
        npp("dei", "Scale_8u32f_C1R", planes, SIDE, floats, 4 * SIDE, flat,
            ctypes.c_float(0), ctypes.c_float(1))
        npp("dei", "Convert_32f16f_C1R", floats, 4 * SIDE, halves, 2 * SIDE, flat, NPP_ROUND_NEAR)
    # fmt: on

    report(job, "NPP", by_npp, frames)
    for order, work in (("", convert_then_shrink), (", planes", shrink_then_convert)):
        report(job, "eager PyTorch" + order, work, frames, graph=False)
        report(job, "torch.compile" + order, torch.compile(work, dynamic=False), frames)


def time_operations(width=3840, height=2160, margin=32):
    """NPP gets frames with a margin, so that it need not handle borders."""
    shape = (height + 2 * margin, width + 2 * margin, 4)
    frames = [noise(*shape)[margin:, margin:] for _ in range(N_FRAMES)]
    out, other = (noise(*shape)[margin:, margin:] for _ in range(2))
    step, size, whole = 4 * shape[1], Pair(width, height), Rect(0, 0, width, height)
    warp = (ctypes.c_double * 9)(0.95, 0.05, 20, -0.04, 0.97, 60, -1e-5, 1e-5, 1)
    scratch = noise(64 << 20)

    def run(name, source, target, *more):
        npp("f", f"Filter{name}_8u_C4R", source, step, target, step, size, *more)

    def time_blur(sigma):
        job, radius = f"blur-{sigma}", 3 * sigma
        taps = (torch.arange(-radius, radius + 1.0, device="cuda") ** 2 / -2 / sigma**2).softmax(0)

        def rows_then_columns(frame):
            run("Row32f", frame, other, taps, len(taps), radius)
            run("Column32f", other, out, taps, len(taps), radius)

        report(job, "NPP, rows then columns", rows_then_columns, frames)
        report(job, "NPP, at once", lambda f: run("GaussAdvanced", f, out, len(taps), taps), frames)
        if len(taps) in NPP_MASKS:
            report(
                job, "NPP, fixed mask", lambda f: run("Gauss", f, out, NPP_MASKS[len(taps)]), frames
            )

    def sobel(frame):
        run("SobelHoriz", frame, other)
        run("SobelVert", frame, out)
        npp("al", "Add_8u_C4IRSfs", other, step, out, step, size, 0)

    def median(frame):
        run("Median", frame, out, Pair(3, 3), Pair(1, 1), scratch)

    def perspective(frame):
        arguments = (frame, size, step, whole, out, step, whole, warp, NPP_LINEAR)
        npp("g", "WarpPerspective_8u_C4R", *arguments)

    for sigma in (1, 2, 5, 10):
        time_blur(sigma)
    report("sobel", "NPP, both directions", sobel, frames)
    report("sobel-half", "NPP, one direction", lambda f: run("SobelHoriz", f, out), frames)
    report("median", "NPP", median, frames, graph=False)  # it cannot be captured
    report("warp", "NPP", perspective, frames)


def time_stacking():
    """What is left to do after a scaler for each of 32 streams"""
    batches = [[noise(3, SIDE, SIDE) for _ in range(32)] for _ in range(4)]
    scale, shift = torch.rand(2, 3, 1, 1, dtype=torch.half, device="cuda")

    def stack(pictures):
        return torch.addcmul(shift, torch.stack(pictures).half(), scale)

    report("stacking", "PyTorch", stack, batches)
    report("stacking", "torch.compile", torch.compile(stack, dynamic=False), batches)


def time_regions(width=3840, height=2160):
    """In floats, which its boxes need. Its default averages, and one sample a pixel aliases."""
    from torchvision.ops import roi_align

    def convert(nv12):
        luma, chroma = split(nv12)
        rgb = to_rgb(luma, F.interpolate(chroma, scale_factor=2, mode="nearest"))
        return rgb.view(1, 3, height, width)

    frames, compiled = [noise(height * 3 // 2, width) for _ in range(4)], torch.compile(convert)
    for largest in (128, 512, 2048):
        i = torch.arange(256, device="cuda")  # as in batches.c
        sides = torch.stack([32 + i * step % (largest - 31) for step in (37, 101)], 1)
        corners = torch.stack(
            [i * 997 % (width - sides[:, 0]), i * 613 % (height - sides[:, 1])], 1
        )
        boxes = torch.cat([0 * i[:, None], corners, corners + sides], 1).float()
        for peer, samples in (("roi_align", -1), ("roi_align, one sample", 1)):

            def work(nv12, boxes=boxes, samples=samples):
                return roi_align(compiled(nv12), boxes, 224, 1, samples, aligned=True)

            report(f"regions-{largest}", peer, work, frames)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "TensorFloat32")
    if sys.argv[1] == "tensors":
        time_tensors("tensor-1080p", 1920, 1080)
        time_tensors("tensor-4K", 3840, 2160)
    elif sys.argv[1] == "stacking":
        time_stacking()
    elif sys.argv[1] == "regions":
        time_regions()
    else:
        time_operations()
