"""The one volume type: lazy, (z, y, x), and carrying its voxel size."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from swarmseg.boxes import Box, Shape, Spacing, as_shape, as_spacing
from swarmseg.errors import InputError, by

PIECE_VOXELS = 2**24
_MAPPED_BYTES = 2**25


@dataclass(frozen=True)
class Placement:
    """Where a volume lies in the scanner, in DICOM's left-posterior-superior millimetres."""

    origin_mm: tuple[float, float, float]
    """The centre of the first voxel."""
    directions: tuple[Spacing, Spacing, Spacing]
    """The unit vectors along which the volume's z, y and x run."""


@dataclass(frozen=True, eq=False)
class Volume:
    """A 3D array that is read only where it is indexed."""

    shape: Shape
    dtype: np.dtype[Any]
    read: Callable[[Box], np.ndarray] = field(repr=False)
    """The voxels of a box that lies inside the volume, in native byte order. Callers do not write to them."""
    voxel_mm: Spacing | None = None
    placement: Placement | None = None
    chunk: Shape | None = None
    """What the source decodes at once, such as one slice; None where any box is cheap to read."""
    path: Path | None = None

    @property
    def name(self) -> str:
        return self.path.name if self.path else "the array"

    @property
    def box(self) -> Box:
        return Box.of(self.shape)

    @property
    def ndim(self) -> int:
        return 3

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.read(self.box), dtype=dtype, copy=True) if copy else np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        keys = list(key) if isinstance(key, tuple) else [key]
        gap = next((i for i, k in enumerate(keys) if k is Ellipsis), len(keys))
        rest = keys[gap + 1 :]
        keys = keys[:gap] + [slice(None)] * (3 - gap - len(rest)) + rest
        if len(keys) > 3:
            raise IndexError(f"a volume has 3 axes, but {len(keys)} were indexed")
        spans = [
            range(n)[k] if isinstance(k, slice) else range(at := range(n)[operator.index(k)], at + 1)
            for k, n in zip(keys, self.shape, strict=True)
        ]
        dropped = tuple(slice(None) if isinstance(k, slice) else 0 for k in keys)
        if not all(spans):
            return np.empty([len(span) for span in spans], self.dtype)[dropped]
        box = Box(as_shape(min(s[0], s[-1]) for s in spans), as_shape(max(s[0], s[-1]) + 1 for s in spans))
        return self.read(box)[tuple(slice(None, None, span.step) for span in spans)][dropped]

    def pieces(self, voxels: int = PIECE_VOXELS) -> Iterator[Box]:
        """Boxes of about `voxels` that cover the volume in file order, and decode each chunk once."""
        sides = list(map(min, self.chunk or (1, 1, 1), self.shape))
        for axis in (2, 1, 0):
            sides[axis] = min(sides[axis] * max(voxels // math.prod(sides), 1), self.shape[axis])
        return self.box.split(as_shape(sides))

    def map(self, change: Callable[[np.ndarray], np.ndarray], dtype: DTypeLike) -> Volume:
        """The volume that `change` makes of this one, voxel by voxel, as it is read."""
        return replace(self, dtype=np.dtype(dtype), read=lambda box: change(self.read(box)))


def from_array(array: ArrayLike, voxel_mm: Spacing | None = None) -> Volume:
    voxels = np.asarray(array)
    if voxels.ndim != 3 or not voxels.size:
        raise InputError(f"Expected a 3D array (z, y, x), but its shape is ({by(voxels.shape)}).")
    if voxels.dtype.kind not in "buif":
        raise InputError(f"Expected an array of real numbers, but it holds {voxels.dtype}.")
    native = voxels.dtype.newbyteorder("=")
    return Volume(as_shape(voxels.shape), native, lambda box: voxels[box.slices].astype(native, copy=False), voxel_mm)


@dataclass(frozen=True)
class RawFile:
    """Uncompressed voxels in a file, x running fastest."""

    path: Path
    shape: Shape
    dtype: np.dtype[Any]
    offset: int = 0

    def read(self, box: Box) -> np.ndarray:
        voxels = np.empty(box.shape, self.dtype.newbyteorder("="))
        _, height, width = self.shape
        row = width * self.dtype.itemsize
        # A few slices at a time: one map of the whole file would keep every touched page in memory.
        for part in box.split((max(_MAPPED_BYTES // (row * max(box.shape[1], 1)), 1), height, width)):
            start = self.offset + part.start[0] * height * row
            mapped = np.memmap(self.path, self.dtype, "r", start, (part.shape[0], height, width))
            voxels[part.within(box).slices] = mapped[(slice(None), *part.slices[1:])]
        return voxels

    def write(self, box: Box, voxels: np.ndarray) -> None:
        """Replace a box; one writer at a time. Not mapped, since then a full disk would kill the process."""
        _, height, width = self.shape
        rows = np.empty((box.shape[1], width), self.dtype)
        with self.path.open("r+b") as file:
            for z, plane in enumerate(voxels, box.start[0]):
                start = self.offset + (z * height + box.start[1]) * rows[0].nbytes
                if box.shape[2] < width:
                    file.seek(start)
                    file.readinto(rows.data)
                rows[:, box.slices[2]] = plane
                file.seek(start)
                file.write(rows.data)

    def volume(self) -> Volume:
        return Volume(self.shape, self.dtype.newbyteorder("="), self.read)


def id_type(count: int) -> np.dtype[Any]:
    """uint16, which every viewer opens, unless the ids up to `count` need more."""
    return np.promote_types(np.min_scalar_type(count), np.uint16)


def parse_voxel_size(size: str | float | ArrayLike) -> Spacing:
    """One length or three (z, y, x), in millimetres, as numbers or as text such as "1.2,0.6,0.6"."""
    try:
        sides = np.asarray(size.split(",") if isinstance(size, str) else size, float).ravel()
    except (TypeError, ValueError):
        sides = np.empty(0)
    if len(sides) not in (1, 3) or not np.all(np.isfinite(sides) & (sides > 0)):
        raise InputError(
            f"The voxel size must be one positive number of millimetres or three (z,y,x), with a decimal "
            f"point, such as 0.6 or 1.2,0.6,0.6; got {size!r}."
        )
    return as_spacing(np.broadcast_to(sides, 3))
