"""What stands in the scanner: a hanging swarm, a dense block, or any small piece of either for training."""

from typing import NamedTuple

import numpy as np
import scipy.optimize

from swarmseg.boxes import Shape, as_shape
from swarmseg.simulation import hardware
from swarmseg.simulation.anatomy import Colony, draw_colony
from swarmseg.simulation.dice import Dice
from swarmseg.simulation.packing import GRID_MM, grid_points

_BEE_MM3 = 115


class Scene(NamedTuple):
    shape: Shape
    colony: Colony
    region: np.ndarray
    """Where bees may be, on the grid of `packing`."""
    fixed: np.ndarray
    """The density of all that is no bee."""
    axis_mm: tuple[float, float]
    """The y and x of the rotation axis."""
    radius_mm: float
    """How far the outer bees are from the axis."""
    field_mm: float = np.inf
    """The radius of the field of view."""


def hanging_swarm(bees: int, voxel_mm: float, dice: Dice) -> Scene:
    """A dome under a board at slice 0, around the queen's cage on its wire."""
    colony, top = draw_colony(bees, dice), 14.0
    room = colony.volumes.sum() / dice((0.27, 0.33), (0.18, 0.42)) + 6000
    slender, power = dice((1.1, 1.5), (0.8, 2)), dice((1.6, 2.4), (1.1, 3))
    radius = np.cbrt(room / (np.pi * slender * power / (power + 2))) + 1
    field = radius + 9
    size = np.array([top + max(slender * radius, 36) + 6, 2 * field, 2 * field])
    z, y, x = points = grid_points(size)
    region = (z > top) & ((z - top) / (slender * radius) + (np.hypot(y - field, x - field) / radius) ** power < 1)

    upright, middle = np.eye(3), np.array([0, field, field])
    thickness, drop = dice((2.5, 3.5), (1.5, 5)), min(0.3 * slender * radius, 30) + 6
    solids = [
        hardware.board(middle + [top - thickness, 0, 0], upright, [thickness, radius + 2, radius + 2], dice),
        hardware.rod(middle + [top + drop / 2 - 6, 0, 0], upright, max(drop / 2 - 4, 1), 0.4, dice((3, 5))),
        hardware.cage(middle + [top + drop, 0, 0], upright, dice),
    ]
    for angle in dice((0, 6)) + np.arange(3) * 2 * np.pi / 3:
        tip = middle + [top - 1, 0.8 * radius * np.sin(angle), 0.8 * radius * np.cos(angle)]
        solids += hardware.screw(tip, upright, dice)
    shape = as_shape(np.ceil(size / voxel_mm))
    fixed = hardware.paint_solids(solids, shape, voxel_mm, dice)
    return Scene(shape, colony, _clear_of(solids, region, points), fixed, (field, field), radius, field - voxel_mm)


def dense_block(bees: int, voxel_mm: float, dice: Dice) -> Scene:
    """A cube cut from the inside of a swarm. About `bees` bees reach into it."""
    room = bees * _BEE_MM3 / dice((0.33, 0.38), (0.22, 0.48))
    side = max(scipy.optimize.brentq(lambda s: s**3 + 19 * s**2 + 80 * s - room, 0, 1e4), 12)
    shape, size = as_shape([np.ceil(side / voxel_mm)] * 3), np.full(3, side)
    region = np.ones([at.size for at in grid_points(size)], bool)
    colony = draw_colony(int(bees * (side + 15) ** 3 / max(room, 1)), dice)
    return Scene(shape, colony, region, np.zeros(shape, np.float32), (side / 2, side / 2), side / 2)


def training_piece(side: int, voxel_mm: float, dice: Dice) -> Scene:
    """A cube from anywhere in a scan: the swarm's inside or surface, hardware, the rim, clutter or air."""
    rng, shape, size = dice.rng, (side, side, side), np.full(3, side * voxel_mm)
    z, y, x = points = grid_points(size)
    kind = rng.choice(["inside", "surface", "clutter", "empty"], p=[0.45, 0.41, 0.07, 0.07])
    region = np.full((z.size, y.size, x.size), kind in ("inside", "surface"))
    if kind == "surface":
        radius = dice((18, 70))
        centre = size / 2 + dice.turns(1)[0, 0] * (radius - dice((-2, 16)))
        region &= np.sqrt((z - centre[0]) ** 2 + (y - centre[1]) ** 2 + (x - centre[2]) ** 2) < radius

    solids = hardware.random_solids(size, dice) if rng.random() < (0.85 if kind == "empty" else 0.35) else []
    fixed = hardware.paint_solids(solids, shape, voxel_mm, dice)
    if kind == "clutter":
        fixed = np.maximum(fixed, hardware.paint_clutter(shape, voxel_mm, dice))
    region = _clear_of(solids, region, points)

    distance, angle = dice((0, 110)), dice((0, 2 * np.pi))
    axis = size[1] / 2 + distance * np.sin(angle), size[2] / 2 + distance * np.cos(angle)
    field = max(distance + dice((-5, 20)), 30) if rng.random() < (0.15 if region.any() else 0.5) else np.inf
    region &= np.hypot(y - axis[0], x - axis[1]) < field - dice((-4, 8))

    packing = dice((0.18, 0.43)) if rng.random() < 0.88 else dice((0.02, 0.2))
    room = region[1:-1, 1:-1, 1:-1].sum() * GRID_MM**3 * packing
    # The same build, drawn twice: first to learn how large its bees are.
    seed = rng.integers(2**63)
    typical = draw_colony(16, Dice(np.random.default_rng(seed), True)).volumes.mean()
    colony = draw_colony(int(room / typical), Dice(np.random.default_rng(seed), True))
    return Scene(shape, colony, region, fixed, axis, distance + size[1] / 3, field)


def _clear_of(solids: list[hardware.Solid], region: np.ndarray, points: tuple[np.ndarray, ...]) -> np.ndarray:
    for solid in solids:
        region = region & (solid.depth(points) < -0.4)
    return region
