"""Between a placement and the matrices and JSON in which files state one."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from swarmseg.boxes import as_spacing
from swarmseg.volume import Placement, Volume

RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
"""Also the way back."""
UNPLACED = Placement((0.0, 0.0, 0.0), ((0.0, 0.0, 1.0), (0.0, 1.0, 0.0), (1.0, 0.0, 0.0)))


def placement_from(origin_mm: ArrayLike, steps_xyz: ArrayLike) -> Placement | None:
    """From a row for the step along each of x, y and z, of any length; None if they do not span a space."""
    origin, steps = np.asarray(origin_mm, float), np.asarray(steps_xyz, float)
    with np.errstate(all="ignore"):
        units = steps / np.linalg.norm(steps, axis=1, keepdims=True)
    if not (np.isfinite(origin).all() and np.isfinite(units).all() and abs(np.linalg.det(units)) > 1e-6):
        return None
    x, y, z = map(as_spacing, units + 0.0)
    return Placement(as_spacing(origin + 0.0), (z, y, x))


def origin_and_steps(volume: Volume) -> tuple[np.ndarray, np.ndarray]:
    """The first voxel's centre, and a row for the step along each of x, y and z."""
    placement = volume.placement or UNPLACED
    steps = np.array(placement.directions) * np.array(volume.voxel_mm or (1, 1, 1))[:, None]
    return np.array(placement.origin_mm), steps[::-1]


def placement_to_json(placement: Placement) -> dict[str, Any]:
    return {"space": "left-posterior-superior", **asdict(placement)}


def placement_from_json(stated: dict[str, Any]) -> Placement | None:
    return placement_from(stated["origin_mm"], stated["directions"][::-1])
