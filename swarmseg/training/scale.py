"""The working grid, taken from the size of the labelled objects."""

import numpy as np

from swarmseg.boxes import Spacing, as_spacing
from swarmseg.errors import InputError
from swarmseg.measurement.shapes import measure_shapes
from swarmseg.model.card import Scale
from swarmseg.preprocessing.resample import TOLERANCE
from swarmseg.training.labelled import Labelled
from swarmseg.volume import from_array

OBJECT_VOXELS = 600
"""The size of object that the network's receptive field and the peak finder suit."""
_LONGEST_VOXELS = 28
_NEAR_ENOUGH = 1.15
_BEE_MM, _ALIKE_LENGTHS = (8, 22), 1.6


def voxel_of(item: Labelled) -> Spacing:
    return item.scan.voxel_mm or (1.0, 1.0, 1.0)


def choose_scale(items: list[Labelled], keep_grid: bool) -> Scale:
    """Cubic voxels that give a typical object OBJECT_VOXELS; the scans' own, if those are near enough."""
    uncalibrated = [item.scan.name for item in items if item.scan.voxel_mm is None]
    if 0 < len(uncalibrated) < len(items):
        raise InputError(
            f"{uncalibrated[0]} has no voxel size but other scans do. Give it one with `swarmseg convert "
            "--voxel-size`, or give --voxel-size for all."
        )
    shapes = [measure_shapes(from_array(i.labels), len(i.heads), voxel_of(i)) for i in items]
    volumes = np.concatenate([s.voxels * np.prod(voxel_of(i)) for s, i in zip(shapes, items, strict=True)])
    lengths = np.concatenate([s.length for s in shapes])
    # Specks of stray paint and objects cut by the edge say nothing about size.
    typical = volumes >= 0.1 * np.quantile(volumes, 0.5, weights=volumes, method="inverted_cdf")
    whole = typical & ~np.concatenate([s.at_edge for s in shapes])
    chosen = whole if whole.sum() >= 3 else typical
    volume, (short, length, long) = np.median(volumes[chosen]), np.quantile(lengths[chosen], [0.1, 0.5, 0.9])

    own = np.quantile([voxel_of(item) for item in items], 0.5, axis=0, method="lower")
    side = max(np.cbrt(volume / OBJECT_VOXELS), length / _LONGEST_VOXELS)
    near = own.max() <= TOLERANCE * own.min() and abs(np.log(own.mean() / side)) <= np.log(_NEAR_ENOUGH)
    voxel = own if keep_grid or near else np.full(3, side)
    # Other objects may be alike in these scans, yet truly larger in the next.
    bees = uncalibrated or _BEE_MM[0] <= length <= _BEE_MM[1]
    alike = bees and not keep_grid and long <= _ALIKE_LENGTHS * short
    return Scale(
        voxel_mm=as_spacing(voxel),
        scan_voxel_mm=as_spacing(own),
        calibrated=not uncalibrated,
        object_voxels=volume / np.prod(voxel),
        object_length_voxels=length / voxel.mean() if alike else None,
    )
