"""The size, place and main axis of each labelled object, in two streaming passes."""

from typing import NamedTuple

import numpy as np

from swarmseg.boxes import Shape, Spacing
from swarmseg.compiled import compiled
from swarmseg.volume import Volume


class Shapes(NamedTuple):
    """Row n describes the id n + 1. An id that does not occur has 0 voxels."""

    voxels: np.ndarray
    centroid: np.ndarray
    """In voxels."""
    axis: np.ndarray
    """The principal axis in space, as a unit vector of either sign."""
    length: np.ndarray
    """The extent along that axis, in the unit of the voxel size."""
    at_edge: np.ndarray


def measure_shapes(labels: Volume, count: int, voxel: Spacing = (1.0, 1.0, 1.0)) -> Shapes:
    """Measure the ids from 1 to `count`; there are no higher ones."""
    moments, at_edge = np.zeros((count, 4, 4), np.int64), np.zeros(count, bool)
    for box in labels.pieces():
        _add_moments(moments, at_edge, _runs(np.ascontiguousarray(labels.read(box)), box.start), labels.shape)
    voxels = moments[:, 3, 3]
    mean = moments / np.maximum(voxels, 1)[:, None, None]
    centroid = mean[:, :3, 3]
    covariance = (mean[:, :3, :3] - centroid[:, :, None] * centroid[:, None, :]) * np.outer(voxel, voxel)
    axis = np.linalg.eigh(covariance)[1][:, :, -1]

    ends = np.tile([np.inf, -np.inf], (count, 1))
    for box in labels.pieces():
        _add_ends(ends, _runs(np.ascontiguousarray(labels.read(box)), box.start), axis * voxel)
    length = np.where(voxels > 0, ends[:, 1] - ends[:, 0] + np.linalg.norm(axis * voxel, axis=1), 0)
    return Shapes(voxels, centroid, axis, length, at_edge)


@compiled
def _runs(labels: np.ndarray, corner: Shape) -> np.ndarray:
    """Stretches of one id along x: the id's row, z, y, and the first and last x."""
    flat, width = labels.reshape(-1), labels.shape[2]
    most = flat.size // width
    for i in range(1, flat.size):
        most += flat[i] != flat[i - 1]
    runs, count = np.empty((most, 5), np.int64), 0
    for z, y in np.ndindex(labels.shape[:2]):
        row, first = labels[z, y], 0
        for x in range(1, width + 1):
            if x == width or row[x] != row[first]:
                if row[first]:
                    place = corner[0] + z, corner[1] + y, corner[2] + first, corner[2] + x - 1
                    runs[count] = (np.int64(row[first]) - 1, *place)
                    count += 1
                first = x
    return runs[:count]


@compiled
def _add_moments(moments: np.ndarray, at_edge: np.ndarray, runs: np.ndarray, shape: Shape) -> None:
    """Sum the outer products of (z, y, x, 1)."""
    for row, z, y, first, last in runs:
        count = last - first + 1
        xs = (first + last) * count // 2
        squares = (last * (last + 1) * (2 * last + 1) - (first - 1) * first * (2 * first - 1)) // 6
        for a, left in ((0, z), (1, y), (3, 1)):
            for b, right in ((0, z), (1, y), (3, 1)):
                moments[row, a, b] += left * right * count
            moments[row, a, 2] += left * xs
            moments[row, 2, a] += left * xs
        moments[row, 2, 2] += squares
        at_edge[row] |= min(z, y, first, shape[0] - 1 - z, shape[1] - 1 - y, shape[2] - 1 - last) == 0


@compiled
def _add_ends(ends: np.ndarray, runs: np.ndarray, steps: np.ndarray) -> None:
    for row, z, y, first, last in runs:
        for x in (first, last):
            along = z * steps[row, 0] + y * steps[row, 1] + x * steps[row, 2]
            ends[row, 0], ends[row, 1] = min(ends[row, 0], along), max(ends[row, 1], along)
