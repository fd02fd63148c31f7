"""Scans in the formats that scanners and tools write. docs/formats.md lists them."""

from swarmseg.io.converting import convert
from swarmseg.io.formats import SUFFIXES, stem
from swarmseg.io.reading import read
from swarmseg.io.writing import write

__all__ = ["SUFFIXES", "convert", "read", "stem", "write"]
