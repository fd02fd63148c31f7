"""Voxels that follow one another in a file, plain or as one compressed stream."""

import math
import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np

from swarmseg.boxes import Box, as_shape
from swarmseg.errors import by
from swarmseg.io.damage import damaged
from swarmseg.io.inflating import Inflater
from swarmseg.io.limits import check_decoded, check_shape
from swarmseg.io.stored import Region, Stored, from_planes
from swarmseg.volume import RawFile

DEFLATE_RATIO = 1032
"""No deflate stream expands by more."""
_COLOURS = 4
_PADDING_BYTES = 8
_SKIP_BYTES = 2**22


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...


def check_room(path: Path, shape: tuple[int, ...], needed: float) -> None:
    """Refuse a file of fewer bytes than an array of this shape needs."""
    check_shape(path.name, shape)
    if (size := path.stat().st_size) < needed:
        raise damaged(path.name, f"its {size:,} bytes cannot hold {by(shape)} voxels")


def plain(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], axes: str, offset: int | None) -> Stored:
    """Uncompressed voxels from byte `offset` on; without one, those that end the file."""
    size = math.prod(shape) * dtype.itemsize
    check_room(path, shape, (offset or 0) + size)
    start = path.stat().st_size - size if offset is None else offset
    if start < 0:
        raise damaged(path.name, f"its voxels would start at byte {start}")
    kept = [axis for axis, side in enumerate(shape) if side > 1]
    if len(kept) != 3:
        return _planes(shape, dtype, axes, lambda at, size: np.fromfile(path, np.uint8, size, offset=start + at))
    file = RawFile(path, as_shape(shape[axis] for axis in kept), dtype, start)

    def read(region: Region) -> np.ndarray:
        box = Box(as_shape(region[a].start for a in kept), as_shape(region[a].stop for a in kept))
        return file.read(box).reshape([part.stop - part.start for part in region])

    return Stored(shape, dtype, axes, read)


def deflated(
    path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], axes: str, start: int = 0, skip: int = 0
) -> Stored:
    """A gzip or zlib stream from byte `start` of the file, whose first `skip` bytes are no voxels."""
    size = skip + math.prod(shape) * dtype.itemsize
    check_room(path, shape, start + size / DEFLATE_RATIO)
    stored = streamed(path, shape, dtype, axes, Inflater, start, skip)
    with path.open("rb") as file:
        file.seek(start)
        is_gzip = file.read(2) == b"\x1f\x8b"
        file.seek(-4, os.SEEK_END)
        if is_gzip and int.from_bytes(file.read(4), "little") != size % 2**32:
            # A gzip stream ends in its length. This file is cut short, or holds several streams.
            stored.read(tuple(slice(side - 1, side) for side in shape))
    return stored


def streamed(
    path: Path,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    axes: str,
    decompress: Callable[[BinaryIO], Stream],
    start: int = 0,
    skip: int = 0,
) -> Stored:
    """The stream stays open, so that planes read in order are decoded once. Going back starts it anew."""
    check_shape(path.name, shape)
    end = skip + math.prod(shape) * dtype.itemsize
    file = path.open("rb")
    stream: Stream = file
    position = math.inf

    def fetch(at: int, size: int) -> bytes:
        nonlocal stream, position
        # A read that fails leaves the stream nowhere.
        reached, position = position, math.inf
        if reached > skip + at:
            file.seek(start)
            stream, reached = decompress(file), 0
        for gap in range(skip + at - int(reached), 0, -_SKIP_BYTES):
            take(min(gap, _SKIP_BYTES))
        content = take(size)
        if skip + at + size == end:
            stream.read(_PADDING_BYTES)  # A checksum is verified only at the end of its stream.
        else:
            position = skip + at + size
        return content

    def take(size: int) -> bytes:
        if len(content := stream.read(size)) < size:
            raise EOFError("it ends before its last slice")
        return content

    weakref.finalize(fetch, file.close)
    stored = _planes(shape, dtype, axes, fetch)
    check_decoded(path.name, stored.chunk or shape, dtype.itemsize)
    return stored


def _planes(shape: tuple[int, ...], dtype: np.dtype[Any], axes: str, fetch: Callable[[int, int], Any]) -> Stored:
    """`fetch` takes a position and a length in bytes."""
    interleaved = len(shape) > 3 and (axes[-1] in "cs" or (axes[-1] == "?" and shape[-1] <= _COLOURS))
    leading = max(len(shape) - 2 - interleaved, 0)
    size = math.prod(shape[leading:]) * dtype.itemsize
    return from_planes(shape, dtype, axes, leading, lambda n: np.frombuffer(fetch(n * size, size), dtype))
