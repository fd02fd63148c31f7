"""The order in which writers walk a volume."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from swarmseg.volume import PIECE_VOXELS, RawFile, Volume


def slabs(volume: Volume) -> Iterator[np.ndarray]:
    """Whole slices, a few at a time, from first to last."""
    _, height, width = volume.shape
    step = volume.chunk[0] if volume.chunk else 1
    depth = step * max(PIECE_VOXELS // (step * height * width), 1)
    for box in volume.box.split((depth, height, width)):
        yield np.ascontiguousarray(volume.read(box), volume.dtype)


@contextmanager
def unpacked(volume: Volume, folder: Path) -> Iterator[Volume]:
    """The volume decoded once into a temporary file under `folder`, where any box is cheap to read."""
    with TemporaryDirectory(prefix=".swarmseg-", dir=folder) as scratch:
        file = RawFile(Path(scratch, "voxels"), volume.shape, volume.dtype)
        with file.path.open("wb") as handle:
            handle.truncate(volume.size * volume.dtype.itemsize)
        for box in volume.pieces():
            file.write(box, volume.read(box))
        yield replace(volume, read=file.read, chunk=None)
