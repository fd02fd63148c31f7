"""Copy a scan into another format."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from swarmseg.boxes import Box
from swarmseg.errors import InputError
from swarmseg.io.formats import is_zarr_store
from swarmseg.io.reading import read
from swarmseg.io.writing import write, written_format
from swarmseg.progress import Progress, silent
from swarmseg.volume import Volume, parse_voxel_size


def convert(
    scan: str | Path,
    out: str | Path,
    *,
    voxel_mm: str | float | ArrayLike | None = None,
    labels: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    **read_options: Any,
) -> None:
    """Write `scan` to `out`, which appears whole or not at all. `read_options` are those of `read`."""
    scan, out = Path(scan), Path(out)
    written_format(out)
    volume = read(scan, **read_options)
    _check_target(scan, out, overwrite)
    if voxel_mm is not None:
        volume = replace(volume, voxel_mm=parse_voxel_size(voxel_mm))
    if labels and volume.dtype.kind == "f":
        volume = volume.map(lambda voxels: _ids(scan, voxels), np.uint32)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".swarmseg-", dir=out.parent) as scratch:
            partial = Path(scratch, out.name)
            write(partial, _watched(volume, progress), labels=labels)
            _check_target(scan, out, overwrite)
            if out.is_dir() or (partial.is_dir() and os.path.lexists(out)):
                out.rename(Path(scratch, "replaced"))
            partial.replace(out)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or error}.") from error
    progress("Converting", 1.0)


def _check_target(scan: Path, out: Path, overwrite: bool) -> None:
    source, target = scan.resolve(), out.resolve()
    if is_zarr_store(source) and target.is_relative_to(source):
        raise InputError(f"{out.name} would overwrite part of the scan {scan.name}; choose another place.")
    if not os.path.lexists(out):
        return
    if target.is_relative_to(source) or source.is_relative_to(target) or (out.exists() and out.samefile(scan)):
        raise InputError(f"{out.name} would overwrite the scan {scan.name} itself; choose another name.")
    if out.is_dir() and not is_zarr_store(out):
        raise InputError(f"{out.name} is a folder that is not a Zarr store; choose another name.")
    if not overwrite:
        raise InputError(f"{out.name} exists already; pass --overwrite to replace it.")


def _ids(scan: Path, voxels: np.ndarray) -> np.ndarray:
    if not np.all((voxels >= 0) & (voxels < 2**32) & (voxels == np.floor(voxels))):
        raise InputError(f"Labels are whole numbers from 0, but {scan.name} holds others; leave out --labels.")
    return voxels.astype(np.uint32)


def _watched(volume: Volume, progress: Progress) -> Volume:
    done = 0

    def read_box(box: Box) -> np.ndarray:
        nonlocal done
        progress("Converting", done / volume.size)
        done += box.size
        return volume.read(box)

    return replace(volume, read=read_box)
