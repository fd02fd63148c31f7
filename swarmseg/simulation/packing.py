"""Packing bees into a region until they touch but hardly overlap."""

from typing import NamedTuple

import numpy as np
import scipy.ndimage

from swarmseg.compiled import compiled
from swarmseg.simulation.anatomy import ABDOMEN, HEAD, THORAX, Blobs
from swarmseg.simulation.dice import Dice

GRID_MM = 1.5
MARGIN_MM = 9.0
"""The grid of a region starts this far outside the scan, so that bees can lie across the scan's faces."""

_ROUNDS = 70
_GRIP_MM = 0.9


class Poses(NamedTuple):
    places: np.ndarray
    frames: np.ndarray
    """The rows are each bee's forwards, sideways and upwards in the scan."""


def grid_points(size_mm: np.ndarray) -> tuple[np.ndarray, ...]:
    """The z, y and x of a region's grid, ready to broadcast."""
    return np.ix_(*(np.arange(-MARGIN_MM, side + MARGIN_MM, GRID_MM) for side in size_mm))


def pack(body: Blobs, region: np.ndarray, dice: Dice) -> Poses:
    """Drop the bees into the region at random, then let them push and turn each other out of the way."""
    rng, count = dice.rng, len(body.centres)
    if not count:
        return Poses(np.empty((0, 3)), np.empty((0, 3, 3)))
    walled = np.pad(region[1:-1, 1:-1, 1:-1], 1)
    room = scipy.ndimage.distance_transform_edt(walled) - scipy.ndimage.distance_transform_edt(~walled)
    room = (room - np.sign(room) / 2) * GRID_MM
    cells = np.argwhere(walled)
    places = (rng.choice(cells, count) + rng.uniform(-0.5, 0.5, (count, 3))) * GRID_MM

    # Bees in a swarm tend to hang head up, which is towards slice 0.
    lean = dice((0.5, 1.2), (0, 3.5)) * dice.chance(1, 0.55)
    forwards = rng.normal(size=(count, 3)) + lean * (dice.turns(1)[0, 0] if dice.chance(0, 0.4) else -np.eye(3)[0])
    if dice.chance(0, 0.3):
        forwards *= rng.choice([-1, 1], (count, 1))
    frames = np.stack([forwards, side := np.cross(forwards, rng.normal(size=(count, 3))), np.cross(forwards, side)], 1)
    frames /= np.linalg.norm(frames, axis=2, keepdims=True)

    # For collisions a bee is five balls: head, thorax, and three along the abdomen.
    parts, along = [HEAD, THORAX, ABDOMEN, ABDOMEN, ABDOMEN], np.array([0, 0, 0.45, 0, -0.55])
    balls = body.centres[:, parts] + (along[:, None] * body.radii[:, parts, :1]) * body.frames[:, parts, 0]
    radii = body.radii[:, parts, 1:].mean(axis=2) * [0.92, 1, 0.92, 1, 0.75] * dice((0.92, 0.98), (0.85, 1.08))
    slope = np.stack(np.gradient(room, GRID_MM), axis=-1)
    _settle(
        places,
        frames,
        np.ascontiguousarray(balls),
        np.ascontiguousarray(radii),
        room,
        slope,
        dice.mostly_low((0.04, 0.08), (0, 0.15)),
    )
    return Poses(places - MARGIN_MM, frames)


@compiled
def _settle(
    places: np.ndarray,
    frames: np.ndarray,
    balls: np.ndarray,
    radii: np.ndarray,
    room: np.ndarray,
    slope: np.ndarray,
    grip: float,
) -> None:
    count, each = radii.shape
    at, pushes = np.empty((count * each, 3)), np.empty((count * each, 3))
    for _ in range(_ROUNDS):
        for bee, ball, axis in np.ndindex(count, each, 3):
            arm = 0.0
            for k in range(3):
                arm += balls[bee, ball, k] * frames[bee, k, axis]
            at[bee * each + ball, axis] = places[bee, axis] + arm
        _push(pushes, at, radii.reshape(-1), each, room, slope, grip)
        for bee in range(count):
            _move(places[bee], frames[bee], at[bee * each :][:each], pushes[bee * each :][:each])


@compiled
def _push(
    pushes: np.ndarray,
    at: np.ndarray,
    radii: np.ndarray,
    each: int,
    room: np.ndarray,
    slope: np.ndarray,
    grip: float,
) -> None:
    """How far each ball is pushed by the walls and by other bees, or pulled by bees that it nearly touches."""
    side = 2 * radii.max() + _GRIP_MM
    depth, height, width = [int(length * GRID_MM / side) + 3 for length in room.shape]
    heads, following = np.full((depth, height, width), -1, np.int64), np.empty(len(at), np.int64)
    for n in range(len(at)):
        z, y, x = _cell(at[n], GRID_MM, room.shape)
        outside = max(radii[n] - room[z, y, x], 0)
        for axis in range(3):
            pushes[n, axis] = 1.5 * outside * slope[z, y, x, axis]
        z, y, x = _cell(at[n], side, (depth - 2, height - 2, width - 2))
        for k, j, i in np.ndindex(3, 3, 3):
            other = heads[z + k, y + j, x + i]
            while other >= 0:
                dz, dy, dx = at[n, 0] - at[other, 0], at[n, 1] - at[other, 1], at[n, 2] - at[other, 2]
                squared, touch = dz * dz + dy * dy + dx * dx, radii[n] + radii[other]
                if squared < (touch + _GRIP_MM) ** 2 and other // each != n // each:
                    distance = np.sqrt(squared) + 1e-6
                    force = (touch - distance) / distance * (1.0 if distance < touch else grip)
                    for axis, step in enumerate((dz, dy, dx)):
                        pushes[n, axis] += force * step
                        pushes[other, axis] -= force * step
                other = following[other]
        following[n] = heads[z + 1, y + 1, x + 1]
        heads[z + 1, y + 1, x + 1] = n


@compiled
def _cell(point: np.ndarray, side: float, shape: tuple[int, int, int]) -> tuple[int, int, int]:
    return (
        min(max(int(point[0] / side + 0.5), 0), shape[0] - 1),
        min(max(int(point[1] / side + 0.5), 0), shape[1] - 1),
        min(max(int(point[2] / side + 0.5), 0), shape[2] - 1),
    )


@compiled
def _move(place: np.ndarray, frame: np.ndarray, at: np.ndarray, pushes: np.ndarray) -> None:
    """Shift and turn one rigid bee a little, as its balls are pushed."""
    shift, turn = np.zeros(3), np.zeros(3)
    for ball, a in np.ndindex(len(at), 3):
        b, c = (a + 1) % 3, (a + 2) % 3
        shift[a] += 0.22 * pushes[ball, a]
        turn[a] += 0.014 * ((at[ball, b] - place[b]) * pushes[ball, c] - (at[ball, c] - place[c]) * pushes[ball, b])
    for a in range(3):
        place[a] += min(max(shift[a], -1), 1)
    for a in range(3):
        b, c, angle = (a + 1) % 3, (a + 2) % 3, min(max(turn[a], -0.15), 0.15)
        cos, sin = np.cos(angle), np.sin(angle)
        for row in frame:
            row[b], row[c] = cos * row[b] - sin * row[c], sin * row[b] + cos * row[c]
