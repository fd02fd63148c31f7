"""MATLAB files. A(row, column, slice) is read as z = slice, y = row, x = column."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from swarmseg.errors import InputError
from swarmseg.io import mat5
from swarmseg.io.contiguous import deflated, plain
from swarmseg.io.options import Options, choose_array
from swarmseg.io.stored import Stored, column_major

_V5_ORDERS = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}
_V73_MARKS = (b"\x00\x02IM", b"\x02\x00MI")
_CLASSES = {"complex": "complex128", "double": "float64", "single": "float32", "logical": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def read(path: Path, options: Options) -> Stored:
    with path.open("rb") as file:
        mark = file.read(mat5.HEADER_BYTES)[mat5.HEADER_BYTES - 4 :]
    if mark in _V5_ORDERS:
        stored, kind = _read_v5(path, _V5_ORDERS[mark], options)
    elif mark in _V73_MARKS:
        stored, kind = _read_v73(path, options)
    else:
        raise InputError(f"{path.name} is truncated, or no MAT-file of version 5 or later; save it again.")
    # Whole doubles and logicals are stored as bytes.
    dtype = np.dtype(_CLASSES[kind])
    return replace(stored, dtype=dtype, read=lambda region: stored.read(region).astype(dtype, copy=False))


def _axes(count: int) -> str:
    """Slowest first."""
    return "xy".rjust(count, "?")


def _read_v5(path: Path, order: str, options: Options) -> tuple[Stored, str]:
    found = mat5.variables(path, order)
    variable = found[choose_array(path, {name: each.shape for name, each in found.items()}, options)]
    array = (path, variable.shape[::-1], variable.dtype, _axes(len(variable.shape)))
    if variable.is_compressed:
        return column_major(deflated(*array, variable.start, variable.skip)), variable.kind
    return column_major(plain(*array, variable.start + variable.skip)), variable.kind


def _read_v73(path: Path, options: Options) -> tuple[Stored, str]:
    from swarmseg.io.readers import hdf5

    found = {
        name: (dataset, kind)
        for name, dataset in hdf5.datasets(path).items()
        if (kind := np.bytes_(dataset.attrs.get("MATLAB_class", "")).decode()) in _CLASSES
    }
    dataset, kind = found[choose_array(path, {name: d.shape[::-1] for name, (d, _) in found.items()}, options)]
    return column_major(hdf5.voxels(path, dataset, _axes(dataset.ndim), options)), kind
