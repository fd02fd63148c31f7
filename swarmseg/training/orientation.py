"""Catching labels that were saved with other axes than their scan, though the shape still fits."""

import itertools

import numpy as np

from swarmseg.boxes import as_shape
from swarmseg.errors import InputError
from swarmseg.preprocessing.grey import find_grey_scale
from swarmseg.preprocessing.resample import resample
from swarmseg.volume import Volume, from_array

_SIDE = 64
_CLEARLY_BETTER, _REAL_FIT = 1.25, 0.3


def require_same_orientation(scan: Volume, labelled: np.ndarray, name: str) -> None:
    """Refuse labels that follow the grey values clearly better when flipped or transposed."""
    shape = as_shape(min(side, _SIDE) for side in scan.shape)
    grey = resample(scan, shape)
    grey, mask = find_grey_scale(from_array(grey))(grey).clip(0, 1), resample(from_array(labelled), shape)
    grey, mask = ((values - values.mean()) / (values.std() + 1e-9) for values in (grey, mask))
    fits = {
        (order, flips): float((np.flip(mask.transpose(order), flips) * grey).mean())
        for order in itertools.permutations(range(3))
        if labelled.transpose(order).shape == scan.shape
        for count in range(4)
        for flips in itertools.combinations(range(3), count)
    }
    order, flips = best = max(fits, key=fits.__getitem__)
    if fits[best] > max(_REAL_FIT, _CLEARLY_BETTER * abs(fits[(0, 1, 2), ()])):
        changes = [f"their axes in the order {', '.join('zyx'[axis] for axis in order)}"] * (order != (0, 1, 2))
        changes += [f"{'zyx'[axis]} reversed" for axis in flips]
        raise InputError(
            f"The labels in {name} fit {scan.name} only with {' and '.join(changes)}; save them with the scan's axes."
        )
