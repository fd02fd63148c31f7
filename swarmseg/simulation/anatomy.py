"""The bodies of a colony's bees, each in its own frame: forwards, sideways and upwards, in millimetres."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from swarmseg.simulation.dice import Dice

HEAD, THORAX, ABDOMEN = 0, 1, 2


class Blobs(NamedTuple):
    """Ellipsoids, as arrays of (bee, blob, ...)."""

    centres: np.ndarray
    frames: np.ndarray
    """The rows are a blob's own axes."""
    radii: np.ndarray
    tapers: np.ndarray
    """How much wider a blob is at its front than at its middle."""
    densities: np.ndarray
    """Water is about 1."""

    def placed(self, places: np.ndarray, frames: np.ndarray) -> "Blobs":
        return self._replace(centres=places[:, None] + self.centres @ frames, frames=self.frames @ frames[:, None])


class Colony(NamedTuple):
    body: Blobs
    """Head, thorax, abdomen, neck and waist. These are what is labelled."""
    organs: Blobs
    """Air sacs, the crop of honey and the gut, which replace the density of the body around them."""
    limbs: np.ndarray
    """Points along legs and wings: (bee, point, 3)."""
    limb_masses: np.ndarray
    """The density times the volume in mm³ of each point."""
    cuticle: float
    """The density of the body's outer layer, as a multiple of its inside."""
    boxiness: float
    """0 for ellipsoids; above that, parts have fuller shoulders."""

    @property
    def volumes(self) -> np.ndarray:
        return 4 / 3 * np.pi * self.body.radii[:, :3].prod(axis=2).sum(axis=1) * (1 + 0.3 * self.boxiness)

    @property
    def forwards(self) -> np.ndarray:
        """The unit vector from the middle of the abdomen to the middle of the head."""
        chord = self.body.centres[:, HEAD] - self.body.centres[:, ABDOMEN]
        return chord / np.linalg.norm(chord, axis=1, keepdims=True)


def draw_colony(count: int, dice: Dice) -> Colony:
    """Workers about 13 mm long. A colony has its own build, and each bee varies around that."""
    body = _body(count, dice)
    limbs, masses = _limbs(body, dice)
    cuticle = dice((1.0, 1.15), (0.9, 2.2)) if dice.chance(1, 0.35) else 1.0
    boxiness = dice((0, 0.3), (0, 0.8)) if dice.chance(1, 0.4) else 0.0
    return Colony(body, _organs(body, dice), limbs, masses, cuticle, boxiness)


def _body(count: int, dice: Dice) -> Blobs:
    rng = dice.rng
    radii = np.array([[1.3, 1.8, 1.65], [2.15, 2.0, 1.95], [3.5, 2.15, 2.05]])
    radii = radii * np.exp(rng.normal(0, 0.08 if dice.wild else 0.02, (3, 1)))
    radii = radii * np.exp(rng.normal(0, 0.06 if dice.wild else 0.02, (3, 3)))
    radii[:, 1:] *= dice((0.97, 1.05), (0.84, 1.2))
    radii[ABDOMEN, 0] = max(radii[ABDOMEN, 0], 2 * radii[HEAD, 0])
    neck, waist = dice((0.88, 0.94), (0.72, 1.02)), dice((0.9, 0.96), (0.75, 1.02))
    length = radii[:, 0] @ [1 + neck, neck + waist, 1 + waist]
    radii *= 13 / length * np.exp(dice((-0.02, 0.02), (-0.1, 0.1)) + dice((0, 0), (-0.1, 0.1)))
    volume = 4 / 3 * np.pi * radii.prod(axis=1).sum()
    radii[:, 1:] *= np.sqrt(np.clip(volume, 74, 230) / volume)
    sizes = np.exp(rng.normal(0, dice((0.04, 0.06), (0.02, 0.1)), (count, 1, 1)).clip(-0.22, 0.25))
    radii = radii * sizes * np.exp(rng.normal(0, dice((0.03, 0.04), (0.01, 0.07)), (count, 3, 3)))
    radii[:, ABDOMEN] *= np.exp(rng.normal(0, dice((0.03, 0.05), (0, 0.09)), (count, 1)))

    curl, sway = dice((0.15, 0.3), (0, 0.45)), dice((0.12, 0.2), (0.03, 0.35))
    bends = np.zeros((count, 5, 3))
    bends[:, HEAD, 1:] = rng.normal((dice((0.1, 0.3), (0, 0.4)), 0), 0.6 * sway, (count, 2))
    bends[:, ABDOMEN, 1:] = rng.normal((-curl, 0), (sway, 0.7 * sway), (count, 2)).clip(-1, 1)
    frames = Rotation.from_rotvec(-bends.reshape(-1, 3)).as_matrix().reshape(count, 5, 3, 3)
    centres = np.zeros((count, 5, 3))
    centres[:, 3, 0], centres[:, 4, 0] = neck * radii[:, THORAX, 0], -waist * radii[:, THORAX, 0]
    centres[:, HEAD] = centres[:, 3] + neck * radii[:, HEAD, :1] * frames[:, HEAD, 0]
    centres[:, ABDOMEN] = centres[:, 4] - waist * radii[:, ABDOMEN, :1] * frames[:, ABDOMEN, 0]
    masses = radii.prod(axis=2)[:, :, None]
    centres -= (centres[:, :3] * masses).sum(axis=1, keepdims=True) / masses.sum(axis=1, keepdims=True)

    joints = sizes * np.array([dice((0.6, 0.8), (0.4, 1.1)) for _ in range(2)])[:, None] * [1.4, 1, 1]
    tapers = np.zeros((count, 5))
    tapers[:, ABDOMEN] = dice((0.15, 0.25), (-0.05, 0.35)) * dice.chance(1, 0.65)
    densities = np.array([0.85, 1.0, 0.8, 0.8, 0.8]) * np.exp(rng.normal(0, dice((0.03, 0.04), (0, 0.28)), 5))
    densities = densities * np.exp(rng.normal(0, dice((0.04, 0.06), (0, 0.15)), (count, 1)))
    densities = densities * np.exp(rng.normal(0, dice((0.03, 0.05), (0, 0.12)), (count, 5)))
    return Blobs(centres, frames, np.concatenate([radii, joints], axis=1), tapers, densities)


