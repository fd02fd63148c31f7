"""The grey values of air and of bees, found once for a whole scan."""

import math
from dataclasses import dataclass

import numpy as np

from swarmseg.boxes import Box, Shape, as_shape
from swarmseg.compiled import compiled
from swarmseg.volume import Volume

DARKEST, BRIGHTEST = -1.0, 4.0
"""Scaled values are held between these, so that neither padding nor metal overwhelms the network."""

_CELL = 8
_FLAT = 0.02
_SAMPLED_VOXELS = 2**26
_SAMPLED_BOX = 32


@dataclass(frozen=True)
class GreyScale:
    air: float
    bee: float

    def __call__(self, grey: np.ndarray) -> np.ndarray:
        """Air at 0 and bees near 1, as float32. NaN counts as air."""
        return _scale(grey.astype(np.float32, order="C"), self.air, 1 / (self.bee - self.air))


@compiled
def _scale(grey: np.ndarray, air: float, gain: float) -> np.ndarray:
    flat = grey.reshape(-1)
    for i in range(flat.size):
        value = (flat[i] - air) * gain
        flat[i] = min(max(value, DARKEST), BRIGHTEST) if value == value else 0.0
    return grey


def find_grey_scale(scan: Volume) -> GreyScale:
    """The typical darkest and brightest values among the most textured cells of 8³ voxels.

    A percentile of all voxels would move with the amount of air, padding and hardware. Texture does not: a
    cell counts only if most of it varies along every axis, which is true among bees, but not in padding,
    along a board or a rim, or at the face of a piece of metal.
    """
    cells = _textured_cells(scan)
    if not len(cells):
        corner = _grey(scan, Box.of((64, 64, 64)) & scan.box)
        level = float(corner[np.isfinite(corner)].min(initial=np.inf))
        level = level if math.isfinite(level) else 0.0
        return GreyScale(level, level + max(abs(level), 1.0))
    return GreyScale(float(np.median(cells[:, 1])), float(np.median(cells[:, 2])))


def find_busy_spot(scan: Volume) -> np.ndarray:
    """The (z, y, x) of a textured cell in the midst of the others."""
    places = _textured_cells(scan)[:, 3:]
    if not len(places):
        return np.array(scan.shape) / 2
    return places[np.linalg.norm(places - np.median(places, axis=0), axis=1).argmin()]


def _textured_cells(scan: Volume) -> np.ndarray:
    cells = np.concatenate([_describe(_grey(scan, box), box.start) for box in _sample(scan)])
    cells = cells[np.isfinite(cells).all(axis=1) & (cells[:, 2] > cells[:, 1])]
    texture = cells[:, 0]
    if texture.any():  # A drawing without noise or blur may have none.
        # Padding that was resampled or dithered is nearly flat, and must not pass for the noise of air.
        rough = texture > _FLAT * np.sort(texture[texture > 0])[-max(len(texture) // 500, 6) :][0]
        texture, cells = texture[rough], cells[rough]
        above_noise = texture[texture > 2.5 * np.quantile(texture, 0.2)]
        typical = np.quantile(above_noise if len(above_noise) >= 6 else texture, 0.8)
        cells = cells[texture >= 0.6 * typical]
    return cells


def _sample(scan: Volume) -> list[Box]:
    if scan.size <= _SAMPLED_VOXELS:
        return list(scan.box.split((64, 512, 512)))
    step = _SAMPLED_BOX * (scan.size / _SAMPLED_VOXELS) ** (1 / 3)
    return [
        Box.of((_SAMPLED_BOX,) * 3).moved(box.start) & box for box in scan.box.split(as_shape([math.ceil(step)] * 3))
    ]


def _grey(scan: Volume, box: Box) -> np.ndarray:
    grey = np.ascontiguousarray(scan.read(box), np.float32)
    if min(scan.shape) >= _CELL:
        return np.require(grey, requirements="W")
    return np.pad(grey, [(0, max(_CELL - side, 0)) for side in grey.shape], "symmetric")


@compiled
def _describe(grey: np.ndarray, corner: Shape) -> np.ndarray:
    """For each cell, after averaging over 2³ voxels: its texture, a dark and a bright value, and its place."""
    depth, height, width = grey.shape[0] // _CELL, grey.shape[1] // _CELL, grey.shape[2] // _CELL
    cells = np.empty((depth, height, width, 6), np.float32)
    binned, steps = np.empty(64, np.float32), np.empty(48, np.float32)
    for z, y, x in np.ndindex(depth, height, width):
        binned[:] = 0
        for k in range(_CELL):
            for j in range(_CELL):
                row = grey[z * _CELL + k, y * _CELL + j]
                for i in range(4):
                    at = x * _CELL + 2 * i
                    binned[k // 2 * 16 + j // 2 * 4 + i] += (row[at] + row[at + 1]) * np.float32(0.125)
        texture = np.inf
        for stride in (1, 4, 16):
            count = 0
            for i in range(64):
                if (i & 3 * stride) != 3 * stride:
                    steps[count] = abs(binned[i + stride] - binned[i])
                    count += 1
            texture = min(texture, _ranked(steps, 26))
        whole = np.isfinite(binned.sum())
        cells[z, y, x, :3] = texture if whole else np.nan, _ranked(binned, 6), _ranked(binned, 59)
        for axis, at in enumerate((z, y, x)):
            cells[z, y, x, 3 + axis] = corner[axis] + (at + 0.5) * _CELL
    return cells.reshape(-1, 6)


@compiled
def _ranked(values: np.ndarray, rank: int) -> float:
    """`np.sort(values)[rank]`. For so few values, counting is several times faster than sorting."""
    best = -np.inf
    for value in values:
        below = np.int32(0)
        for i in range(values.size):
            below = np.int32(below + (values[i] < value))
        best = max(best, value if below <= rank else -np.inf)
    return best
