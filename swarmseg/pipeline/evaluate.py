"""`swarmseg.evaluate`."""

import os
from pathlib import Path

import numpy as np

from swarmseg.errors import InputError
from swarmseg.evaluation.overlap import count_overlap, require_same_shape
from swarmseg.evaluation.scores import Scores, score
from swarmseg.pipeline.destination import SUMMARY, read_summary
from swarmseg.pipeline.prepare import regrid
from swarmseg.pipeline.sources import Source, open_volume
from swarmseg.pipeline.workspace import Workspace
from swarmseg.volume import Volume

_SAMPLED_ROWS = np.s_[::3, ::3]


def evaluate(truth: Source, predicted: Source) -> Scores:
    """Score a label volume against the true one. Each is a path, a folder of results, a volume or an array."""
    true, found = _open_labels(truth), _open_labels(predicted)
    require_same_shape(found, true)
    if true.chunk and found.chunk and true.chunk != found.chunk:
        # No one order of reading suits both files.
        found = regrid(found, found.shape, Workspace())
    return score(count_overlap(_checked(true), _checked(found)))


def _open_labels(source: Source) -> Volume:
    if isinstance(source, str | os.PathLike) and (summary := read_summary(Path(source, SUMMARY))):
        source = Path(source, next((name for name in summary["files"] if name.startswith("labels")), "labels.tif"))
    try:
        return open_volume(source)
    except InputError as error:
        if " --" not in str(error):
            raise
        raise InputError(f"{error} Do that with `swarmseg convert`, and evaluate what it writes.") from error


def _checked(labels: Volume) -> Volume:
    """The same volume, refused as it is read if its values are scattered as grey values are."""

    def check(voxels: np.ndarray) -> np.ndarray:
        rows = voxels[_SAMPLED_ROWS]
        inside = (rows[..., 1:] > 0) & (rows[..., :-1] > 0)
        changes = rows[..., 1:][inside & (rows[..., 1:] != rows[..., :-1])]
        if len(changes) > max(inside.sum() / 2, 1000) and len(changes) > 2 * len(np.unique(changes)):
            raise InputError(
                f"{labels.name} changes its value from voxel to voxel, so it is a scan or a probability map; "
                "expected labels, with one id for each object."
            )
        return voxels

    return labels.map(check, labels.dtype)
