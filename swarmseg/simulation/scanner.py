"""What a CT scanner makes of a density: blur, smear, projection, noise and reconstruction."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.ndimage

from swarmseg.compiled import compiled
from swarmseg.simulation.dice import Dice
from swarmseg.simulation.radon import project, reconstruct

MOMENTS = (-1, 0, 1)
"""The views are taken in three spells, between which bees may move. The labels show the middle one."""

_ATTENUATION_PER_MM = 0.02


class Scanner(NamedTuple):
    """Lengths are in voxels, and grey values in units of a bee's density."""

    axis: tuple[float, float]
    """The y and x of the rotation axis, which a crop need not contain."""
    views: int
    noise: float
    blur: tuple[float, float]
    """The standard deviation along z, and within a slice."""
    smear: tuple[float, float, float]
    """The same around the axis, away from it and along it, for each voxel of distance from it."""
    edge_gain: float
    """Phase contrast, which brightens the inside of an edge and darkens its outside."""
    sharpening: float
    rings: float
    hardening: float


def draw_scanner(width: int, axis: tuple[float, float], radius: float, voxel_mm: float, dice: Dice) -> Scanner:
    """A scanner for a volume of that width, whose smear is drawn for the given distance from the axis."""
    blur, noise = dice.mostly_low((0.25, 0.4), (0.15, 0.7)), dice.mostly_low((0.05, 0.1), (0.02, 0.3))
    smear = dice((0.2, 0.6), (0.2, 1.7)) * dice.chance(1, 0.4)
    # Each flaw may be extreme, but not all at once: a scan in which no one could see a bee teaches nothing.
    excess = max(float(np.linalg.norm([blur / 0.85, noise / 0.33, smear / 1.9])), 1)
    blur, noise, smear = blur / excess / voxel_mm, noise / excess, smear / excess / voxel_mm / radius
    shares = np.array([1, dice.mostly_low((0, 0.3), (0, 1)), dice.mostly_low((0, 0.3), (0, 0.8))])
    if dice.chance(0, 0.2):
        shares = dice.rng.permutation(shares)
    few, sharpening = dice.chance(0, 0.3), dice((0.3, 1.5)) * dice.chance(0, 0.1)
    return Scanner(
        axis=axis,
        views=min(int(width * (dice((0.25, 0.7)) if few else dice((0.9, 1.2), (0.7, 1.4)))) + 3, 400),
        noise=noise / (1 + 0.7 * sharpening),
        blur=(blur * dice((1, 1), (0.6, 1.4)), blur),
        smear=tuple(smear * shares),
        edge_gain=dice((0.5, 3)) * dice.chance(0, 0.1),
        sharpening=sharpening,
        rings=dice.mostly_low((0.01, 0.03), (0, 0.15)) * dice.chance(1, 0.4),
        hardening=dice((0.03, 0.08), (0, 0.4)),
    )


def scan(density_at: Callable[[int], np.ndarray], scanner: Scanner, voxel_mm: float, dice: Dice) -> np.ndarray:
    """The reconstruction of a density (z, y, x) that is given for each of MOMENTS."""
    rng = dice.rng
    angles = (np.arange(scanner.views) + rng.random()) * np.pi / scanner.views
    # Smear from the turning stage comes before the noise; smear from the reconstruction blurs the noise too.
    late = dice.chance(0, 0.3)
    spells, seen, columns = [], None, np.empty((0, 0, 0))
    for moment, spell in zip(MOMENTS, np.array_split(angles, len(MOMENTS)), strict=True):
        if (density := density_at(moment)) is not seen:
            seen, columns = density, _through_optics(density, scanner)
            columns = columns if late else _smeared(columns, scanner)
        spells.append(project(columns, spell))
    sinogram = _detect(np.concatenate(spells), scanner, _ATTENUATION_PER_MM * voxel_mm, rng)
    columns = reconstruct(sinogram, angles, columns.shape[0], columns.shape[1])
    grey = np.ascontiguousarray((_smeared(columns, scanner) if late else columns).transpose(2, 0, 1))
    if scanner.sharpening:
        grey += scanner.sharpening * (grey - scipy.ndimage.gaussian_filter(grey, (0, 1, 1)))
    return grey


def _through_optics(density: np.ndarray, scanner: Scanner) -> np.ndarray:
    along, across = scanner.blur
    blurred = scipy.ndimage.gaussian_filter(density, (along, across, across), truncate=3)
    if gain := scanner.edge_gain:
        blurred += gain * (blurred - scipy.ndimage.gaussian_filter(blurred, 1.0, truncate=3))
        blurred /= 1 + gain / 8
    return np.ascontiguousarray(blurred.transpose(1, 2, 0))


def _detect(sinogram: np.ndarray, scanner: Scanner, attenuation: float, rng: np.random.Generator) -> np.ndarray:
    """Count photons behind the object, with a hardening beam and detector pixels of unequal gain."""
    # As many photons as give the wanted noise in the reconstruction, behind a typical thickness.
    typical = np.exp(attenuation * np.quantile(sinogram[::8, ::2, ::2], 0.7))
    photons = np.float32(typical / (scanner.noise * attenuation) ** 2 / scanner.views)
    flawed = rng.random(sinogram.shape[1:]) < 0.15
    flaws = rng.normal(0, 6 * scanner.rings * attenuation, (sinogram.shape[1], rng.choice([1, sinogram.shape[2]])))
    gains = np.exp(flaws * (flawed if flaws.shape[1] > 1 else flawed[:, :1])).astype(np.float32)
    for view in sinogram:
        path = view * attenuation
        mean = photons * gains * np.exp(-path / (1 + scanner.hardening * abs(path) / 2))
        counts = mean + np.sqrt(mean) * rng.standard_normal(view.shape, np.float32)
        view[:] = -np.log(np.maximum(counts, 1) / photons) / attenuation
    return sinogram


def _smeared(columns: np.ndarray, scanner: Scanner) -> np.ndarray:
    for direction, rate in enumerate(scanner.smear):
        if rate:
            columns = _smear(columns, scanner.axis[0], scanner.axis[1], rate, direction)
    return columns


@compiled
def _smear(columns: np.ndarray, axis_y: float, axis_x: float, rate: float, direction: int) -> np.ndarray:
    """A Gaussian blur around the axis (0), away from it (1) or along it (2) that widens with the distance."""
    height, width, depth = columns.shape
    result = np.zeros_like(columns)
    for y, x in np.ndindex(height, width):
        dy, dx = y - axis_y, x - axis_x
        distance = np.hypot(dy, dx) + 1e-6
        sigma = rate * distance
        reach = int(2.2 * sigma + 0.9)
        weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
        weights /= weights.sum()
        step_y, step_x = (dx / distance, -dy / distance) if direction == 0 else (dy / distance, dx / distance)
        for step in range(-reach, reach + 1):
            if direction == 2:
                weight = np.float32(weights[step + reach])
                for z in range(depth):
                    result[y, x, z] += weight * columns[y, x, min(max(z + step, 0), depth - 1)]
                continue
            at_y, at_x = (
                min(max(y + step * step_y, 0), height - 1.001),
                min(max(x + step * step_x, 0), width - 1.001),
            )
            for j in range(int(at_y), int(at_y) + 2):
                for i in range(int(at_x), int(at_x) + 2):
                    weight = np.float32(weights[step + reach] * (1 - abs(at_y - j)) * (1 - abs(at_x - i)))
                    for z in range(depth):
                        result[y, x, z] += weight * columns[j, i, z]
    return result
