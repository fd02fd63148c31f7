"""From the working grid back to the scan's, box by box as the result is read."""

import numpy as np

from swarmseg.boxes import Box, Shape, as_shape
from swarmseg.compiled import compiled
from swarmseg.preprocessing.resample import source_positions
from swarmseg.volume import Volume


def restore_probability(probability: Volume, shape: Shape) -> Volume:
    """The probability at the scan's shape, interpolated linearly."""
    if probability.shape == shape:
        return probability

    def read(box: Box) -> np.ndarray:
        source, positions = _locate(box, shape, probability.shape)
        return _interpolate(np.array(probability.read(source)), *positions)

    return Volume(shape, probability.dtype, read)


def restore_labels(labels: Volume, probability: Volume, shape: Shape) -> Volume:
    """Labels at the scan's shape. Their outline follows the probability, so that it is smooth."""
    if labels.shape == shape:
        return labels
    restored = restore_probability(probability, shape)

    def read(box: Box) -> np.ndarray:
        source, positions = _locate(box, shape, labels.shape)
        ids = np.array(labels.read(source))
        return _choose(ids, restored.read(box), *positions) if ids.any() else np.zeros(box.shape, ids.dtype)

    return Volume(shape, labels.dtype, read)


def _locate(box: Box, shape: Shape, working: Shape) -> tuple[Box, list[np.ndarray]]:
    """The working voxels around a box of the scan, and where the box's voxels lie among them."""
    positions = [source_positions(a, b)[span] for a, b, span in zip(working, shape, box.slices, strict=True)]
    source = Box(as_shape(at[0] for at in positions), as_shape(at[-1] + 2 for at in positions))
    # On a binary grid, so that subtracting the corner is exact and no result depends on the box.
    local = [np.floor(at * 256) / 256 - first for at, first in zip(positions, source.start, strict=True)]
    return source & Box.of(working), [at.astype(np.float32) for at in local]


@compiled
def _interpolate(source: np.ndarray, zs: np.ndarray, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    depth, height, width = source.shape
    result = np.empty((len(zs), len(ys), len(xs)), np.uint8)
    rows = np.empty((height, len(xs)), np.float32)
    line = np.zeros(width + 1, np.float32)
    for k, z in enumerate(zs):
        near, far, dz = source[int(z)], source[min(int(z) + 1, depth - 1)], np.float32(z - int(z))
        for j in range(height):
            for i in range(width):
                line[i] = near[j, i] + dz * (np.float32(far[j, i]) - np.float32(near[j, i]))
            for i, x in enumerate(xs):
                rows[j, i] = line[int(x)] + (x - int(x)) * (line[int(x) + 1] - line[int(x)])
        for j, y in enumerate(ys):
            above, below, dy = rows[int(y)], rows[min(int(y) + 1, height - 1)], np.float32(y - int(y))
            row = result[k, j]
            for i in range(len(xs)):
                row[i] = np.int32(above[i] + dy * (below[i] - above[i]) + np.float32(0.5))
    return result


@compiled
def _choose(source: np.ndarray, probability: np.ndarray, zs: np.ndarray, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    """Where a voxel is bee, the id of the nearest labelled one of the eight working voxels around it."""
    depth, height, width = source.shape
    result = np.zeros(probability.shape, source.dtype)
    for k, z in enumerate(zs):
        for j, y in enumerate(ys):
            row, nearest = probability[k, j], source[int(z + 0.5), int(y + 0.5)]
            for i, x in enumerate(xs):
                if row[i] < 128:
                    continue
                chosen, least = nearest[int(x + 0.5)], np.inf
                if chosen == 0:
                    for c in range(int(z), min(int(z) + 2, depth)):
                        for b in range(int(y), min(int(y) + 2, height)):
                            for a in range(int(x), min(int(x) + 2, width)):
                                distance = (c - z) ** 2 + (b - y) ** 2 + (a - x) ** 2
                                if source[c, b, a] and distance < least:
                                    chosen, least = source[c, b, a], distance
                result[k, j, i] = chosen
    return result
