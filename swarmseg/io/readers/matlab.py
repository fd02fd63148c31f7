"""MATLAB files. A(row, column, slice) is read as z = slice, y = row, x = column."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.io import matlab

from swarmseg.io.contiguous import DEFLATE_RATIO, check_room
from swarmseg.io.limits import check_decoded
from swarmseg.io.options import Options, choose_array
from swarmseg.io.stored import Stored, column_major

_CLASSES = {"double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def read(path: Path, options: Options) -> Stored:
    is_hdf5 = matlab.matfile_version(str(path))[0] == 2
    stored, kind = _read_v73(path, options) if is_hdf5 else _read_v5(path, options)
    # Whole doubles and logicals are stored as bytes.
    dtype = stored.dtype if stored.dtype.kind == "c" else np.dtype(_CLASSES[kind])
    return replace(stored, dtype=dtype, read=lambda region: stored.read(region).astype(dtype, copy=False))


def _axes(count: int) -> str:
    return "yx".ljust(count, "?")


def _read_v5(path: Path, options: Options) -> tuple[Stored, str]:
    found = {name: (shape, kind) for name, shape, kind in matlab.whosmat(str(path)) if kind in _CLASSES}
    name = choose_array(path, {name: shape for name, (shape, _) in found.items()}, options)
    shape, kind = found[name]
    check_room(path, shape, math.prod(shape) / DEFLATE_RATIO)
    check_decoded(path.name, shape, np.dtype(_CLASSES[kind]).itemsize)
    voxels = matlab.loadmat(str(path), variable_names=[name])[name]
    return Stored(shape, voxels.dtype, _axes(len(shape)), voxels.__getitem__, column_major=True), kind


def _read_v73(path: Path, options: Options) -> tuple[Stored, str]:
    from swarmseg.io.readers import hdf5

    found = {
        name: (dataset, kind)
        for name, dataset in hdf5.datasets(path).items()
        if (kind := np.bytes_(dataset.attrs.get("MATLAB_class", "")).decode()) in _CLASSES
    }
    dataset, kind = found[
        choose_array(path, {name: d.shape[::-1] for name, (d, _) in found.items()}, options)
    ]
    return column_major(hdf5.voxels(path, dataset, _axes(dataset.ndim)[::-1], options)), kind
