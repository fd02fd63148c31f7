"""Save a volume in the format that its name asks for."""

from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import numpy as np

from swarmseg.errors import InputError
from swarmseg.io.formats import SUFFIXES, format_of, format_suffix
from swarmseg.io.slabs import unpacked
from swarmseg.volume import Volume

_SLAB_BYTES = 2**28


def written_format(path: Path) -> str:
    kind = format_of(path.name)
    if kind not in SUFFIXES or format_suffix(path.name) == ".nhdr":
        raise InputError(f"Cannot write {path.name}; end its name in .tif, .zarr, .nii, .nii.gz or .nrrd.")
    return str(kind)


def write(path: str | Path, volume: Volume, *, labels: bool = False) -> None:
    """Stream a volume to `path`, with its voxel size and placement. `labels` says that its values are ids."""
    path = Path(path)
    kind = written_format(path)
    # Not every format has these types.
    if wider := {"bool": np.uint8, "float16": np.float32}.get(volume.dtype.name):
        volume = volume.map(lambda voxels: voxels.astype(wider), wider)
    writer = import_module(f"swarmseg.io.writers.{kind}")
    source = nullcontext(volume) if _reads_once(volume, kind) else unpacked(volume, path.parent)
    with source as readable:
        writer.write(path, readable, labels)


def _reads_once(volume: Volume, kind: str) -> bool:
    """Whether the writer decodes each chunk once in little memory. Zarr walks cubes, the others slabs."""
    if volume.chunk is None:
        return True
    slab_bytes = volume.chunk[0] * volume.shape[1] * volume.shape[2] * volume.dtype.itemsize
    return kind != "zarr" and (volume.chunk[0] == 1 or slab_bytes <= _SLAB_BYTES)
