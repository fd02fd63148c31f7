"""The scores of one or more label volumes against their truth."""

from dataclasses import dataclass

import numpy as np

from swarmseg.evaluation.overlap import Overlap

IOU_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)
"""From 0.5 up, an object can match only one other, so no assignment has to be solved."""
_PART = 0.25


@dataclass(frozen=True)
class Scores:
    """docs/evaluation.md defines each."""

    true: int
    found: int
    matched: int
    f1: float
    precision: float
    recall: float
    f1_at_iou: dict[str, float]
    panoptic_quality: float
    dice: float
    count_error: float | None
    splits: int
    merges: int


def score(*overlaps: Overlap) -> Scores:
    """Several volumes are pooled, as if they were one."""
    iou = np.concatenate([overlap.iou() for overlap in overlaps])
    true, found, splits, merges, shared, total = np.sum([_counts(o) for o in overlaps], axis=0).tolist()
    matched = int((iou > 0.5).sum())
    f1 = {f"{limit}": _ratio(2 * (iou > limit).sum(), true + found) for limit in IOU_THRESHOLDS}
    return Scores(
        true=true,
        found=found,
        matched=matched,
        f1=f1["0.5"],
        precision=_ratio(matched, found),
        recall=_ratio(matched, true),
        f1_at_iou=f1,
        panoptic_quality=_ratio(2 * iou[iou > 0.5].sum(), true + found),
        dice=_ratio(2 * shared, total),
        count_error=(found - true) / true if true else None,
        splits=splits,
        merges=merges,
    )


def _counts(overlap: Overlap) -> np.ndarray:
    true, found, voxels = overlap
    both = (true > 0) & (found > 0)
    part = both & (voxels >= _PART * overlap.sizes(true))
    counts = (
        np.count_nonzero(np.unique(true)),
        np.count_nonzero(np.unique(found)),
        _repeated(true[part]),
        _repeated(found[both & (voxels > overlap.sizes(true) / 2)]),
        voxels[both].sum(),
        voxels[true > 0].sum() + voxels[found > 0].sum(),
    )
    return np.array(counts)


def _repeated(ids: np.ndarray) -> int:
    return int((np.unique(ids, return_counts=True)[1] > 1).sum())


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 1.0
