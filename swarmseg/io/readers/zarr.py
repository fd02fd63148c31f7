"""OME-Zarr 0.4 and 0.5 at full resolution, and plain Zarr arrays."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore

from swarmseg.errors import InputError
from swarmseg.io.formats import is_zarr_store
from swarmseg.io.geometry import placement_from, placement_from_json
from swarmseg.io.options import Options, choose_array
from swarmseg.io.stored import Stored, axis_letters
from swarmseg.io.units import calibration, millimetres

Metadata = dict[str, Any]
_DEPTH = 8


def read(path: Path, options: Options) -> Stored:
    if not path.is_dir():
        raise InputError(f"{path.name} is a file, but a Zarr store is a folder; if it is a zip, name it .zip.")
    if options.confine:
        for entry in path.rglob("*"):
            if entry.is_symlink() and options.allow(entry).is_dir():
                raise InputError(f"{path.name} holds a link to a folder, {entry.name}; upload a plain copy.")
    found = {name: (array, attributes) for name, array, attributes in _images(path, path, options)}
    if options.array is None:
        found = {name: image for name, image in found.items() if "labels" not in name.split("/")[:-1]} or found
    array, attributes = found[choose_array(path, {name: a.shape for name, (a, _) in found.items()}, options)]
    if "pickle" in repr((array.filters, array.compressors)).lower():
        raise InputError(f"{path.name} holds pickles, which can run code when read; save it as plain numbers.")
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    axes = axis_letters(names or [""] * array.ndim)
    stored = Stored(array.shape, array.dtype, axes, lambda region: np.asarray(array[region]), array.chunks)
    return _with_ome(stored, attributes) if attributes else stored


def _images(root: Path, folder: Path, options: Options) -> Iterator[tuple[str, Any, Metadata]]:
    """Each array and each pyramid's first level, with its name and the pyramid's attributes."""
    name = folder.relative_to(root).as_posix() if folder != root else "/"
    node = zarr.open(LocalStore(folder, read_only=True), mode="r")
    if isinstance(node, zarr.Array):
        yield name, node, {}
        return
    attributes: Metadata = node.attrs.asdict()
    attributes |= attributes.get("ome", {})
    children = sorted(folder.iterdir())
    if "multiscales" in attributes:
        level = options.allow(folder / attributes["multiscales"][0]["datasets"][0]["path"])
        yield name, zarr.open_array(LocalStore(level, read_only=True), mode="r"), attributes
        children = [folder / "labels"]
    for child in children:
        if is_zarr_store(child) and len(child.relative_to(root).parts) <= _DEPTH:
            yield from _images(root, child, options)


def _with_ome(stored: Stored, attributes: Metadata) -> Stored:
    pyramid = attributes["multiscales"][0]
    # Before 0.4, axes are bare names; before 0.3, they are always these five.
    described = [a if isinstance(a, dict) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    axes = axis_letters(axis["type"] if axis.get("type") in ("time", "channel") else axis["name"] for axis in described)
    stored = replace(stored, axes=axes)
    if "swarmseg" in attributes:
        stored = replace(stored, placement=placement_from_json(attributes["swarmseg"]["placement"]))
    if not set("zyx") <= set(axes):
        return stored
    scale, shift = np.ones(len(axes)), np.zeros(len(axes))
    for holder in (pyramid["datasets"][0], pyramid):
        for change in holder.get("coordinateTransformations", []):
            scale = scale * change.get("scale", 1)
            shift = shift * change.get("scale", 1) + change.get("translation", 0)
    zyx = [axes.index(letter) for letter in "zyx"]
    unit = np.array([millimetres(described[axis].get("unit")) for axis in zyx])
    if shift[zyx].any() and not stored.placement:
        stored = replace(stored, placement=placement_from((shift[zyx] * np.nan_to_num(unit, nan=1))[::-1], np.eye(3)))
    return replace(stored, voxel_mm=calibration(scale[zyx] * unit))
