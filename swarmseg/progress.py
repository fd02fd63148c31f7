"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is going on, and with the share of the whole job that is done, from 0 to 1."""


def silent(doing: str, done: float) -> None:
    """The progress of a caller who does not watch."""


def portion(progress: Progress, start: float, stop: float, prefix: str = "") -> Progress:
    """The progress of a stage that takes the whole job from `start` to `stop`."""
    return lambda doing, done: progress(prefix + doing, start + (stop - start) * done)
