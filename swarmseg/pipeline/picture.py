"""A picture of a result: one slice as scanned, the same with its bees coloured, and the swarm from the side."""

from pathlib import Path

import numpy as np
import scipy.ndimage
from PIL import Image, ImageColor, ImageDraw

from swarmseg.preprocessing.grey import find_grey_scale
from swarmseg.volume import Volume

_ZOOM, _GAP, _CAPTION = 3, 12, 52
_BACKGROUND = np.array([16, 18, 22])


def draw(scan: Volume, labels: np.ndarray, path: Path) -> None:
    middle = scan.shape[1] * 2 // 5
    grey = np.clip(find_grey_scale(scan)(scan[:, middle]) / 1.25, 0, 1)[..., None]
    hues = np.arange(labels.max() + 1) * 137.5 % 360
    colours = np.array([ImageColor.getrgb(f"hsv({hue:.0f},{45 + n % 3 * 17}%,100%)") for n, hue in enumerate(hues)])
    plain = _BACKGROUND + grey * (255 - _BACKGROUND)
    ids = labels[:, middle]
    tinted = np.where(ids[..., None] > 0, colours[ids] * (0.55 + 0.45 * grey), plain)
    panels = {
        "A slice of the simulated scan": plain,
        "The bees found in it": tinted,
        f"All {labels.max():,} bees, from the side": _from_the_side(labels, colours),
    }
    height, width = (_ZOOM * side for side in ids.shape)
    sheet = Image.new("RGB", (3 * width + 2 * _GAP, height + _CAPTION), tuple(_BACKGROUND.tolist()))
    pen = ImageDraw.Draw(sheet)
    for number, (caption, panel) in enumerate(panels.items()):
        left = number * (width + _GAP)
        sheet.paste(
            Image.fromarray(panel.astype(np.uint8)).resize((width, height), Image.Resampling.BICUBIC), (left, 0)
        )
        pen.text((left + width / 2, height + _CAPTION / 2), caption, "#d5d9e2", anchor="mm", font_size=24)
    if scan.voxel_mm:
        pen.line((30, height - 24, 30 + _ZOOM * 20 / scan.voxel_mm[2], height - 24), "white", 5)
        pen.text((30, height - 34), "20 mm", "white", anchor="ls", font_size=22)
    sheet.save(path, optimize=True)


def _from_the_side(labels: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """The nearest bee along y, lit from the upper left and darker where it lies behind its neighbours."""
    depth = (labels > 0).argmax(axis=1)
    z, x = np.indices(depth.shape)
    ids = labels[z, depth, x]
    solid = scipy.ndimage.gaussian_filter((labels > 0).astype(np.float32), 1.0)
    normal = -np.stack([slope[z, depth, x] for slope in np.gradient(solid)], axis=-1)
    light = np.clip(normal @ [-0.45, -0.82, -0.35] / (np.linalg.norm(normal, axis=-1) + 1e-6), 0, 1)
    around = scipy.ndimage.minimum_filter(np.where(ids > 0, depth, labels.shape[1]), 9)
    shade = (0.3 + 0.7 * light) * np.exp(-(depth - around).clip(0) / 45)
    return np.where(ids[..., None] > 0, colours[ids] * shade[..., None], _BACKGROUND)