def _organs(body: Blobs, dice: Dice) -> Blobs:
    rng, count = dice.rng, len(body.centres)
    air, sac = dice((0.05, 0.2), (0, 0.6)), dice((0.35, 0.5), (0.2, 0.66))
    along, apart, up = (
        dice((0.3, 0.5), (-0.3, 0.6)),
        dice((0.35, 0.45), (0, 0.5)),
        dice((0.1, 0.3), (-0.3, 0.4)),
    )
    apart *= dice.chance(1, 0.6)
    sacs = 1.0 if dice.chance(1, 0.6) else dice((0, 1))
    honey = (dice((0.1, 0.3), (-0.4, 0.5)), 0, dice((-0.2, 0), (-0.3, 0.2)))
    # The part that holds it, its place and size as shares of that part, its density, and how many bees have it.
    kinds = [
        (ABDOMEN, (-0.45, 0, 0), dice((0.3, 0.4), (0.2, 0.5)), dice((0.8, 1.0), (0.3, 1.5)), dice((1, 1), (-1, 1))),
        (ABDOMEN, (along, apart, up), sac, air, sacs),
        (ABDOMEN, (along, -apart, up), sac, air, sacs * (apart > 0)),
        (ABDOMEN, honey, dice((0.4, 0.5), (0.25, 0.7)), dice((1.2, 1.4), (0.9, 2.0)), dice((0.6, 0.9), (0, 1.3))),
        (THORAX, (dice((-0.6, -0.5), (-0.6, 0.3)), 0, 0), dice((0.2, 0.3), (0.15, 0.5)), air, dice((1, 1), (-2, 1.5))),
        (HEAD, (0, 0, 0.3), dice((0.25, 0.35), (0.2, 0.55)), air, dice((1, 1), (-2, 1.5))),
    ]  # fmt: skip
    if dice.chance(0, 0.5):
        kinds[1:4] = kinds[3], kinds[1], kinds[2]
    parts, places, shares, densities, chances = (np.array(column) for column in zip(*kinds, strict=True))
    shape = (count, len(kinds))
    places = places + rng.normal(0, dice((0.04, 0.06), (0.02, 0.2)), (*shape, 3))
    radii = body.radii[:, parts] * shares[:, None] * np.exp(rng.normal(0, 0.12, (len(kinds), 3)))
    radii = radii * np.exp(rng.normal(0, dice((0.1, 0.2), (0.05, 0.3)), (*shape, 1)).clip(-1, 0.3))
    frames = body.frames[:, parts]
    centres = body.centres[:, parts] + np.einsum("bki,bkij->bkj", places * body.radii[:, parts], frames)
    present = (rng.random(shape) < chances)[:, :, None]
    return Blobs(centres, frames, radii * present, np.zeros(shape), densities * rng.uniform(0.85, 1.15, shape))


def _limbs(body: Blobs, dice: Dice) -> tuple[np.ndarray, np.ndarray]:
    rng, count, steps = dice.rng, len(body.centres), 10
    thorax, reach = body.centres[:, THORAX, None], body.radii[:, THORAX, None]
    sides = np.array([[forward, side, -0.7] for forward in (0.6, 0, -0.6) for side in (-0.7, 0.7)])
    hips = thorax + reach * sides * 0.9
    thigh, shin = dice((3, 3.5), (2, 4.5)), dice((3.5, 4.5), (2, 5))
    knees = hips + thigh * _unit(sides * [1, 1.5, 0.4] + rng.normal(0, 0.4, (count, 6, 3)))
    feet = knees + shin * _unit(sides * [1, 0.5, 1.3] + rng.normal(0, 0.6, (count, 6, 3)))
    roots = np.repeat(thorax + reach * np.array([[0, -0.5, 0.85], [0, 0.5, 0.85]]), 4, axis=1)
    fan = np.array([[-1, side * spread, 0.12] for side in (-1, 1) for spread in (0.0, 0.08, 0.16, 0.24)])
    tips = roots + 8.5 * _unit(fan + np.repeat(rng.normal(0, 0.12, (count, 2, 3)), 4, axis=1))
    starts, ends = np.concatenate([hips, knees, roots], axis=1), np.concatenate([knees, feet, tips], axis=1)
    along = (np.arange(steps)[:, None] + rng.random((count, 20, 1, 1))) / steps
    points = starts[:, :, None] + along * (ends - starts)[:, :, None]
    leg = np.pi * dice((0.17, 0.23), (0.0, 0.42)) ** 2
    wing = dice.mostly_low((0.01, 0.03), (0, 0.16))
    masses = np.repeat([leg * thigh] * 6 + [0.6 * leg * shin] * 6 + [wing * 8.5] * 8, steps) / steps
    return points.reshape(count, 20 * steps, 3), masses


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
