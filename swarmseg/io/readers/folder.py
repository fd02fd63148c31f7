"""Find the scan in a folder or a zip: slices, a DICOM series, or one file of another format."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from swarmseg.errors import InputError
from swarmseg.io.formats import DICOM_MARK_BYTES, ZARR_METADATA, format_of, is_dicom
from swarmseg.io.listing import Folder, Name, Zip
from swarmseg.io.numbering import Run, runs
from swarmseg.io.options import Options, choose_series
from swarmseg.io.readers import open_stored, slices
from swarmseg.io.stored import Region, Stored

Scans = list[tuple[str, Callable[[], Stored]]]
"""A description of each scan, and how to open it."""
_VOLUMES = ("nifti", "nrrd", "metaimage", "matlab", "hdf5", "numpy")
_NRECON_SLICE = re.compile(r"_rec_?\d+\.\w+$", re.IGNORECASE)


def read(path: Path, options: Options) -> Stored:
    folder = (Folder if path.is_dir() else Zip)(path, options)
    names = folder.names()
    stores = {name.parent for name in names if name.name in ZARR_METADATA}
    stores = {store for store in stores if stores.isdisjoint(store.parents)}
    names = [name for name in names if stores.isdisjoint(name.parents)]
    series = [run for run in runs(filter(_is_picture, names)) if not _are_stacks(folder, run)]
    others = sorted(set(names) - {name for run in series for _, name in run})
    scans = _slices(folder, names, series) + _dicom(folder, others)
    scans += _files(folder, sorted(stores) + _volumes(folder, others))
    scans = scans or _files(folder, [name for name in others if format_of(name.name) == "raw"])
    if not scans:
        raise InputError(
            f"{path.name} holds no scan: expected two or more numbered TIFF, PNG or BMP slices, "
            f"a DICOM series, or one 3D file."
        )
    return choose_series(path, scans, options)()


def _is_picture(name: Name) -> bool:
    return format_of(name.name) in ("tiff", "picture")


def _slices(folder: Folder, names: list[Name], found: list[Run]) -> Scans:
    # SkyScan keeps the projections beside what was reconstructed from them.
    if any(name.suffix.lower() == ".log" for name in names):
        found = [run for run in found if _NRECON_SLICE.search(run[0][1].name)] or found
    return [
        (f"{len(run)} slices, {run[0][1]} to {run[-1][1].name}", partial(slices.stack, folder, names, run))
        for run in found
    ]


def _are_stacks(folder: Folder, run: Run) -> bool:
    """Whether the files are scans of their own, or the parts of one OME-TIFF."""
    first = slices.describe(folder, run[0][1])
    if run[1][1].name in first.parts:
        return first.is_stack
    return all(slices.describe(folder, name).is_stack for _, name in run)


def _dicom(folder: Folder, names: list[Name]) -> Scans:
    candidates = [name for name in names if _starts_as_dicom(folder, name)]
    if not candidates:
        return []
    # A slice that is too short to show what it is still belongs to those that are named like it.
    known = set(candidates)
    for run in runs(names):
        if any(name in known for _, name in run):
            candidates += [name for _, name in run if name not in known and folder.size(name) < DICOM_MARK_BYTES]
    from swarmseg.io.readers import dicom

    return [(about, partial(dicom.stack, folder, frames)) for about, frames in dicom.find_series(folder, candidates)]


def _starts_as_dicom(folder: Folder, name: Name) -> bool:
    if kind := format_of(name.name):
        return kind == "dicom"
    with folder.open(name) as file:
        return is_dicom(file)


def _volumes(folder: Folder, names: list[Name]) -> list[Name]:
    found = [name for name in names if format_of(name.name) in _VOLUMES]
    sets = set()
    for name in names:
        if format_of(name.name) == "tiff" and (picture := slices.describe(folder, name)).is_stack:
            # The files of one OME-TIFF each name all the others.
            if (name.parent, picture.parts or name) not in sets:
                found.append(name)
            sets.add((name.parent, picture.parts or name))
    return found


def _files(folder: Folder, names: list[Name]) -> Scans:
    return [(str(name), partial(_open_file, folder, name)) for name in names]


def _open_file(folder: Folder, name: Name) -> Stored:
    stored = open_stored(folder.on_disk(name), replace(folder.options, series=None))

    def read_region(region: Region, unpacked: Folder = folder) -> np.ndarray:
        """Holds on to the folder, whose unpacked files go when it does."""
        return stored.read(region)

    return replace(stored, read=read_region)
