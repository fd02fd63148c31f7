"""OME-Zarr 0.5, with a pyramid that is built in the same pass."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import ZstdCodec
from zarr.storage import LocalStore

from swarmseg.boxes import Box, Shape, as_shape
from swarmseg.errors import InputError
from swarmseg.io.formats import is_zarr_store
from swarmseg.io.geometry import UNPLACED, placement_to_json
from swarmseg.volume import Volume

_CHUNK = 128
_BLOCK: Shape = (_CHUNK, 2 * _CHUNK, 2 * _CHUNK)


def write(path: Path, volume: Volume, labels: bool, chunk: int | None = None) -> None:
    if path.exists() and not is_zarr_store(path) and (path.is_file() or any(path.iterdir())):
        raise InputError(f"{path.name} exists and is not a Zarr store; choose another name.")
    shapes = [volume.shape]
    while max(shapes[-1]) > _CHUNK:
        shapes.append(_halved_shape(shapes[-1]))
    attributes = _attributes(volume, len(shapes), labels)
    group = zarr.create_group(LocalStore(path), zarr_format=3, overwrite=True, attributes=attributes)
    levels = [
        group.create_array(
            str(level),
            shape=shape,
            dtype=volume.dtype,
            chunks=tuple(min(side, chunk or _CHUNK) for side in shape),
            compressors=ZstdCodec(level=1, checksum=True),
            fill_value=0,
            dimension_names=("z", "y", "x"),
        )
        for level, shape in enumerate(shapes)
    ]

    def fill(level: int, box: Box) -> np.ndarray:
        """Write a block, and before it the blocks beneath it. One block a level is in memory."""
        if level == 0:
            voxels = volume.read(box)
        else:
            voxels = np.empty(box.shape, volume.dtype)
            beneath = Box(*(as_shape(2 * at for at in corner) for corner in box)) & Box.of(shapes[level - 1])
            for part in beneath.split(_BLOCK):
                voxels[Box(*map(_halved_shape, part)).within(box).slices] = _halved(fill(level - 1, part), labels)
        levels[level][box.slices] = voxels
        return voxels

    fill(len(shapes) - 1, Box.of(shapes[-1]))


def _halved_shape(shape: Shape) -> Shape:
    return as_shape((side + 1) // 2 for side in shape)


def _halved(voxels: np.ndarray, labels: bool) -> np.ndarray:
    """The mean of each 2×2×2 voxels; for ids, the first of them."""
    if labels:
        return voxels[::2, ::2, ::2]
    mean = np.pad(voxels, [(0, side % 2) for side in voxels.shape], "edge")
    with np.errstate(invalid="ignore", over="ignore"):
        mean = np.add(mean[::2], mean[1::2], dtype=np.result_type(voxels.dtype, np.float32))
        mean = mean[:, ::2] + mean[:, 1::2]
        mean = (mean[:, :, ::2] + mean[:, :, 1::2]) / 8
        return (mean if voxels.dtype.kind == "f" else np.rint(mean)).astype(voxels.dtype)


def _attributes(volume: Volume, levels: int, labels: bool) -> dict[str, Any]:
    voxel = np.array(volume.voxel_mm or (1.0, 1.0, 1.0))
    origin = np.array((volume.placement or UNPLACED).origin_mm[::-1])
    unit = {"unit": "millimeter"} if volume.voxel_mm else {}
    datasets = []
    for level in range(levels):
        # A mean lies between the voxels that it is made of.
        shift = origin + (0 if labels else voxel * (2**level - 1) / 2)
        changes = [
            {"type": "scale", "scale": (voxel * 2**level).tolist()},
            {"type": "translation", "translation": shift.tolist()},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": changes})
    pyramid = {
        "name": "labels" if labels else "image",
        "axes": [{"name": name, "type": "space", **unit} for name in "zyx"],
        "datasets": datasets,
        "type": "nearest" if labels else "mean",
    }
    ome: dict[str, Any] = {"version": "0.5", "multiscales": [pyramid]}
    if labels:
        ome["image-label"] = {"version": "0.5", "colors": [{"label-value": 0, "rgba": [0, 0, 0, 0]}]}
    # OME-Zarr 0.5 has no field for directions.
    own = {"swarmseg": {"placement": placement_to_json(volume.placement)}} if volume.placement else {}
    return {"ome": ome, **own}
