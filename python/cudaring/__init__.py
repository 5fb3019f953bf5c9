"""Reads and writes gst-cudaring's channels: video frames and tensors, where they lie.

for frame in cudaring.Reader("cam0", delivery="latest"):
    model(torch.from_dlpack(frame))
"""

import atexit
import json
import os
import sys
import weakref
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from types import TracebackType
from typing import Literal, TypeVar

from . import _native
from ._native import Frame, Plane, Row, inspect_channel, list_channels
from .errors import (
    BudgetError,
    DeniedError,
    EndedError,
    Error,
    InvalidError,
    NoMemoryError,
    NotFoundError,
    PeerError,
    ReleasedError,
    RingFullError,
    TimedOutError,
)

__all__ = [
    "BudgetError",
    "DeniedError",
    "DeviceSet",
    "EndedError",
    "Error",
    "Frame",
    "InvalidError",
    "NoMemoryError",
    "NotFoundError",
    "PeerError",
    "Plane",
    "Reader",
    "ReleasedError",
    "RingFullError",
    "Row",
    "TimedOutError",
    "Writer",
    "inspect_channel",
    "list_channels",
]

_Self = TypeVar("_Self")
_Numbers = float | Iterable[float]


def _plain(numbers: _Numbers) -> _Numbers:
    """An array of no dimensions looks iterable, and is not."""
    return numbers.tolist() if hasattr(numbers, "tolist") else numbers


def _join(numbers: _Numbers | str) -> str:
    """As the elements' properties have them"""
    if isinstance(numbers, str):
        return numbers
    numbers = _plain(numbers)
    values = numbers if isinstance(numbers, Iterable) else [numbers]
    return ",".join(repr(float(value)) for value in values)


def _join_params(params: Mapping[str, _Numbers] | str) -> str:
    if isinstance(params, str):
        return params
    return ",".join(
        f"{name}=[{_join(value)}]"
        if isinstance(_plain(value), Iterable)
        else f"{name}={_join(value)}"
        for name, value in params.items()
    )


class _Closing:
    """`with` closes it, unless the block has. An exception makes that an abort."""

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        assert isinstance(self, (Reader, Writer))
        is_clean = (
            error is None
            or (isinstance(error, SystemExit) and not error.code)
            # A generator's consumer has had enough, or has failed on a group's frame.
            or (isinstance(error, GeneratorExit) and isinstance(self, Reader) and not self._group)
        )
        if not self.closed:
            self.close() if is_clean else self.abort()


