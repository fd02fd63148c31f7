"""Bees as voxels: their densities and their exact labels."""

import numpy as np

from swarmseg.boxes import Shape
from swarmseg.compiled import compiled
from swarmseg.simulation.anatomy import Blobs, Colony
from swarmseg.simulation.packing import Poses

_CUTICLE_MM = 0.5
_DEPTH_STEPS = 10


def paint_bees(colony: Colony, poses: Poses, shape: Shape, voxel_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Density and labels. A voxel belongs to the bee that its centre lies deepest in."""
    density, labels = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    body, organs = (in_voxels(blobs.placed(*poses), voxel_mm) for blobs in (colony.body, colony.organs))
    paint_blobs(density, labels, body, colony.boxiness, colony.cuticle, _CUTICLE_MM / voxel_mm)
    _paint_organs(density, labels, organs)
    points = (poses.places[:, None] + colony.limbs @ poses.frames) / voxel_mm - 0.5
    _paint_limbs(density, labels, points, colony.limb_masses / voxel_mm**3)
    return density, labels


def in_voxels(blobs: Blobs, voxel_mm: float) -> Blobs:
    scaled = blobs._replace(centres=blobs.centres / voxel_mm - 0.5, radii=blobs.radii / voxel_mm)
    return Blobs(*(np.ascontiguousarray(column, float) for column in scaled))


@compiled
def _bounds(blobs: Blobs, bee: int, blob: int, shape: Shape, slack: float) -> tuple[Shape, Shape]:
    """The corner and the shape of the part of the volume that a blob can reach."""
    low, sides = np.empty(3, np.int64), np.empty(3, np.int64)
    for axis in range(3):
        squared = 0.0
        for k in range(3):
            squared += (blobs.frames[bee, blob, k, axis] * blobs.radii[bee, blob, k]) ** 2
        middle, reach = blobs.centres[bee, blob, axis], np.sqrt(squared) * slack + 0.5
        low[axis] = max(np.ceil(middle - reach), 0)
        sides[axis] = max(min(np.floor(middle + reach) + 1, shape[axis]) - low[axis], 0)
    return (low[0], low[1], low[2]), (sides[0], sides[1], sides[2])


@compiled
def _depth(blobs: Blobs, bee: int, blob: int, at: Shape, boxiness: float) -> float:
    """About how far a point lies inside a blob's surface; negative outside."""
    dz = at[0] - blobs.centres[bee, blob, 0]
    dy = at[1] - blobs.centres[bee, blob, 1]
    dx = at[2] - blobs.centres[bee, blob, 2]
    squares = fourths = slope = 0.0
    girth = 1.0
    for k in range(3):
        radius = blobs.radii[bee, blob, k] * girth
        along = blobs.frames[bee, blob, k, 0] * dz + blobs.frames[bee, blob, k, 1] * dy
        along = (along + blobs.frames[bee, blob, k, 2] * dx) / radius
        if k == 0:
            girth, fourths = 1 + blobs.tapers[bee, blob] * min(max(along, -1), 1), along**2
        squares += along**2
        slope += (along / radius) ** 2
    fourths = fourths**2 + (squares - fourths) ** 2
    size = np.sqrt((1 - boxiness) * squares + boxiness * np.sqrt(fourths))
    return (1 - size) * np.sqrt((squares + 1e-9) / (slope + 1e-9))


@compiled
def paint_blobs(
    density: np.ndarray, labels: np.ndarray, blobs: Blobs, boxiness: float, skin: float, skin_voxels: float
) -> None:
    """Paint solids with soft edges; `skin` multiplies the density of their outer layer."""
    deepest = np.zeros(density.shape, np.uint8)
    for bee, blob in np.ndindex(blobs.tapers.shape):
        low, sides = _bounds(blobs, bee, blob, density.shape, 1.08 + 0.2 * boxiness)
        for k, j, i in np.ndindex(sides):
            at = low[0] + k, low[1] + j, low[2] + i
            depth = _depth(blobs, bee, blob, at, boxiness)
            rank = min(int((depth + 0.6) * _DEPTH_STEPS), 255)
            if rank > deepest[at]:
                outer = min(max(skin_voxels + 0.5 - depth, 0), 1)
                cover = min(depth + 0.5, 1) * (1 + (skin - 1) * outer) / (1 + (skin - 1) / 2)
                deepest[at], density[at] = rank, cover * blobs.densities[bee, blob]
                labels[at] = bee + 1 if depth >= 0 else 0


@compiled
def _paint_organs(density: np.ndarray, labels: np.ndarray, organs: Blobs) -> None:
    for bee, organ in np.ndindex(organs.tapers.shape):
        if organs.radii[bee, organ, 0] == 0:
            continue
        low, sides = _bounds(organs, bee, organ, density.shape, 1.0)
        for k, j, i in np.ndindex(sides):
            at = low[0] + k, low[1] + j, low[2] + i
            if labels[at] == bee + 1:
                cover = min(max(_depth(organs, bee, organ, at, 0.0) + 0.5, 0), 1)
                density[at] += cover * (organs.densities[bee, organ] - density[at])


@compiled
def _paint_limbs(density: np.ndarray, labels: np.ndarray, points: np.ndarray, masses: np.ndarray) -> None:
    depth, height, width = density.shape
    for bee, n in np.ndindex(points.shape[:2]):
        z, y, x = points[bee, n]
        if not (0 <= z < depth - 1 and 0 <= y < height - 1 and 0 <= x < width - 1):
            continue
        for k, j, i in np.ndindex(2, 2, 2):
            at = int(z) + k, int(y) + j, int(x) + i
            if not labels[at] and density[at] < 0.7:
                weight = (1 - abs(z - at[0])) * (1 - abs(y - at[1])) * (1 - abs(x - at[2]))
                density[at] = min(density[at] + weight * masses[n], 0.7)
