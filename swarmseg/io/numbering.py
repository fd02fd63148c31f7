"""The order of slices, from the numbers in their names."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable

from swarmseg.errors import InputError
from swarmseg.io.listing import Name

Run = list[tuple[int, Name]]
"""Files with their numbers, in rising order."""


def runs(names: Iterable[Name]) -> list[Run]:
    """The sets of two or more files whose names differ only in one number."""
    alike: dict[object, list[tuple[list[int], Name]]] = defaultdict(list)
    for name in names:
        parts = re.split("([0-9]+)", name.name.lower())
        if len(parts) > 1:
            alike[name.parent, *parts[::2]].append((list(map(int, parts[1::2])), name))
    return [sorted(run) for files in alike.values() for run in _split(files) if len(run) > 1]


def _split(files: list[tuple[list[int], Name]]) -> list[Run]:
    """The number that takes the most values counts slices; the others tell scans or channels apart."""
    place = max(reversed(range(len(files[0][0]))), key=lambda at: len({numbers[at] for numbers, _ in files}))
    found: dict[object, Run] = defaultdict(list)
    for numbers, name in files:
        found[*numbers[:place], *numbers[place + 1 :]].append((numbers[place], name))
    if len(found) == len(files):  # A second number runs along, such as a position.
        return [[file for run in found.values() for file in run]]
    return list(found.values())


def even_step(scan: str, run: Run) -> int:
    """By how much the numbers rise, once none is found missing or doubled."""
    pairs = list(itertools.pairwise(run))
    step = min((b - a for (a, _), (b, _) in pairs), default=1)
    for (a, before), (b, after) in pairs:
        if a == b:
            raise InputError(f"{before.name} and {after.name} in {scan} are both slice {a}; remove one.")
        if b - a != step:
            raise InputError(
                f"Slice {a + step}{_expected_name(before, a, a + step)} is missing from {scan}, "
                f"between {before.name} and {after.name}; copy it in."
            )
    return step


def _expected_name(neighbour: Name, number: int, missing: int) -> str:
    places = [match for match in re.finditer("[0-9]+", neighbour.name) if int(match[0]) == number]
    if not places:
        return ""
    start, stop = places[-1].span()
    return f" ({neighbour.name[:start]}{missing:0{stop - start}}{neighbour.name[stop:]})"
