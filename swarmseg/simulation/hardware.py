"""What a scan shows besides bees: the board, the queen's cage, wire, screws, and any other clutter."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from swarmseg.boxes import Box, Shape
from swarmseg.simulation.anatomy import Blobs
from swarmseg.simulation.dice import Dice
from swarmseg.simulation.painting import in_voxels, paint_blobs


class Solid(NamedTuple):
    """A box, or a cylinder along its first axis. Lengths are in millimetres."""

    centre: np.ndarray
    frame: np.ndarray
    half_sides: np.ndarray
    density: float
    round: bool = False
    wall: float = np.inf
    """Less than the half sides makes it hollow."""
    mesh: float = 0
    """The pitch of the holes in it; 0 for none."""
    bars: float = 0.35
    """The share of the pitch that is not hole."""
    grain: float = 0
    """How much its density varies, as in wood."""

    def depth(self, points: tuple[np.ndarray, ...]) -> np.ndarray:
        """About how far the points lie inside its outer surface."""
        a, b, c = self.along(points)
        across = (
            self.half_sides[1] - np.hypot(b, c)
            if self.round
            else np.minimum(self.half_sides[1] - abs(b), self.half_sides[2] - abs(c))
        )
        return np.minimum(self.half_sides[0] - abs(a), across)

    def along(self, points: tuple[np.ndarray, ...]) -> list[np.ndarray]:
        z, y, x = ((at - middle).astype(np.float32) for at, middle in zip(points, self.centre, strict=True))
        return [z * a + y * b + x * c for a, b, c in self.frame.astype(np.float32)]


def _solid(centre: ArrayLike, frame: np.ndarray, half_sides: ArrayLike, density: float) -> Solid:
    return Solid(np.array(centre, float), frame, np.array(half_sides, float), density)


def board(centre: ArrayLike, frame: np.ndarray, half_sides: ArrayLike, dice: Dice) -> Solid:
    wood = _solid(centre, frame, half_sides, dice((0.6, 0.9), (0.25, 2.2)))
    return wood._replace(grain=dice((0.08, 0.15), (0, 0.35)) * dice.chance(1, 0.6))


def cage(centre: ArrayLike, frame: np.ndarray, dice: Dice) -> Solid:
    half_sides = [dice((11, 14), (6, 20)), dice((6, 8), (3.5, 11)), dice((5, 6), (3.5, 11))]
    return _solid(centre, frame, half_sides, dice((1.1, 1.5), (0.5, 3)))._replace(
        round=dice.chance(0.3, 0.4),
        wall=dice((0.9, 1.3), (0.4, 3)),
        mesh=dice((2.5, 3.5), (1.5, 7)) * dice.chance(1, 0.55),
        bars=dice((0.35, 0.45), (0.2, 0.7)),
    )


def rod(centre: ArrayLike, frame: np.ndarray, half_length: float, radius: float, density: float) -> Solid:
    return _solid(centre, frame, [half_length, radius, radius], density)._replace(round=True)


def screw(tip: ArrayLike, frame: np.ndarray, dice: Dice) -> list[Solid]:
    length, radius, metal = dice((8, 12), (4, 20)), dice((0.9, 1.3), (0.6, 2.2)), dice((4, 6), (1.5, 12))
    return [
        rod(tip - frame[0] * length / 2, frame, length / 2, radius, metal),
        rod(tip - frame[0] * length, frame, 0.8, 2 * radius, metal),
    ]


def random_solids(size_mm: np.ndarray, dice: Dice) -> list[Solid]:
    """Hardware anywhere, lying along the axes or not."""
    rng, solids = dice.rng, []
    for _ in range(rng.integers(1, 5)):
        place = rng.uniform(0, size_mm)
        frame = np.eye(3)[rng.permutation(3)] if rng.random() < 0.6 else dice.turns(1)[0]
        match rng.integers(7):
            case 0 | 1:
                solids.append(board(place, frame, [dice((0.5, 6)), dice((15, 90)), dice((15, 90))], dice))
            case 2 | 3:
                solids.append(cage(place, frame, dice))
            case 4:
                solids.append(rod(place, frame, dice((8, 60)), dice((0.2, 2.5)), np.exp(dice((-0.5, 2.2)))))
            case 5:
                solids += screw(place, frame, dice)
            case _:
                block = _solid(place, frame, rng.uniform(1.5, 9, 3), np.exp(dice((-0.7, 2.5))))
                solids.append(block._replace(round=dice.chance(0, 0.3)))
    return solids


def paint_solids(solids: list[Solid], shape: Shape, voxel_mm: float, dice: Dice) -> np.ndarray:
    density = np.zeros(shape, np.float32)
    for solid in solids:
        sides = solid.half_sides[[0, 1, 1]] if solid.round else solid.half_sides
        reach = sides @ abs(solid.frame) + voxel_mm
        corner = np.floor((solid.centre - reach) / voxel_mm)
        box = Box.of(2 * reach / voxel_mm + 2).moved(corner) & Box.of(shape)
        if not box.size:
            continue
        points = np.ix_(*((np.arange(span.start, span.stop) + 0.5) * voxel_mm for span in box.slices))
        depth = solid.depth(points)
        depth = np.minimum(depth, solid.wall - depth)
        if solid.mesh:
            bars = [solid.mesh * solid.bars / 2 - abs(at % solid.mesh - solid.mesh / 2) for at in solid.along(points)]
            depth = np.minimum(depth, np.maximum(np.maximum(bars[0], bars[1]), bars[2]))
        inside = np.clip(depth / voxel_mm + 0.5, 0, 1) * solid.density
        if solid.grain:
            inside *= np.maximum(1 + solid.grain * dice.field(box.shape, np.exp(dice.rng.uniform(0, 3, 3))), 0)
        density[box.slices] = np.maximum(density[box.slices], inside)
    return density


def paint_clutter(shape: Shape, voxel_mm: float, dice: Dice) -> np.ndarray:
    """A volume full of things that are no bees: a foam, or grains of one kind, loose or crowded."""
    rng = dice.rng
    if rng.random() < 0.3:
        field = dice.field(shape, dice((2, 9)) * rng.uniform(0.7, 1.5, 3))
        field = field - dice((-0.3, 1.3)) if rng.random() < 0.6 else dice((0.15, 0.6)) - abs(field)
        return np.clip(field * dice((2, 6)), 0, 1).astype(np.float32)
    radii = np.exp(dice((0, 1.7))) * np.array([dice((1, 2.6)) if rng.random() < 0.5 else 1, 1, dice((0.7, 1))])
    size_mm = np.multiply(shape, voxel_mm)
    # On a jittered lattice, so that crowded grains touch rather than pile up.
    pitch = np.cbrt(4.2 * radii.prod() / dice((0.05, 0.75)))
    lattice = np.argwhere(np.ones(np.ceil(size_mm / pitch).astype(int) + 1))
    count = len(lattice)
    grains = Blobs(
        (lattice + rng.normal(0, 0.25, (count, 3)))[:, None] * pitch,
        dice.turns(count)[:, None],
        radii * np.exp(rng.normal(0, dice((0.02, 0.2)), (count, 1, 3))),
        rng.normal(0, 0.1, (count, 1)),
        np.exp(rng.normal(0, dice((0, 0.2)), (count, 1))),
    )
    density = np.zeros(shape, np.float32)
    paint_blobs(density, np.zeros(shape, np.int32), in_voxels(grains, voxel_mm), dice((0, 1)), dice((0.8, 1.5)), 1.0)
    return density
