"""Which format a name stands for."""

import os
from pathlib import Path
from typing import IO

SUFFIXES = {"tiff": ".tif", "zarr": ".zarr", "nifti": ".nii.gz", "nrrd": ".nrrd"}
"""The formats that are written."""

_READ = {
    "tiff": (".tif", ".tiff", ".btf", ".tf8", ".tf2"),
    "zarr": (".zarr",),
    "nifti": (".nii", ".nii.gz"),
    "nrrd": (".nrrd", ".nhdr"),
    "metaimage": (".mha", ".mhd"),
    "matlab": (".mat",),
    "hdf5": (".h5", ".hdf5", ".hdf", ".he5", ".nxs"),
    "numpy": (".npy", ".npz"),
    "dicom": (".dcm", ".dicom", ".ima"),
    "raw": (".raw", ".vol", ".bin"),
    "picture": (".png", ".bmp", ".jpg", ".jpeg"),
    "zip": (".zip",),
}
_FORMATS = {suffix: kind for kind, suffixes in _READ.items() for suffix in suffixes}
ZARR_METADATA = ("zarr.json", ".zgroup", ".zarray")
DICOM_MARK_BYTES = 132
_FIRST_DICOM_TAGS = [bytes([8, 0, element, 0]) for element in (0x00, 0x01, 0x05, 0x08, 0x12, 0x16)]


def format_suffix(name: str) -> str:
    """The end of a name that tells its format, in lower case; empty if there is none."""
    return next((suffix for suffix in _FORMATS if name.lower().endswith(suffix)), "")


def format_of(name: str) -> str | None:
    return _FORMATS.get(format_suffix(name))


def is_zarr_store(path: Path) -> bool:
    return any((path / name).is_file() for name in ZARR_METADATA)


def is_dicom(file: IO[bytes]) -> bool:
    """Whether a file has DICOM's preamble, or starts with one of the first tags of a file without it."""
    start = file.read(DICOM_MARK_BYTES)
    return start[128:] == b"DICM" or (start[:4] in _FIRST_DICOM_TAGS)


def stem(path: str | Path) -> str:
    """A scan's name without the suffixes of its format."""
    name = whole = Path(os.path.abspath(path)).name  # noqa: PTH100 - a link keeps its own name
    while suffix := format_suffix(name):
        name = name[: -len(suffix)]
        if name.lower().endswith((".ome", ".seg")):
            name = name[:-4]
        if suffix != ".zip":
            break
    return name or whole
