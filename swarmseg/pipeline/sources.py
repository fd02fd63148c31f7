"""What callers may pass for a volume."""

import os
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from swarmseg.io import read
from swarmseg.volume import Volume, from_array, parse_voxel_size

Source = str | os.PathLike[str] | Volume | ArrayLike
VoxelSize = str | float | ArrayLike


def open_volume(source: Source, voxel_mm: VoxelSize | None = None, **read_options: Any) -> Volume:
    """A path, a volume or an array as a volume; `voxel_mm` replaces its own voxel size."""
    stated = None if voxel_mm is None else parse_voxel_size(voxel_mm)
    if isinstance(source, str | os.PathLike):
        source = read(os.fspath(source), **read_options)
    volume = source if isinstance(source, Volume) else from_array(source)
    return replace(volume, voxel_mm=stated) if stated else volume
