"""NRRD, attached or detached. pynrrd parses the header, and the voxels are streamed."""

import bz2
import io
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from swarmseg.errors import InputError
from swarmseg.io.contiguous import check_room, deflated, plain, streamed
from swarmseg.io.geometry import RAS_TO_LPS, placement_from
from swarmseg.io.limits import check_decoded
from swarmseg.io.options import Options
from swarmseg.io.slicer_layers import merge_layers
from swarmseg.io.stored import Stored
from swarmseg.io.text_header import data_file, header_lines
from swarmseg.io.units import calibration, millimetres

Header = dict[str, Any]
_KINDS = {"time": "t", "rgb-color": "s", "rgba-color": "s", "3-color": "s", "4-color": "s"}
_SPATIAL = ("domain", "space", "???", "none")
_BZIP2_RATIO = 5e7
"""No bzip2 stream expands by more."""
_TO_LPS = {"RAS": RAS_TO_LPS, "LAS": np.array([1.0, -1.0, 1.0]), "LPS": np.ones(3)}


def read(path: Path, options: Options) -> Stored:
    with path.open("rb") as file:
        header: Header = nrrd.read_header(header_lines(file))
        start = file.tell()
    if name := _field(header, "data file", None):
        path, start = data_file(path, name, options), 0
    stored = _with_geometry(_voxels(path, start, header), header)
    if stored.axes == "zyxc" and options.channel is None:
        return merge_layers(stored, header)
    return stored


def _field(header: Header, name: str, default: Any) -> Any:
    return header.get(name, header.get(name.replace(" ", ""), default))


def _axes(header: Header) -> str:
    """Fastest first, as in the header."""
    kinds = [kind.lower() for kind in header.get("kinds", ["none"] * len(header["sizes"]))]
    letters = ["?" if kind in _SPATIAL else _KINDS.get(kind, "c") for kind in kinds]
    for axis, step in enumerate(header.get("space directions", [])):
        if letters[axis] == "?" and np.isnan(step).all():
            letters[axis] = "c"
    axes = "".join(letters)
    return axes.replace("?", "{}").format(*"xyz") if axes.count("?") == 3 else axes


def _voxels(path: Path, start: int, header: Header) -> Stored:
    shape, axes = tuple(map(int, header["sizes"]))[::-1], _axes(header)[::-1]
    encoding, skip = header["encoding"].lower(), _field(header, "byte skip", 0)
    is_text = encoding in ("ascii", "text", "txt")
    # An array of no voxels is pynrrd's only public way to name a type.
    blank = {"type": header["type"], "endian": "little" if is_text else header.get("endian")}
    blank |= {"dimension": 1, "sizes": np.array([0]), "encoding": "raw"}
    dtype = nrrd.read_data(blank, io.BytesIO()).dtype
    with path.open("rb") as file:
        file.seek(start)
        for _ in zip(range(_field(header, "line skip", 0)), header_lines(file), strict=False):
            pass
        start = file.tell()
    if encoding == "raw":
        return plain(path, shape, dtype, axes, None if skip == -1 else start + skip)
    if encoding in ("gzip", "gz") and skip >= 0:
        return deflated(path, shape, dtype, axes, start, skip)
    if encoding in ("bzip2", "bz2") and skip >= 0:
        check_room(path, shape, math.prod(shape) * dtype.itemsize / _BZIP2_RATIO)
        return streamed(path, shape, dtype, axes, bz2.BZ2File, start, skip)
    if not is_text:
        raise InputError(f"{path.name} has the encoding {encoding} and byte skip {skip}; save it as raw or gzip.")
    check_room(path, shape, math.prod(shape))
    check_decoded(path.name, shape, dtype.itemsize)
    voxels = np.fromfile(path, np.uint8, offset=start + skip).tobytes().split()
    return Stored(shape, dtype, axes, np.array(voxels).astype(dtype).reshape(shape).__getitem__)


def _with_geometry(stored: Stored, header: Header) -> Stored:
    spatial = [axis for axis, letter in enumerate(stored.axes[::-1]) if letter in "xyz"]
    if not spatial:
        return stored
    space = header.get("space", "").upper()
    to_lps = _TO_LPS.get("".join(word[0] for word in space.split("-")) if "-" in space else space)
    placement = None
    if "space directions" in header:
        stated = header.get("space units", [])[:3]
        steps = np.array([header["space directions"][axis][:3] for axis in spatial], float)
        scale = np.array([millimetres(unit or "mm") for unit in stated or ["mm"]])
        sides = np.linalg.norm(steps * scale, axis=1)
        if to_lps is not None or "space origin" in header:
            change = np.nan_to_num(scale, nan=1) * (1 if to_lps is None else to_lps)
            placement = placement_from(header.get("space origin", np.zeros(3))[:3] * change, steps * change)
    else:
        stated = [header["units"][axis] for axis in spatial] if "units" in header else []
        sides = header.get("spacings", np.full(len(stored.shape), np.nan))[spatial]
        sides = sides * [millimetres(unit or "mm") for unit in stated or ["mm"]]
    placeholder = not any(stated) and to_lps is None and np.all(sides == 1)
    return replace(stored, voxel_mm=None if placeholder else calibration(sides[::-1]), placement=placement)
