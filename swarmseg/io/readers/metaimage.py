"""MetaImage: lines of `Key = value`, then the voxels (.mha) or the name of their file (.mhd).

ITK's reader cannot stream a compressed file, and does not say which file it is about to open.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from swarmseg.errors import InputError
from swarmseg.io.contiguous import check_room, deflated, plain
from swarmseg.io.damage import damaged
from swarmseg.io.geometry import placement_from
from swarmseg.io.options import Options
from swarmseg.io.stored import Stored
from swarmseg.io.text_header import data_file, header_lines
from swarmseg.io.units import calibration

_TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
Header = dict[str, str]


def read(path: Path, options: Options) -> Stored:
    header, start = _header(path)
    code = _TYPES.get(header["ElementType"].removesuffix("_ARRAY"))
    if code is None or not _flag(header, "BinaryData", "True"):
        raise InputError(f"{path.name} holds text or an unknown type ({header['ElementType']}); export it again.")
    big_endian = _flag(header, "BinaryDataByteOrderMSB", header.get("ElementByteOrderMSB", "False"))
    dtype = np.dtype(code).newbyteorder(">" if big_endian else "<")
    shape = tuple(map(int, header["DimSize"].split()))[::-1]
    axes = "xyzt".ljust(len(shape), "?")[: len(shape)][::-1]
    if (channels := int(header.get("ElementNumberOfChannels", 1))) != 1:
        shape, axes = (*shape, channels), axes + "c"
    if header["ElementDataFile"].upper() != "LOCAL":
        path, start = data_file(path, header["ElementDataFile"], options), 0
    header_size = int(header.get("HeaderSize", 0))
    start = header_size if header_size > 0 else start
    if _flag(header, "CompressedData", "False"):
        check_room(path, shape, start + int(header.get("CompressedDataSize", 0)))
        stored = deflated(path, shape, dtype, axes, start)
    else:
        stored = plain(path, shape, dtype, axes, None if header_size == -1 else start)
    return _with_geometry(stored, header) if "z" in axes else stored


def _header(path: Path) -> tuple[Header, int]:
    """The fields, and where the bytes behind them start."""
    header = {}
    with path.open("rb") as file:
        for line in header_lines(file):
            key, _, value = line.partition("=")
            header[key.strip()] = value.strip()
            if "ElementDataFile" in header:
                break
        start = file.tell()
    for key in ("DimSize", "ElementType", "ElementDataFile"):
        if not header.get(key):
            raise damaged(path.name, f"its header has no {key}")
    return header, start


def _flag(header: Header, key: str, default: str) -> bool:
    return header.get(key, default).startswith(("T", "t", "1"))


def _numbers(header: Header, *synonyms: str) -> np.ndarray | None:
    return next((np.array(header[key].split(), float) for key in synonyms if key in header), None)


def _with_geometry(stored: Stored, header: Header) -> Stored:
    if (sides := _numbers(header, "ElementSpacing", "ElementSize")) is not None:
        stored = replace(stored, voxel_mm=calibration(sides[2::-1]))
    origin = _numbers(header, "Offset", "Position", "Origin")
    matrix = _numbers(header, "TransformMatrix", "Rotation", "Orientation")
    if origin is None and matrix is None:
        return stored
    steps = np.eye(3) if matrix is None else matrix.reshape(len(header["DimSize"].split()), -1)[:3, :3]
    return replace(stored, placement=placement_from(np.zeros(3) if origin is None else origin[:3], steps))
