"""Errors that the user can put right."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message is one line: what was expected, what arrived and what to do."""


def by(sides: Iterable[float]) -> str:
    """A shape or a voxel size as messages spell it: 108×222×222."""
    return "×".join(f"{side:.4g}" if isinstance(side, float) else str(side) for side in sides)


def one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return " ".join(str(error).split()) or type(error).__name__


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed must be a whole number from 0 to {2**63 - 1}; got {seed}.")
