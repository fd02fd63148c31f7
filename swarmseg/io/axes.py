"""From an array as a file holds it to a volume in (z, y, x)."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from swarmseg.boxes import Box, as_shape, as_spacing
from swarmseg.errors import InputError, by
from swarmseg.io.damage import damaged, reading
from swarmseg.io.limits import check_decoded, check_shape
from swarmseg.io.options import Options
from swarmseg.io.stored import Stored
from swarmseg.volume import Volume

SLICE_ADVICE = "If it is one slice of many, pass their folder."


def arrange(path: Path, stored: Stored, options: Options) -> Volume:
    name = path.name
    check_shape(name, stored.shape)
    if stored.dtype.kind not in "buif":
        raise InputError(f"{name} holds values of type {stored.dtype}, but a scan holds real numbers.")
    own = _own_axes(stored)
    axes = own if options.axes is None else _stated_axes(name, stored.shape, options.axes)
    _check_is_volume(name, stored.shape, axes)
    order = [axes.index(letter) for letter in "zyx"]
    picks = _pick_channel(name, stored.shape, axes, options.channel)
    dtype = stored.dtype.newbyteorder("=")

    def read(box: Box) -> np.ndarray:
        if not box.size:
            return np.empty(box.shape, dtype)
        region = tuple((picks | dict(zip(order, box.slices, strict=True)))[a] for a in range(len(axes)))
        with reading(name):
            voxels = stored.read(region)
        colours = voxels.transpose(*picks, *order).reshape(-1, *box.shape)
        if not all(np.array_equal(colours[0], other) for other in colours[1:]):
            raise InputError(
                f"{name} is in colour, but a scan is grey; pick red, green or blue with --channel 0, 1 or 2."
            )
        return colours[0].astype(dtype, copy=False)

    chunk = stored.chunk
    slowest = max(order) if stored.column_major else min(order)
    if chunk:
        check_decoded(name, chunk, dtype.itemsize)
    elif order[0] != slowest:
        # A few slices of such a volume are spread over the whole file.
        chunk = tuple(1 if axis == slowest else side for axis, side in enumerate(stored.shape))
    volume = Volume(
        as_shape(stored.shape[axis] for axis in order),
        dtype,
        read,
        chunk=as_shape(min(chunk[axis], stored.shape[axis]) for axis in order) if chunk else None,
        path=path,
    )
    if any(pick.stop - pick.start > 1 for pick in picks.values()):
        volume[len(volume) // 2]  # Most scans in true colour show it here, before any work is done on them.
    return _with_geometry(volume, stored, [own[axis] for axis in order])


def _own_axes(stored: Stored) -> str:
    """The file's letters, with unnamed axes taken as z, y, x where exactly enough of them remain."""
    missing = [letter for letter in "zyx" if letter not in stored.axes]
    unnamed = [axis for axis, letter in enumerate(stored.axes) if letter == "?"]
    if len(unnamed) > len(missing):
        unnamed = [axis for axis in unnamed if stored.shape[axis] > 1]
    found = dict(zip(unnamed, missing, strict=True)) if len(unnamed) == len(missing) else {}
    return "".join(found.get(axis, letter) for axis, letter in enumerate(stored.axes))


def _stated_axes(name: str, shape: tuple[int, ...], stated: str) -> str:
    letters = stated.lower().replace(",", "")
    if len(set(letters)) != len(letters) or not set("zyx") <= set(letters) <= set("zyxct"):
        raise InputError(f"--axes needs z, y and x once each, and may add c and t, as in xyz; got {stated!r}.")
    if len(letters) == len(shape):
        return letters
    if len(letters) != sum(side > 1 for side in shape):
        raise InputError(f"--axes {stated} names {len(letters)} axes, but {name} is {by(shape)}.")
    remaining = iter(letters)
    return "".join(next(remaining) if side > 1 else "?" for side in shape)


def _check_is_volume(name: str, shape: tuple[int, ...], axes: str) -> None:
    if len(axes) != len(shape):
        raise damaged(name, f"it names {len(axes)} axes for an array of {len(shape)}")
    long = [(letter, side) for letter, side in zip(axes, shape, strict=True) if side > 1]
    sides, size = dict(long), by(side for _, side in long) or "1"
    advice = "If its first axis is depth, pass --axes zyx." if len(long) == 3 else "Export one 3D stack."
    if "t" in sides:
        raise InputError(f"{name} is a time series of {sides['t']} frames ({size}), not one scan. {advice}")
    if "?" in sides and len(long) > 3:
        raise InputError(
            f"{name} is {size} and does not say what its axes are; name them with --axes, "
            f"such as czyx or zyxc, and pick a channel with --channel."
        )
    if not set("zyx") <= set(sides):
        kind = "colour picture" if "s" in sides else "picture"
        kind += f" with {sides['c']} channels" if "c" in sides else ""
        advice = advice if len(long) == 3 else SLICE_ADVICE
        raise InputError(f"{name} is a 2D {kind} ({size}), but a scan is 3D. {advice}")
    if len(long) > 4 or any(axes.count(letter) > 1 for letter in "zyx"):
        raise InputError(f"{name} is {size} ({axes}), but a scan has z, y, x and at most channels. {advice}")


def _pick_channel(name: str, shape: tuple[int, ...], axes: str, channel: int | None) -> dict[int, slice]:
    """What to read along each axis that is not z, y or x."""
    picks = {axis: slice(0, 1) for axis, letter in enumerate(axes) if letter not in "zyx"}
    axis = max(picks, key=lambda axis: shape[axis], default=None)
    count = 1 if axis is None else shape[axis]
    if channel is not None and not 0 <= channel < count:
        raise InputError(f"{name} has no channel {channel}; --channel goes from 0 to {count - 1}.")
    if axis is None or count == 1:
        return picks
    if channel is not None:
        return picks | {axis: slice(channel, channel + 1)}
    if axes[axis] == "s" and count in (3, 4):
        return picks | {axis: slice(0, 3)}
    raise InputError(f"{name} has {count} channels, 0 to {count - 1}. Pick one with --channel.")


def _with_geometry(volume: Volume, stored: Stored, letters: list[str]) -> Volume:
    """Steps and directions stay with the file's axes, whatever --axes calls them."""
    spare = (letter for letter in "zyx" if letter not in letters)
    z, y, x = ("zyx".index(letter if letter in "zyx" else next(spare)) for letter in letters)
    size, placement = stored.voxel_mm, stored.placement
    if placement:
        directions = placement.directions
        placement = replace(placement, directions=(directions[z], directions[y], directions[x]))
    return replace(volume, voxel_mm=size and as_spacing(size[a] for a in (z, y, x)), placement=placement)
