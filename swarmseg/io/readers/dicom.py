"""A DICOM series, as one file a slice or as one file of many frames."""

import io
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels import iter_pixels

from swarmseg.errors import InputError, by
from swarmseg.io import dicom_frames
from swarmseg.io.damage import reading
from swarmseg.io.dicom_codecs import plugin_for
from swarmseg.io.dicom_frames import Frame
from swarmseg.io.dicom_order import order
from swarmseg.io.formats import format_of, is_dicom
from swarmseg.io.listing import Folder, Name
from swarmseg.io.options import Options
from swarmseg.io.rescaling import rescaled, rescaled_type
from swarmseg.io.stored import Stored, from_planes
from swarmseg.io.units import calibration

_SURVEYED_VOXELS = 2**24


def read(path: Path, options: Options) -> Stored:
    with path.open("rb") as file:
        if not (format_of(path.name) or is_dicom(file)):
            raise InputError(
                f"{path.name} is of no known format. Pass TIFF, DICOM, NIfTI, NRRD, MetaImage, MATLAB, HDF5, "
                f"NumPy, Zarr, or a folder or zip of slices; for raw voxels, add --shape and --dtype."
            )
    folder = Folder(path.parent, options)
    frames = _frames(folder, Name(path.name))
    if not frames:
        raise InputError(f"{path.name} is DICOM without pixels, such as an index; pass the folder of the slices.")
    return stack(folder, frames, path.name)


def find_series(folder: Folder, names: list[Name]) -> list[tuple[str, list[Frame]]]:
    """Each series with a description. Scout views and screenshots count only where there is nothing else."""
    frames = [frame for name in names for frame in _frames(folder, name)]
    found = defaultdict(list)
    for frame in [frame for frame in frames if not frame.is_scout] or frames:
        found[frame.series].append(frame)
    series = [frames for frames in found.values() if len(frames) > 1 or frames[0].position] or found.values()
    return [(f"{f[0].about}, {by((len(f), *f[0].shape))}, from {f[0].name}".lstrip(", "), f) for f in series]


def stack(folder: Folder, frames: list[Frame], scan: str = "") -> Stored:
    frames, step_mm, placement, axis = order(scan or folder.path.name, frames)
    first = frames[0]
    rescales = {frame.rescale for frame in frames}
    bits = max(frame.bits for frame in frames)
    bounds = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if first.dtype.kind == "i" else (0, 2**bits - 1)
    dtype = rescaled_type(first.dtype, rescales, bounds)
    decode = _decoder(folder, frames)
    if dtype == np.int32 and len(frames) * np.prod(first.shape) <= _SURVEYED_VOXELS:
        # Hounsfield units seldom fill the 16 bits that the header allows them.
        values = np.stack([decode(number) for number in range(len(frames))])
        dtype = rescaled_type(first.dtype, rescales, (int(values.min()), int(values.max())))
    stored = from_planes(
        (len(frames), *first.shape),
        dtype,
        axis + "yxs"[: len(first.shape)],
        1,
        lambda number: rescaled(decode(number), frames[number].rescale, dtype),
    )
    voxel_mm = calibration((step_mm, *first.pixel_mm), 9) if len(first.pixel_mm) == 2 else None
    return replace(stored, voxel_mm=voxel_mm, placement=placement)


def _frames(folder: Folder, name: Name) -> list[Frame]:
    with reading(name.name), folder.open(name) as file:
        return dicom_frames.frames(name, file, folder.size(name))


def _decoder(folder: Folder, frames: list[Frame]) -> Callable[[int], np.ndarray]:
    """Frames that are asked for in order come from one pass over their file."""
    upcoming, source = 0, _decoded(folder, frames)

    def decode(number: int) -> np.ndarray:
        nonlocal upcoming, source
        if number != upcoming:
            source = _decoded(folder, frames[number:])
        upcoming = -1  # A generator that has raised is finished.
        with reading(frames[number].name.name):
            pixels = next(source)
        upcoming = number + 1
        return pixels

    return decode


def _decoded(folder: Folder, frames: list[Frame]) -> Iterator[np.ndarray]:
    for name, group in itertools.groupby(frames, key=lambda frame: frame.name):
        held = list(group)
        syntax, places = held[0].syntax, [frame.place or 0 for frame in held]
        source: Dataset | Path
        if held[0].place is None or syntax.is_deflated:
            source = dicom_frames.parse(io.BytesIO(folder.content(name)), pixels=True)
        else:
            source = folder.on_disk(name)
        yield from iter_pixels(source, indices=places, decoding_plugin=plugin_for(syntax))
