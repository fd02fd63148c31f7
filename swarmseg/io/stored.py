"""An array as a file holds it, with any number of axes in any order."""

import itertools
import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from swarmseg.boxes import Spacing
from swarmseg.volume import Placement

Region = tuple[slice, ...]


@dataclass(frozen=True)
class Stored:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: str
    """A letter an axis: z, y, x, t (time), c (channel), s (colour), or ? where the file does not say."""
    read: Callable[[Region], np.ndarray]
    """Takes a slice with a start and a stop for every axis."""
    chunk: tuple[int, ...] | None = None
    voxel_mm: Spacing | None = None
    placement: Placement | None = None
    column_major: bool = False
    """Whether the first axis runs fastest."""


def axis_letters(names: Iterable[object]) -> str:
    """The letters for axis names such as "Z" or "channel"."""
    known = {letter: letter for letter in "zyxtcs"} | {"time": "t", "channel": "c"}
    return "".join(known.get(str(name).lower(), "?") for name in names)


def column_major(stored: Stored) -> Stored:
    """The same array with its axes listed fastest first, as MATLAB and Fortran list them."""
    return replace(
        stored,
        shape=stored.shape[::-1],
        axes=stored.axes[::-1],
        read=lambda region: stored.read(region[::-1]).T,
        chunk=stored.chunk and stored.chunk[::-1],
        column_major=True,
    )


def from_planes(
    shape: tuple[int, ...], dtype: np.dtype[Any], axes: str, leading: int, decode: Callable[[int], np.ndarray]
) -> Stored:
    """An array whose `leading` axes count planes. `decode` gets a plane's number, in one thread at a time."""
    lock = threading.Lock()
    strides = [math.prod(shape[axis + 1 : leading]) for axis in range(leading)]

    def read(region: Region) -> np.ndarray:
        voxels = np.empty([part.stop - part.start for part in region], dtype.newbyteorder("="))
        planes = voxels.reshape(-1, *voxels.shape[leading:])
        indices = itertools.product(*(range(part.start, part.stop) for part in region[:leading]))
        with lock:
            for at, index in enumerate(indices):
                number = sum(i * stride for i, stride in zip(index, strides, strict=True))
                planes[at] = decode(number).reshape(shape[leading:])[region[leading:]]
        return voxels

    return Stored(shape, dtype, axes, read, (1,) * leading + shape[leading:])
