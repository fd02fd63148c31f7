"""What a TIFF file says about its voxels: their size, their placement and where they are stored."""

import json
import logging
import math
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from swarmseg.boxes import Spacing
from swarmseg.io.geometry import placement_from_json, placement_to_json
from swarmseg.io.units import calibration, millimetres
from swarmseg.volume import Placement

# tifffile logs damage and reads on; the readers look for it themselves and raise.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_PLACEMENT_TAG = 65420
"""A private tag: neither ImageJ nor OME has a field for directions."""
_PLACEMENT_KEY = "swarmseg placement: "


def placement_tags(placement: Placement | None) -> list[tuple[int, str, int, str, bool]]:
    if placement is None:
        return []
    return [(_PLACEMENT_TAG, "s", 0, _PLACEMENT_KEY + json.dumps(placement_to_json(placement)), True)]


def read_placement(tiff: tifffile.TiffFile) -> Placement | None:
    text = str(tiff.pages.first.tags.valueof(_PLACEMENT_TAG))
    if not text.startswith(_PLACEMENT_KEY):
        return None
    return placement_from_json(json.loads(text.removeprefix(_PLACEMENT_KEY)))


def is_complete(page: tifffile.TiffPage | tifffile.TiffFrame) -> bool:
    """Whether the file holds every strip or tile of a page. tifffile reads missing ones as zeros."""
    key = page.keyframe
    assert key is not None
    ends = [start + size for start, size in zip(page.dataoffsets, page.databytecounts, strict=True)]
    is_plain = key.compression == tifffile.COMPRESSION.NONE and not key.is_tiled
    if is_plain and sum(page.databytecounts) * 8 < key.size * int(np.min(key.bitspersample)):
        return False
    return len(ends) >= math.prod(key.chunked) and max(ends) <= page.parent.filehandle.size


def ome_elements(tiff: tifffile.TiffFile, name: str) -> list[ElementTree.Element]:
    return ElementTree.fromstring(tiff.ome_metadata).findall(f".//{{*}}{name}") if tiff.ome_metadata else []


def ome_parts(tiff: tifffile.TiffFile) -> frozenset[str]:
    return frozenset(name for part in ome_elements(tiff, "UUID") if (name := part.get("FileName")))


def ome_voxel_mm(pixels: ElementTree.Element) -> Spacing | None:
    return calibration(
        float(pixels.get(f"PhysicalSize{axis}", "nan")) * millimetres(pixels.get(f"PhysicalSize{axis}Unit", "um"))
        for axis in "ZYX"
    )


def imagej_voxel_mm(page: tifffile.TiffPage, metadata: dict[str, Any]) -> Spacing | None:
    """Resolution tags count only beside a unit in the description; alone they are a print size."""
    unit = metadata.get("unit")
    if math.isnan(millimetres(unit)):
        return None
    y, x = (page.tags.valueof(f"{axis}Resolution", (1, 1)) for axis in "YX")
    if not (y[0] and x[0]):
        return None
    height, width = y[1] / y[0], x[1] / x[0]
    # ImageJ leaves out a spacing of 1, as it does an unset one. Believe it where it fits the pixels.
    depth = float(metadata.get("spacing", 1 if 0.1 <= width <= 2 else math.nan))
    units = (metadata.get("zunit", unit), metadata.get("yunit", unit), unit)
    return calibration(side * millimetres(u) for side, u in zip((depth, height, width), units, strict=True))
