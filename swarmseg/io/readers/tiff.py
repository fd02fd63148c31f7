"""TIFF stacks: plain, ImageJ, OME and BigTIFF."""

import math
import struct
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from swarmseg.boxes import Spacing
from swarmseg.errors import InputError, by
from swarmseg.io import tiff_metadata
from swarmseg.io.contiguous import plain
from swarmseg.io.damage import damaged
from swarmseg.io.limits import MAX_SIDE, check_shape
from swarmseg.io.options import Options, choose_series
from swarmseg.io.stored import Stored, axis_letters, from_planes

Series = tifffile.TiffPageSeries


def read(path: Path, options: Options) -> Stored:
    with ExitStack() as opened:
        # Micro-Manager's own indices name further files, which `options.allow` would never see.
        tiff = opened.enter_context(tifffile.TiffFile(path, is_mmstack=False, is_ndtiff=False))
        _check_pages(path, tiff)
        _check_ome(path, tiff, options)
        series = _pick(path, tiff, options)
        stored = _voxels(path, series)
        if stored.chunk:
            weakref.finalize(stored.read, opened.pop_all().close)
        return replace(stored, voxel_mm=_voxel_mm(tiff, series), placement=tiff_metadata.read_placement(tiff))


def _check_pages(path: Path, tiff: tifffile.TiffFile) -> None:
    """tifffile ends the stack at a broken link between pages, which would pass for a shorter scan."""
    if not (count := len(tiff.pages)):
        raise damaged(path.name, "it has no pages")
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    broken = len(link) < tiff.tiff.offsetsize or struct.unpack(tiff.tiff.offsetformat, link)[0]
    # ImageJ's slices follow the first page whatever the links say, so their length is checked instead.
    if broken and not (tiff.is_imagej and tiff.pages.first.is_final):
        raise damaged(path.name, f"it breaks off after page {count}")
    check_shape(path.name, tiff.pages.first.shape)


def _check_ome(path: Path, tiff: tifffile.TiffFile, options: Options) -> None:
    """tifffile opens each file that the XML names, and lists each plane that it claims."""
    for part in tiff_metadata.ome_parts(tiff):
        options.allow(path.parent / part)
    for pixels in tiff_metadata.ome_elements(tiff, "Pixels"):
        z, c, t, y, x = (int(pixels.get(f"Size{axis}", 1)) for axis in "ZCTYX")
        check_shape(path.name, (z * c * t, y, x))
    for planes in tiff_metadata.ome_elements(tiff, "TiffData"):
        if int(planes.get("PlaneCount", planes.get("NumPlanes", 0))) > MAX_SIDE:
            raise damaged(path.name, "it lists more planes than it holds")


def _pick(path: Path, tiff: tifffile.TiffFile, options: Options) -> Series:
    found = [series for series in tiff.series if not series.keyframe.is_reduced] or tiff.series
    first = found[0]
    claimed = (tiff.imagej_metadata or {}).get("images", 1)
    claimed = 1 if first.kind in ("imagej", "ome") else claimed
    if claimed > len(tiff.pages):
        raise damaged(path.name, f"it claims {claimed} slices and holds fewer")
    if len(found) > 1 and all((s.axes, s.shape, s.dtype) == ("YX", first.shape, first.dtype) for s in found):
        # A stack that was appended slice by slice.
        return Series([s.keyframe for s in found], (len(found), *first.shape), first.dtype, "IYX")
    if first.kind == "ome":
        found = [series for series in found if len(series.axes.replace("S", "")) > 2] or found
    return choose_series(path, [(f"{by(s.shape)} {s.dtype}", s) for s in found], options)


def _voxels(path: Path, series: Series) -> Stored:
    shape, key = tuple(map(int, series.shape)), series.keyframe
    check_shape(path.name, shape)
    axes = axis_letters(series.axes)
    if series.kind == "shaped" and axes.replace("?", "") == "syx" and math.prod(shape) == key.size:
        axes = axes.replace("s", "z")  # Unless told otherwise, tifffile saves 3 or 4 slices as colour planes.
    if key.dtype is None:
        raise InputError(f"{path.name} has {key.bitspersample}-bit samples of an unknown type; export it again.")
    if not series.is_multifile and series.dataoffset is not None:
        return plain(path, shape, key.dtype.newbyteorder(key.parent.byteorder), axes, series.dataoffset)
    pages = list(series.pages)
    _check_data(path, pages, math.prod(shape) // key.size)
    leading = next(n for n in range(len(shape) + 1) if math.prod(shape[n:]) <= key.size)

    def decode(number: int) -> np.ndarray:
        page = pages[number]
        assert page is not None
        if not page.parent.filehandle.closed:
            return page.asarray()
        with tifffile.TiffFile(page.parent.filehandle.path) as part:
            return part.pages[page.index].asarray()

    return from_planes(shape, key.dtype, axes, leading, decode)


def _check_data(path: Path, pages: Sequence[tifffile.TiffPage | tifffile.TiffFrame | None], count: int) -> None:
    if len(pages) != count:
        raise damaged(path.name, f"it claims {count} slices and holds {len(pages)}")
    for number, page in enumerate(pages, 1):
        if page is None:
            raise damaged(path.name, f"slice {number} of {count}, or the file that holds it, is missing")
        if not tiff_metadata.is_complete(page):
            raise damaged(path.name, f"slice {number} of {count} is incomplete")


def _voxel_mm(tiff: tifffile.TiffFile, series: Series) -> Spacing | None:
    if series.kind == "ome":
        return tiff_metadata.ome_voxel_mm(tiff_metadata.ome_elements(tiff, "Pixels")[tiff.series.index(series)])
    metadata = tiff.imagej_metadata or (tiff.shaped_metadata or [{}])[0]
    return tiff_metadata.imagej_voxel_mm(series.keyframe, metadata)
