"""Voxels without a header, of a shape and a type that the user states."""

import math
import re
from pathlib import Path

import numpy as np

from swarmseg.errors import InputError, by
from swarmseg.io.contiguous import plain
from swarmseg.io.options import Options
from swarmseg.io.stored import Stored


def read(path: Path, options: Options) -> Stored:
    if not (options.shape and options.dtype):
        raise InputError(
            f"{path.name} does not say its shape and type; pass them, as in --shape 108,222,222 "
            f"--dtype uint16, or open the .mhd or .nhdr file that describes it."
        )
    shape, dtype = _shape(options.shape), _dtype(options.dtype)
    needed, held = math.prod(shape) * dtype.itemsize, path.stat().st_size - options.offset
    if options.offset < 0 or held != needed:
        raise InputError(
            f"{by(shape)} voxels of {dtype.name} take {needed:,} bytes, but {path.name} holds {held:,} from "
            f"byte {options.offset} on; check --shape, --dtype and --offset, and that it is not truncated."
        )
    return plain(path, shape, dtype, "zyx", options.offset)


def _shape(stated: tuple[int, ...] | str) -> tuple[int, ...]:
    sides = re.split("[,x×]", stated) if isinstance(stated, str) else [str(side) for side in stated]
    if len(sides) != 3 or not all(side.strip().isdecimal() for side in sides):
        raise InputError(f"--shape takes three whole numbers (z,y,x), such as 108,222,222; got {stated!r}.")
    return tuple(map(int, sides))


def _dtype(stated: str) -> np.dtype:
    try:
        return np.dtype(stated)
    except (TypeError, ValueError, SyntaxError):
        raise InputError(
            f"--dtype takes a type such as uint8, uint16, float32 or, for big-endian, '>u2'; got {stated!r}."
        ) from None
