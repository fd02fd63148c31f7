"""One slice in a TIFF, PNG, BMP or JPEG file."""

import math
from typing import IO, Any, NamedTuple

import numpy as np
import tifffile

from swarmseg.boxes import Spacing
from swarmseg.io import tiff_metadata
from swarmseg.io.formats import format_of

_GREY_MODES = ("1", "L", "LA")


class Layout(NamedTuple):
    """What the slices of one scan agree in."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: str
    palette: bytes = b""
    """Where it is in colour, and the values are its indices."""


class Picture(NamedTuple):
    layout: Layout
    is_stack: bool = False
    """Whether the file holds or names further slices."""
    voxel_mm: Spacing | None = None
    parts: frozenset[str] = frozenset()
    """The files that make up an OME-TIFF."""


def describe(name: str, file: IO[bytes], size: int) -> Picture:
    if format_of(name) != "tiff":
        return Picture(_layout(_image(name, file)))
    with tifffile.TiffFile(file, size=size) as tiff:
        page = tiff.pages.first
        if page.dtype is None or not tiff_metadata.is_complete(page):
            raise EOFError("its pixels are incomplete")
        layout = Layout(page.shape, page.dtype, page.axes.lower())
        imagej = tiff.imagej_metadata or {}
        if pixels := tiff_metadata.ome_elements(tiff, "Pixels"):
            planes = math.prod(int(pixels[0].get(f"Size{axis}", 1)) for axis in "ZCT")
            return Picture(
                layout,
                planes > page.samplesperpixel,
                tiff_metadata.ome_voxel_mm(pixels[0]),
                tiff_metadata.ome_parts(tiff),
            )
        paged = tiff.pages.is_multipage and tiff.pages[1].shape == page.shape
        one_page_stack = imagej.get("images", 1) > 1 and page.is_final and size >= 2 * page.nbytes + page.offset
        voxel_mm = tiff_metadata.imagej_voxel_mm(page, imagej) if "spacing" in imagej else None
        return Picture(layout, paged or one_page_stack, voxel_mm)


def decode(name: str, file: IO[bytes]) -> np.ndarray:
    if format_of(name) == "tiff":
        with tifffile.TiffFile(file) as tiff:
            return tiff.pages.first.asarray()
    image = _image(name, file)
    if _is_grey(image):
        image.info.pop("transparency", None)
        image = image.convert("L")
    return np.asarray(image)


def _image(name: str, file: IO[bytes]) -> Any:
    # These classes leave the size limit to us; Image.open has a lower one of its own.
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    return {"png": PngImageFile, "bmp": BmpImageFile}.get(name.lower()[-3:], JpegImageFile)(file)


def _palette(image: Any) -> np.ndarray:
    """A row of three colours for each index. Unlike `getpalette`, this decodes no pixels."""
    mode, content = image.palette.getdata()
    return np.frombuffer(content, np.uint8).reshape(-1, len(mode))[:, :3]


def _is_grey(image: Any) -> bool:
    return image.mode in _GREY_MODES or (image.mode == "P" and not np.ptp(_palette(image), axis=1).any())


def _layout(image: Any) -> Layout:
    from PIL import ImageMode

    sides = (image.height, image.width)
    if _is_grey(image):
        return Layout(sides, np.dtype(np.uint8), "yx")
    mode = ImageMode.getmode(image.mode)
    if len(mode.bands) > 1:
        return Layout((*sides, len(mode.bands)), np.dtype(mode.typestr), "yxs")
    return Layout(sides, np.dtype(mode.typestr), "yx", _palette(image).tobytes() if image.mode == "P" else b"")
