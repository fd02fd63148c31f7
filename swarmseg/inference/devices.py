"""Which processor does the work."""

import ctypes
import sys
from functools import cache

from swarmseg.errors import InputError

DEVICES = ("auto", "cpu", "cuda")


def choose_device(device: str) -> str:
    """ "cpu" or "cuda"."""
    if device not in DEVICES:
        raise InputError(f"The device must be one of {', '.join(DEVICES)}; got {device!r}.")
    if device != "cpu" and _has_cuda():
        return "cuda"
    if device == "cuda":
        raise InputError("torch finds no CUDA GPU here. Check `nvidia-smi`, or use --device cpu.")
    return "cpu"


@cache
def _has_cuda() -> bool:
    try:  # Importing torch takes longer than segmenting a small scan, so look for the driver first.
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
