"""What the user says about a file that does not speak for itself."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from swarmseg.boxes import Shape
from swarmseg.errors import InputError, by

T = TypeVar("T")
_LISTED = 20


@dataclass(frozen=True)
class Options:
    axes: str | None = None
    array: str | None = None
    series: str | None = None
    channel: int | None = None
    shape: Shape | str | None = None
    dtype: str | None = None
    offset: int = 0
    confine: Path | None = None

    def allow(self, path: Path) -> Path:
        """The path, once it is known not to lead out of the folder that reading is confined to."""
        if self.confine and not Path(os.path.realpath(path)).is_relative_to(self.confine.resolve()):
            raise InputError(f"{path.name} lies outside the upload; send all of the scan's files together.")
        return path


def choose(path: Path, what: str, choices: Mapping[str, str], option: str, picked: str | None) -> str:
    """The key that the user picked, or the only one. `choices` describes each key."""
    if picked is None and len(choices) == 1:
        return next(iter(choices))
    if picked in choices:
        return str(picked)
    listed = "; ".join(f"{key} ({about})" for key, about in list(choices.items())[:_LISTED])
    listed += "; …" if len(choices) > _LISTED else ""
    found = f"holds {len(choices)} {what}" if picked is None else f"has no {picked} among its {what}"
    each = ", or name each scan in it on its own" if option == "--series" and path.is_dir() else ""
    raise InputError(f"{path.name} {found}: {listed}. Pick one with {option}{each}.")


def choose_series(path: Path, series: list[tuple[str, T]], options: Options) -> T:
    """One of the described series, which messages number from 1."""
    choices = {str(number): about for number, (about, _) in enumerate(series, 1)}
    picked = None if options.series is None else str(options.series)
    return series[int(choose(path, "series", choices, "--series", picked)) - 1][1]


def choose_array(path: Path, shapes: Mapping[str, tuple[int, ...]], options: Options) -> str:
    """The array that the user named, or the only one that could be a volume."""
    if not shapes:
        raise InputError(f"{path.name} holds no array of numbers; save the scan as a 3D array of its own.")
    picked = options.array and (options.array.strip("/") or "/")
    volumes = {name: shape for name, shape in shapes.items() if sum(side > 1 for side in shape) >= 3}
    if not (volumes or picked) and len(shapes) > 1:
        raise InputError(f"{path.name} holds {len(shapes)} arrays, but none is 3D; save the scan as one array.")
    offered = shapes if picked in shapes else volumes or shapes
    return choose(path, "arrays", {name: by(shape) for name, shape in offered.items()}, "--array", picked)
