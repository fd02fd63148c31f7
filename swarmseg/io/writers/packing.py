"""A header's voxels, little-endian, as NIfTI and NRRD hold them."""

import gzip
from typing import IO

from swarmseg.io.slabs import slabs
from swarmseg.volume import Volume


def gzipped(file: IO[bytes]) -> gzip.GzipFile:
    """Without a name or a time in it, so that the same voxels give the same bytes."""
    return gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0)


def write_voxels(file: IO[bytes] | gzip.GzipFile, volume: Volume) -> None:
    for slab in slabs(volume):
        file.write(slab.astype(volume.dtype.newbyteorder("<"), copy=False).reshape(-1).view("u1").data)
