"""ImageJ TIFF, which Fiji opens with its voxel size; OME-TIFF for what that cannot hold."""

from pathlib import Path
from typing import Any

import tifffile

from swarmseg.io.slabs import slabs
from swarmseg.io.tiff_metadata import placement_tags
from swarmseg.volume import Volume

_IMAGEJ_TYPES = ("uint8", "uint16", "float32")
_OME_TYPES = (*_IMAGEJ_TYPES, "int8", "int16", "int32", "uint32", "float64")
_CLASSIC_BYTES = 2**32 - 2**28
"""Leaves room for the tags, and for noise that deflate makes larger."""
_NO_UUID = "00000000-0000-0000-0000-000000000000"


def write(path: Path, volume: Volume, labels: bool) -> None:
    big = volume.size * volume.dtype.itemsize > _CLASSIC_BYTES
    imagej = volume.dtype.name in _IMAGEJ_TYPES and not big and ".ome." not in path.name.lower()
    ome = volume.dtype.name in _OME_TYPES and not imagej
    metadata: dict[str, Any] = {"axes": "ZYX"} | ({"UUID": _NO_UUID} if ome else {})
    resolution = None
    if volume.voxel_mm:
        depth, height, width = volume.voxel_mm
        resolution = (1 / width, 1 / height)
        if ome:
            metadata |= {f"PhysicalSize{a}": mm for a, mm in zip("ZYX", volume.voxel_mm, strict=True)}
            metadata |= {f"PhysicalSize{a}Unit": "mm" for a in "ZYX"}
            resolution = (10 / width, 10 / height)
        else:
            metadata |= {"unit": "mm", "spacing": depth}
    with tifffile.TiffWriter(path, bigtiff=big, imagej=imagej, ome=ome) as tiff:
        tiff.write(
            (plane for slab in slabs(volume) for plane in slab),
            shape=volume.shape,
            dtype=volume.dtype,
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            resolution=resolution,
            resolutionunit="centimeter" if ome and resolution else "none",
            metadata=metadata,
            extratags=placement_tags(volume.placement),
        )