class Reader(_Closing, _native.Reader):
    """Receives the frames of a channel, a pattern such as "cam*", or a list of those.

    It counts as a reader from now on. Iterating gives every frame until the streams end.
    `max_held` is how many frames of each channel the program may keep. With `tag`, it passes over
    all others. With `device`, frames that lie elsewhere are copied there; with `writable`, all are
    copies.

    With a `size`, which is (width, height), it gives tensors of `batch` rows, as cudaringbatch
    does. The arguments after that are the element's properties, and `deadline` is in seconds.
    """

    def __init__(
        self,
        channels: str | Iterable[str] = "default",
        *,
        delivery: Literal["auto", "lossless", "leaky", "latest"] = "auto",
        max_held: int = 4,
        group: str | None = None,
        tag: int | None = None,
        writable: bool = False,
        device: object = None,
        on_eos: Literal["eos", "wait"] = "eos",
        passive: bool = False,
        directory: str | os.PathLike[str] | None = None,
        batch: int | None = None,
        size: tuple[int, int] | int | None = None,
        dtype: object = None,
        gray: bool = False,
        regions: bool = False,
        deadline: float | None = None,
        fit: Literal["stretch", "letterbox", "crop"] = "stretch",
        method: Literal["antialias", "bilinear", "nearest", "bicubic", "lanczos"] = "antialias",
        pad_color: _Numbers | None = None,
        layout: Literal["nchw", "nhwc"] = "nchw",
        channel_order: Literal["rgb", "bgr"] = "rgb",
        mean: _Numbers | None = None,
        std: _Numbers | None = None,
        ops: str | None = None,
        code: str | None = None,
        location: str | os.PathLike[str] | None = None,
        params: Mapping[str, _Numbers] | str | None = None,
        kernel: str | None = None,
        in_place: bool = False,
    ) -> None:
        memory, device_id = _native.parse_device(device)
        if batch is not None and not 1 <= batch <= _native.MAX_ROWS:
            raise InvalidError(f"`batch` must be from 1 to {_native.MAX_ROWS}.")
        if deadline is not None and not 0 <= deadline <= 3600:
            raise InvalidError("`deadline` must be from 0 to 3600 seconds.")
        sides = tuple(size) if isinstance(size, Iterable) else (size, size)
        if len(sides) != 2:
            raise InvalidError("`size` is (width, height), or one number for both.")
        given = {
            "batch": 1 if batch is None and size is not None else batch,
            "width": sides[0],
            "height": sides[1],
            # A name, or the type itself of PyTorch or NumPy
            "type": None
            if dtype is None
            else getattr(dtype, "__name__", str(dtype)).removeprefix("torch."),
            "deadline": None if deadline is None else round(deadline * 1e9),
            "pad_color": None if pad_color is None else _join(pad_color),
            "mean": None if mean is None else _join(mean),
            "std": None if std is None else _join(std),
            "params": None if params is None else _join_params(params),
        }
        super().__init__(
            channels=[channels] if isinstance(channels, str) else list(channels),
            delivery=delivery,
            max_held=max_held,
            group=group,
            tag=tag,
            writable=writable,
            memory=memory,
            cuda_device_id=device_id,
            on_eos=on_eos,
            passive=passive,
            directory=directory,
            gray=gray,
            regions=regions,
            fit=fit,
            method=method,
            layout=layout,
            channel_order=channel_order,
            ops=ops,
            code=code,
            location=location,
            kernel=kernel,
            in_place=in_place,
            **{name: value for name, value in given.items() if value is not None},
        )
        self._group = group
        _readers.add(self)

    def __iter__(self) -> Iterator[Frame]:
        # Not the reader itself, which `yield from` would close
        return iter(self.__next__, None)


class Writer(_Closing, _native.Writer):
    """Publishes arrays on a channel, or lends slots to fill.

    The frames are described by GStreamer `caps`, or by the four arguments after it. `send` takes
    what these leave open from each array. Unless the writer is `live`, it waits for its readers.
    """

    def __init__(
        self,
        channel: str = "default",
        caps: str | None = None,
        *,
        format: str | None = None,
        width: int | None = None,
        height: int | None = None,
        framerate: float | Fraction | None = None,
        live: bool = False,
        slots: int = 16,
        min_readers: int = 1,
        memory: Literal["auto", "device", "mapped", "host"] = "auto",
        device: object = None,
        permissions: int = 0o600,
        directory: str | os.PathLike[str] | None = None,
    ) -> None:
        rate = Fraction(framerate or 0).limit_denominator(1001)
        fields = [
            "video/x-raw" if caps is None else caps,
            format is not None and f"format=(string){json.dumps(format)}",
            width is not None and f"width={width:d}",
            height is not None and f"height={height:d}",
            framerate is not None and f"framerate={rate.numerator}/{rate.denominator}",
        ]
        device_memory, device_id = _native.parse_device(device)
        super().__init__(
            channel=channel,
            caps=",".join(field for field in fields if field),
            live=live,
            slots=slots,
            min_readers=min_readers,
            memory=device_memory if memory == "auto" else memory,
            cuda_device_id=device_id,
            permissions=permissions,
            directory=directory,
        )


class DeviceSet(_native.DeviceSet):
    """All GPUs, or the chosen ones, with `streams` CUDA streams on each."""

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.closed:
            self.close()


_readers: weakref.WeakSet[Reader] = weakref.WeakSet()


@atexit.register
def _abort_after_crash() -> None:
    """Python would go on to close its readers as if all were well."""
    if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):
        for reader in _readers:
            if not reader.closed:
                reader.abort()
