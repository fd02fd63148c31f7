"""A bee whose votes fell into two heaps is one bee."""

import numpy as np

from swarmseg.instances.members import AT_FACE, MISS, VOTERS
from swarmseg.instances.votes import STEP_UNITS

_NEAR_VOXELS, _NEAR_AT_FACE_VOXELS = 8, 5
_LARGEST_WHOLE = 1.1
_PRIOR_BEES = 5
_SIZE_RANGE = 2.2


def typical_voxels(sums: np.ndarray, object_voxels: float) -> float:
    """The size of this scan's bees, which are more like each other than like those of other scans."""
    sizes = np.append(sums[sums[:, AT_FACE] == 0, VOTERS], [object_voxels] * _PRIOR_BEES)
    median = np.quantile(sizes, 0.5, weights=sizes, method="inverted_cdf")
    return float(np.clip(median, object_voxels / _SIZE_RANGE, object_voxels * _SIZE_RANGE))


def merge_parts(peaks: np.ndarray, sums: np.ndarray, typical: float) -> tuple[np.ndarray, np.ndarray]:
    """Unite neighbouring peaks that together make only one bee, the closest first.

    Returns each peak's bee, in the order of their first peaks, and the sums of the bees.
    """
    from scipy.spatial import KDTree

    pairs = KDTree(peaks).query_pairs(_NEAR_VOXELS * STEP_UNITS, output_type="ndarray")
    pairs = pairs[sums[pairs, VOTERS].sum(axis=1) < _LARGEST_WHOLE * typical]
    apart = np.linalg.norm(peaks[pairs[:, 0]] - peaks[pairs[:, 1]], axis=1)
    # Two bees that the volume's edge cuts are both small without being parts of one.
    likely = (apart < _NEAR_AT_FACE_VOXELS * STEP_UNITS) | (sums[pairs, AT_FACE] == 0).any(axis=1)
    pairs, apart = pairs[likely], apart[likely]

    leader, sums = np.arange(len(peaks)), sums.copy()
    for n in np.lexsort((*pairs.T, apart)):
        first, second = sorted(_root(leader, peak) for peak in pairs[n])
        if first != second and sums[[first, second], VOTERS].sum() < _LARGEST_WHOLE * typical:
            smaller = sums[[first, second], VOTERS].min()
            leader[second] = first
            sums[first] += sums[second]
            sums[first, MISS] += int(apart[n] * smaller)
    while (leader != leader[leader]).any():
        leader = leader[leader]
    leaders, bees = np.unique(leader, return_inverse=True)
    return bees, sums[leaders]


def _root(leader: np.ndarray, peak: int) -> int:
    while leader[peak] != peak:
        peak = leader[peak]
    return peak
