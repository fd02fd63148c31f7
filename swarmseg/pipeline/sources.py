"""What callers may pass for a volume."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from swarmseg.boxes import Box
from swarmseg.errors import InputError
from swarmseg.io import read, stem
from swarmseg.volume import Volume, from_array, parse_voxel_size

Source = str | os.PathLike[str] | Volume | ArrayLike
VoxelSize = str | float | ArrayLike
S = TypeVar("S", bound=Source)

_SAMPLED_BYTES = 2**16


def open_volume(source: Source, voxel_mm: VoxelSize | None = None, **read_options: Any) -> Volume:
    """A path, a volume or an array as a volume; `voxel_mm` replaces its own voxel size."""
    stated = None if voxel_mm is None else parse_voxel_size(voxel_mm)
    if isinstance(source, list | tuple) and source and isinstance(source[0], str | os.PathLike):
        raise InputError("Expected one scan, but got a list of paths; make one call for each.")
    if isinstance(source, str | os.PathLike):
        source = read(os.fspath(source), **read_options)
    volume = source if isinstance(source, Volume) else from_array(source)
    return replace(volume, voxel_mm=stated) if stated else volume


def without_label_files(scans: Sequence[S]) -> list[S]:
    """A pattern such as *.tif also matches NAME.labels.tif. That is no scan if NAME is listed too."""
    names = [Path(s).parent / stem(Path(s)) if isinstance(s, str | os.PathLike) else None for s in scans]
    labels = {name.with_name(f"{name.name}.labels") for name in names if name}
    return [scan for scan, name in zip(scans, names, strict=True) if name not in labels]


def fingerprint(scan: Volume) -> str:
    """Tells two scans apart from samples of them, without reading either whole. A copy has the same one."""
    corner = scan.read(Box.of((1, 512, 512)) & scan.box)
    digest = hashlib.sha256(repr(scan.shape).encode() + np.ascontiguousarray(corner).tobytes())
    if scan.path and scan.path.is_file():
        with scan.path.open("rb") as file:
            for share in (0.25, 0.5, 0.75):
                file.seek(int(share * scan.path.stat().st_size))
                digest.update(file.read(_SAMPLED_BYTES))
    if not scan.chunk or (scan.path and scan.path.is_dir()):  # The middle is cheap to reach.
        digest.update(scan[len(scan) // 2, scan.shape[1] // 2].tobytes())
    return digest.hexdigest()[:16]
