"""The largest volumes that are read. A header that claims more is refused before anything is allocated."""

import math
from collections.abc import Sequence

from swarmseg.errors import InputError, by

MAX_VOXELS = 2**41
MAX_SIDE = 2**17
MAX_FILES = 2**19
MAX_DECODED_BYTES = 2**31
"""What a format may decode at once: a slice or a chunk."""


def check_shape(name: str, shape: Sequence[int]) -> None:
    if min(shape, default=0) < 1:
        raise InputError(f"{name} holds no voxels: its shape is ({by(shape)}).")
    if max(shape) > MAX_SIDE or math.prod(shape) > MAX_VOXELS:
        raise InputError(
            f"{name} claims {by(shape)} voxels, but the limits are {MAX_SIDE:,} a side and "
            f"{MAX_VOXELS:,} in all; check that the file is whole, or crop the scan."
        )


def check_decoded(name: str, shape: Sequence[int], itemsize: int) -> None:
    if math.prod(shape) * itemsize > MAX_DECODED_BYTES:
        raise InputError(
            f"{name} claims {by(shape)} voxels that must be decoded at once, but the limit is "
            f"{MAX_DECODED_BYTES // 2**30} GiB; check that the file is whole, or save it in smaller chunks."
        )
