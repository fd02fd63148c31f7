"""Stored values times a slope plus an intercept, as DICOM and NIfTI have them."""

from collections.abc import Collection
from typing import Any

import numpy as np

Rescale = tuple[float, float]
"""A slope and an intercept."""
IDENTITY: Rescale = (1.0, 0.0)


def rescaled_type(
    stored: np.dtype[Any], rescales: Collection[Rescale], bounds: tuple[int, int] | None = None
) -> np.dtype[Any]:
    """The smallest type that holds the results, for stored values within `bounds`."""
    if set(rescales) == {IDENTITY}:
        return stored.newbyteorder("=")
    if stored.kind in "iu" and all(number.is_integer() for rescale in rescales for number in rescale):
        limits = bounds or (np.iinfo(stored).min, np.iinfo(stored).max)
        ends = [limit * slope + intercept for slope, intercept in rescales for limit in limits]
        for whole in ("int16", "uint16", "int32"):
            if np.iinfo(whole).min <= min(ends) and max(ends) <= np.iinfo(whole).max:
                return np.dtype(whole)
    return np.result_type(stored, np.float32)


def rescaled(voxels: np.ndarray, rescale: Rescale, dtype: np.dtype[Any]) -> np.ndarray:
    if rescale == IDENTITY:
        return voxels.astype(dtype, copy=False)
    values = np.multiply(voxels, rescale[0], dtype=float)
    values += rescale[1]
    return values.astype(dtype, copy=False)
