"""Voxels that follow one another in a file, plain or as one compressed stream."""

import math
import weakref
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np

from swarmseg.boxes import Box, as_shape
from swarmseg.errors import by
from swarmseg.io.damage import damaged
from swarmseg.io.limits import check_shape
from swarmseg.io.stored import Region, Stored, from_planes
from swarmseg.volume import RawFile

DEFLATE_RATIO = 1032
"""No deflate stream expands by more."""
_COLOURS = 4


def check_room(path: Path, shape: tuple[int, ...], needed: float) -> None:
    """Refuse a file of fewer bytes than an array of this shape needs."""
    check_shape(path.name, shape)
    if (size := path.stat().st_size) < needed:
        raise damaged(path.name, f"its {size:,} bytes cannot hold {by(shape)} voxels")


def plain(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], axes: str, offset: int) -> Stored:
    check_room(path, shape, offset + math.prod(shape) * dtype.itemsize)
    if offset < 0:
        raise damaged(path.name, f"its voxels would start at byte {offset}")
    kept = [axis for axis, side in enumerate(shape) if side > 1]
    if len(kept) != 3:
        return streamed(lambda: path.open("rb"), shape, dtype, axes, offset)
    file = RawFile(path.absolute(), as_shape(shape[axis] for axis in kept), dtype, offset)

    def read(region: Region) -> np.ndarray:
        box = Box(as_shape(region[a].start for a in kept), as_shape(region[a].stop for a in kept))
        return file.read(box).reshape([part.stop - part.start for part in region])

    return Stored(shape, dtype, axes, read)


def streamed(
    opener: Callable[[], BufferedIOBase], shape: tuple[int, ...], dtype: np.dtype[Any], axes: str, offset: int
) -> Stored:
    """The stream stays open, so that planes read in order are decoded once. Seeking back starts it anew."""
    interleaved = len(shape) > 3 and (axes[-1] in "cs" or shape[-1] <= _COLOURS)
    leading = max(len(shape) - 2 - interleaved, 0)
    size = math.prod(shape[leading:]) * dtype.itemsize
    stream = opener()

    def decode(number: int) -> np.ndarray:
        stream.seek(offset + number * size)
        content = stream.read(size)
        if len(content) < size:
            raise EOFError(f"it ends before slice {number + 1} is complete")
        if number + 1 == math.prod(shape[:leading]):
            stream.read(1)  # A checksum is verified only once the end of its stream is reached.
        return np.frombuffer(content, dtype)

    weakref.finalize(decode, stream.close)
    return from_planes(shape, dtype, axes, leading, decode)
