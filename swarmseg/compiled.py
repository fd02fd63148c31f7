"""Compilation of the few hot loops."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use. The loop releases the GIL, and is cached on disk where there is a place."""
    # Sums may be reordered so that they vectorise, but NaN keeps its meaning.
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc"}}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Both the package and the home folder are read-only.
        return numba.njit(**options)(function)
