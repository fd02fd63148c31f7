"""A picture of a result: one slice as scanned, the same with its bees coloured, and the swarm from the side."""

from pathlib import Path

import numpy as np
import scipy.ndimage
from PIL import Image, ImageColor

from swarmseg.preprocessing.grey import find_grey_scale
from swarmseg.volume import Volume

_ZOOM, _GAP = 3, 12
_BACKGROUND = np.array([16, 18, 22])


def draw(scan: Volume, labels: np.ndarray, path: Path) -> None:
    middle = scan.shape[1] * 2 // 5
    grey = np.clip(find_grey_scale(scan)(scan[:, middle]) / 1.25, 0, 1)[..., None]
    hues = np.arange(labels.max() + 1) * 137.5 % 360
    colours = np.array([ImageColor.getrgb(f"hsv({hue:.0f},{45 + n % 3 * 17}%,100%)") for n, hue in enumerate(hues)])
    plain = _BACKGROUND + grey * (255 - _BACKGROUND)
    ids = labels[:, middle]
    tinted = np.where(ids[..., None] > 0, colours[ids] * (0.55 + 0.45 * grey), plain)
    panels = [
        Image.fromarray(panel.astype(np.uint8)).resize(tuple(_ZOOM * side for side in ids.shape[::-1]), resample)
        for panel, resample in (
            (plain, Image.Resampling.BICUBIC),
            (tinted, Image.Resampling.BICUBIC),
            (_from_the_side(labels, colours), Image.Resampling.BICUBIC),
        )
    ]
    width, height = panels[0].size
    sheet = Image.new("RGB", (3 * width + 2 * _GAP, height), tuple(_BACKGROUND.tolist()))
    for number, panel in enumerate(panels):
        sheet.paste(panel, (number * (width + _GAP), 0))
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
