"""A scan as numbered pictures, one a slice."""

import io
from collections import Counter
from dataclasses import replace

import numpy as np

from swarmseg.errors import InputError, by
from swarmseg.io import pictures, skyscan
from swarmseg.io.damage import reading
from swarmseg.io.listing import Folder, Name
from swarmseg.io.numbering import Run, even_step
from swarmseg.io.stored import Stored, from_planes


def describe(folder: Folder, name: Name) -> pictures.Picture:
    with reading(name.name), folder.open(name) as file:
        return pictures.describe(name.name, file, folder.size(name))


def stack(folder: Folder, names: list[Name], run: Run) -> Stored:
    """The slices of `run`. `names` are all the folder's files, among which there may be a log."""
    step = even_step(folder.path.name, run)
    slices = [name for _, name in run]
    described = [describe(folder, name) for name in slices]
    usual = Counter(picture.layout for picture in described).most_common(1)[0][0]
    for name, picture in zip(slices, described, strict=True):
        _check_fits(f"{name.name} in {folder.path.name}", picture, usual)

    def decode(number: int) -> np.ndarray:
        name = slices[number]
        with reading(name.name):
            return pictures.decode(name.name, io.BytesIO(folder.content(name)))

    stored = from_planes((len(slices), *usual.shape), usual.dtype, "z" + usual.axes, 1, decode)
    return replace(stored, voxel_mm=skyscan.voxel_mm(folder, names, slices[0], step) or described[0].voxel_mm)


def _check_fits(name: str, picture: pictures.Picture, usual: pictures.Layout) -> None:
    if picture.is_stack:
        raise InputError(f"{name} is a stack, but the files beside it are single slices; move it away.")
    if picture.layout[:3] != usual[:3]:
        raise InputError(
            f"{name} is {by(picture.layout.shape)} {picture.layout.dtype.name}, but the other slices are "
            f"{by(usual.shape)} {usual.dtype.name}; export all of them alike."
        )
    if picture.layout != usual:
        raise InputError(f"{name} has other colours than the other slices; export all of them in grey.")
