"""A gzip or zlib stream, read piece by piece. The standard library has a file object only for gzip."""

import zlib
from typing import BinaryIO

_EITHER_HEADER = zlib.MAX_WBITS | 32
_READ_BYTES = 2**18


class Inflater:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._zlib = zlib.decompressobj(_EITHER_HEADER)

    def read(self, size: int, /) -> bytes:
        parts = []
        while size:
            if self._zlib.eof:
                # Parallel compressors join several gzip streams.
                packed = self._zlib.unused_data or self._file.read(_READ_BYTES)
                if not packed.startswith(b"\x1f"):
                    break
                self._zlib = zlib.decompressobj(_EITHER_HEADER)
            else:
                packed = self._zlib.unconsumed_tail or self._file.read(_READ_BYTES)
            parts.append(self._zlib.decompress(packed, size))
            size -= len(parts[-1])
            if not (packed or parts[-1] or self._zlib.eof):
                raise EOFError("its compressed data break off")
        return b"".join(parts)
