"""The lines of text that start an NRRD or MetaImage file."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from swarmseg.errors import InputError
from swarmseg.io.options import Options

_MAX_BYTES = 2**25
"""Slicer writes about 500 bytes for each segment."""


def header_lines(file: BinaryIO) -> Iterator[str]:
    """The file stays just behind the last line that was taken."""
    while line := file.readline(max(_MAX_BYTES - file.tell(), 0)):
        yield line.decode("utf-8-sig", errors="replace")


def data_file(header: Path, name: str, options: Options) -> Path:
    """The file in which a header says that its voxels are."""
    path = options.allow(header.parent / name)
    if (name.upper().split()[:1] == ["LIST"] or "%" in name) and not path.exists():
        raise InputError(f"{header.name} spreads its voxels over a list of files; save the scan as one file.")
    return path
