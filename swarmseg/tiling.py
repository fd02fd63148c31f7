"""Cutting a volume into overlapping cubes, and stitching them back together."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from swarmseg.boxes import Box, Shape, as_shape
from swarmseg.volume import RawFile, Volume


class Tile(NamedTuple):
    read: Box
    own: Box
    """The part of `read` that this tile answers for. Every voxel has exactly one owner."""


class _Span(NamedTuple):
    read_start: int
    read_stop: int
    own_start: int
    own_stop: int


@dataclass(frozen=True)
class Tiling:
    """The tiles of a volume, x running fastest."""

    axes: tuple[tuple[_Span, ...], ...]

    def __len__(self) -> int:
        return math.prod(map(len, self.axes))

    def __iter__(self) -> Iterator[Tile]:
        for spans in itertools.product(*self.axes):
            a, b, c, d = map(as_shape, zip(*spans, strict=True))
            yield Tile(Box(a, b), Box(c, d))

    def owning(self, box: Box) -> Tiling:
        """The tiles that own any voxel of the box."""
        return Tiling(
            tuple(
                tuple(span for span in spans if span.own_start < stop and start < span.own_stop)
                for spans, start, stop in zip(self.axes, *box, strict=True)
            )
        )


def tile(shape: Shape, cube: int | Shape, overlap: int) -> Tiling:
    """Cover a shape with cubes that overlap by at least `overlap` voxels.

    The last cube of an axis ends where the volume does, and an axis shorter than the cube gets one short
    cube. Neighbours share out their overlap at its middle.
    """
    sides = (cube,) * 3 if isinstance(cube, int) else cube
    return Tiling(tuple(_cut(length, side, overlap) for length, side in zip(shape, sides, strict=True)))


def _cut(length: int, side: int, overlap: int) -> tuple[_Span, ...]:
    if length <= side:
        return (_Span(0, length, 0, length),)
    if not 0 <= overlap < side:
        raise ValueError(f"the overlap must be from 0 to {side - 1} for cubes of {side}, not {overlap}")
    starts = [*range(0, length - side, side - overlap), length - side]
    borders = [0, *((a + side + b) // 2 for a, b in itertools.pairwise(starts)), length]
    return tuple(_Span(a, a + side, *own) for a, own in zip(starts, itertools.pairwise(borders), strict=True))


def aligned_blocks(shape: Shape, block: int, halo: int, stride: int) -> Tiling:
    """Equal tiles that own about `block` voxels a side at most, and are read at multiples of `stride`.

    A strided network gives the same answer wherever it is cut, if it is cut at multiples of its stride.
    So the boxes to read may reach past the volume's far faces; the owned boxes do not.
    """
    padded = as_shape(_round_up(length, stride) for length in shape)
    overlap = _round_up(2 * halo, stride)
    counts = [math.ceil(length / block) for length in shape]
    sides = as_shape(
        max(_round_up((length - overlap) / count, stride), stride) + overlap
        for length, count in zip(padded, counts, strict=True)
    )
    return Tiling(
        tuple(
            tuple(span._replace(own_stop=min(span.own_stop, length)) for span in spans)
            for spans, length in zip(tile(padded, sides, overlap).axes, shape, strict=True)
        )
    )


def _round_up(length: float, stride: int) -> int:
    return math.ceil(length / stride) * stride


class Canvas:
    """The stitcher: a volume of zeros that blocks are put into, in memory or, given a path, in a new file.

    `owner` is kept alive for as long as the volume can be read, for an owner that deletes the file.
    """

    def __init__(self, shape: Shape, dtype: DTypeLike, path: Path | None = None, owner: object = None) -> None:
        self._owner = owner
        self._voxels: np.ndarray | RawFile
        if path is None:
            self._voxels = np.zeros(shape, dtype)
        else:
            self._voxels = RawFile(path, shape, np.dtype(dtype))
            with path.open("xb") as file:
                file.truncate(math.prod(shape) * np.dtype(dtype).itemsize)

    def put(self, box: Box, block: np.ndarray) -> None:
        if isinstance(self._voxels, RawFile):
            self._voxels.write(box, block)
        else:
            self._voxels[box.slices] = block

    def add(self, box: Box, block: np.ndarray) -> None:
        self.put(box, self.read(box) + block)

    def read(self, box: Box) -> np.ndarray:
        return self._voxels.read(box) if isinstance(self._voxels, RawFile) else self._voxels[box.slices]

    def volume(self) -> Volume:
        return Volume(as_shape(self._voxels.shape), self._voxels.dtype, self.read)
