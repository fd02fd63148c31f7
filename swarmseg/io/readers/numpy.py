"""NumPy's .npy and .npz. Pickled objects are never loaded."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from swarmseg.io.contiguous import plain, streamed
from swarmseg.io.damage import damaged
from swarmseg.io.options import Options, choose_array
from swarmseg.io.stored import Stored, column_major


class _Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    offset: int


def read(path: Path, options: Options) -> Stored:
    if path.suffix.lower() == ".npz":
        return _read_archive(path, options)
    with path.open("rb") as file:
        header = _header(file)
    stored = plain(path, _slowest_first(header), header.dtype, "?" * len(header.shape), header.offset)
    return column_major(stored) if header.fortran_order else stored


def _read_archive(path: Path, options: Options) -> Stored:
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                with archive.open(member) as file:
                    headers[member.filename.removesuffix(".npy")] = _header(file), member
    header, member = headers[choose_array(path, {name: h.shape for name, (h, _) in headers.items()}, options)]
    if member.file_size < header.offset + math.prod(header.shape) * header.dtype.itemsize:
        raise damaged(path.name, f"{member.filename} is smaller than its header claims")
    stored = streamed(
        path,
        _slowest_first(header),
        header.dtype,
        "?" * len(header.shape),
        lambda file: zipfile.ZipFile(file).open(member),  # noqa: SIM115 - `streamed` closes the file
        skip=header.offset,
    )
    return column_major(stored) if header.fortran_order else stored


def _header(file: IO[bytes]) -> _Header:
    parse = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = parse(file)
    return _Header(shape, fortran_order, dtype, file.tell())


def _slowest_first(header: _Header) -> tuple[int, ...]:
    return header.shape[::-1] if header.fortran_order else header.shape
