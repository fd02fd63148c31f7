"""Reading scans together with their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.ndimage

from swarmseg.errors import InputError, one_line
from swarmseg.evaluation.overlap import as_ids, require_same_shape
from swarmseg.io import stem
from swarmseg.pipeline.sources import Source, VoxelSize, open_volume, without_label_files
from swarmseg.training.orientation import require_same_orientation
from swarmseg.volume import Volume

HEAD_COLUMNS = ["head_z", "head_y", "head_x"]


@dataclass(frozen=True)
class Labelled:
    scan: Volume
    labels: np.ndarray
    """Ids from 1 without gaps."""
    heads: np.ndarray
    """Row n is the head direction of the id n + 1; NaN where it is not known."""


def read_labelled(
    scans: Sequence[Source],
    labels: Sequence[Source] | None,
    voxel_mm: VoxelSize | None,
    need_objects: bool,
    **read_options: Any,
) -> list[Labelled]:
    if not labels:
        scans = without_label_files(scans)
    elif len(labels) != len(scans):
        raise InputError(f"Got {len(scans)} scans but {len(labels)} --labels; give one for each, in order.")
    volumes = [open_volume(scan, voxel_mm, **read_options) for scan in scans]
    pairs = [
        (scan, open_volume(source, axes=read_options.get("axes")))
        for scan, source in zip(volumes, labels or map(_labels_beside, volumes), strict=True)
    ]
    for scan, drawn in pairs:
        require_same_shape(drawn, scan)
    result = [_read(scan, drawn, need_objects) for scan, drawn in pairs]
    if pairs and not any(len(item.heads) for item in result):
        raise InputError(f"{pairs[0][1].name} holds only zeros, so there is nothing to learn from.")
    return result


def _labels_beside(scan: Volume) -> Path:
    if scan.path is None:
        raise InputError("An array has no label file beside it; pass its labels with labels=[...].")
    name = f"{stem(scan.path)}.labels"
    found = sorted(path for path in scan.path.resolve().parent.iterdir() if stem(path) == name)
    if len(found) > 1:
        raise InputError(f"{' and '.join(p.name for p in found)} could both be the labels; pick one with --labels.")
    if not found:
        raise InputError(f"Found no {name}.tif beside {scan.name}; save the labels there, or give --labels.")
    return found[0]


def _read(scan: Volume, drawn: Volume, need_objects: bool) -> Labelled:
    voxels = as_ids(np.asarray(drawn), drawn.name)
    labelled = voxels > 0
    if labelled.mean() > 0.9:
        raise InputError(
            f"{labelled.mean():.0%} of {drawn.name} is labelled, but the background must be 0. "
            "Were the scan and its labels swapped?"
        )
    require_same_orientation(scan, labelled, drawn.name)
    ids, rows = np.unique(voxels[labelled], return_inverse=True)
    labels = np.zeros(voxels.shape, np.uint32)
    if len(ids) == 1:
        count = scipy.ndimage.label(labelled, output=labels)
        sizes = np.bincount(labels[labelled])
        if need_objects and sizes.max() > 0.2 * sizes.sum() and (count > 5 or sizes.max() > 0.02 * labels.size):
            raise InputError(
                f"{drawn.name} is a binary mask whose objects touch, so it cannot teach where one ends. Give "
                "each bee its own id, or train for a mask alone with --config mod24."
            )
        return Labelled(scan, labels, np.full((count, 3), np.nan))
    labels[labelled] = rows + 1
    return Labelled(scan, labels, _heads_beside(drawn, ids))


def _heads_beside(drawn: Volume, ids: np.ndarray) -> np.ndarray:
    path = drawn.path and drawn.path.with_name(f"{stem(drawn.path).removesuffix('.labels')}.heads.csv")
    if not path or not path.is_file():
        return np.full((len(ids), 3), np.nan)
    try:
        table = pd.read_csv(path).rename(columns=lambda name: name.strip().lower()).dropna(how="all")
        heads = table.astype({"id": int}).set_index("id")[HEAD_COLUMNS].reindex(ids).to_numpy(float)
    except (ValueError, KeyError) as error:
        raise InputError(
            f"{path.name} must be UTF-8 text with commas between the columns id, {', '.join(HEAD_COLUMNS)}, "
            f"decimal points, and one row an id ({one_line(error)})."
        ) from error
    length = np.linalg.norm(heads, axis=1, keepdims=True)
    return heads / np.where(length > 0, length, np.nan)
