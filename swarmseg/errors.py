"""Errors that the user can put right."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message is one line: what was expected, what arrived and what to do."""


def by(sides: Iterable[float]) -> str:
    """A shape or a voxel size as messages spell it: 108×222×222."""
    return "×".join(f"{side:.4g}" if isinstance(side, float) else str(side) for side in sides)
