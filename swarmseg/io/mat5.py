"""Where the arrays lie in a MAT-file of version 5 to 7, so that they can be streamed.

SciPy's reader loads a whole variable at once, and a damaged type code crashes the interpreter in it.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from swarmseg.io.contiguous import Stream
from swarmseg.io.inflating import Inflater

HEADER_BYTES = 128
_MATRIX, _COMPRESSED = 14, 15
_LOGICAL, _COMPLEX = 0x200, 0x800
_START_BYTES = 1024
"""Enough for all that precedes a variable's values."""
_CLASSES = dict(
    enumerate(["double", "single", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"], 6)
)
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}


class Variable(NamedTuple):
    shape: tuple[int, ...]
    kind: str
    """MATLAB's class, or "complex"."""
    dtype: np.dtype[Any]
    is_compressed: bool
    start: int
    """Of its stream, in the file."""
    skip: int
    """From the start of its stream to its values."""


def variables(path: Path, order: str) -> dict[str, Variable]:
    """The numeric arrays of a file whose byte order is "<" or ">"."""
    found = {}
    at, size = HEADER_BYTES, path.stat().st_size
    with path.open("rb") as file:
        while at < size:
            file.seek(at)
            code, length = struct.unpack(order + "II", file.read(8))
            if code not in (_MATRIX, _COMPRESSED) or at + 8 + length > size:
                raise EOFError(f"no whole variable starts at byte {at}")
            is_compressed = code == _COMPRESSED
            start = file.seek(at + 8 * is_compressed)
            stream: Stream = Inflater(file) if is_compressed else file
            if length and (named := _variable(stream.read(_START_BYTES), order, is_compressed, start)):
                found[named[0]] = named[1]
            at += 8 + length
    return found


def _variable(block: bytes, order: str, is_compressed: bool, start: int) -> tuple[str, Variable] | None:
    elements = _elements(block, order)
    (flags,) = struct.unpack_from(order + "I", block, next(elements)[1].start)
    if flags & 0xFF not in _CLASSES:
        return None
    kind = "complex" if flags & _COMPLEX else "logical" if flags & _LOGICAL else _CLASSES[flags & 0xFF]
    shape = tuple(np.frombuffer(block[next(elements)[1]], order + "i4").tolist())
    name = block[next(elements)[1]].decode("ascii", errors="replace")
    code, values = next(elements)
    dtype = np.dtype(order + _TYPES[code])
    if values.stop - values.start != np.prod(shape, dtype=object) * dtype.itemsize:
        raise ValueError(f"the values of {name} do not fill its shape")
    return (name, Variable(shape, kind, dtype, is_compressed, start, values.start)) if name else None


def _elements(block: bytes, order: str) -> Iterator[tuple[int, slice]]:
    """The type code and the place of each part of a variable."""
    at = 8
    while True:
        code, length = struct.unpack_from(order + "II", block, at)
        if short := code >> 16:  # Up to four bytes share eight with their tag.
            yield code & 0xFFFF, slice(at + 4, at + 4 + short)
        else:
            yield code, slice(at + 8, at + 8 + length)
            at += length + -length % 8
        at += 8
