"""Crops with their targets, in the layout of the network's output."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from swarmseg.augmentation import View, blank_box, free_turn, quarter_turn, symmetry, vary_grey
from swarmseg.boxes import Box
from swarmseg.compiled import compiled
from swarmseg.config import Recipe
from swarmseg.model.layout import CELL, CELL_VOXELS
from swarmseg.tiling import aligned_blocks
from swarmseg.training.examples import GREY_STEP, Example

_VALIDATION_BLOCK = 128


class Crop(NamedTuple):
    grey: np.ndarray
    ids: np.ndarray
    cover: np.ndarray
    centres: np.ndarray
    """Row n belongs to the id n + 1, here and in `heads`."""
    heads: np.ndarray


class Batch(NamedTuple):
    grey: np.ndarray
    """(crop, 1, z, y, x)."""
    cover: np.ndarray
    """One row a cell of the output: how much of each of its voxels is bee."""
    cells: np.ndarray
    """The rows that hold any bee voxel. The arrays below have one row for each of these."""
    is_bee: np.ndarray
    offsets: np.ndarray
    along: np.ndarray
    """How far each voxel lies towards its bee's head; 0 where that is not known."""


def cut(example: Example, view: View) -> Crop:
    grey, ids, cover = view.sample(example.grey, example.labels)
    heads = view.vectors(example.heads)
    heads /= np.linalg.norm(heads, axis=1, keepdims=True)
    return Crop(grey * GREY_STEP, ids, cover, view.points(example.shapes.centroid), np.nan_to_num(heads))


def collate(crops: Sequence[Crop], votes: bool) -> Batch:
    grey = np.stack([crop.grey for crop in crops])[:, None]
    if not votes:
        return Batch(grey, np.stack([crop.cover for crop in crops]).reshape(-1, 1), *[np.empty(0, np.float32)] * 4)
    parts = [_by_cell(crop.ids, crop.cover, crop.centres, crop.heads, n) for n, crop in enumerate(crops)]
    return Batch(grey, *map(np.concatenate, zip(*parts, strict=True)))


@compiled
def _by_cell(
    ids: np.ndarray, cover: np.ndarray, centres: np.ndarray, heads: np.ndarray, crop: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """One crop's part of a batch's targets."""
    total = ids.size // CELL_VOXELS
    covers, cells = np.empty((total, CELL_VOXELS), np.float32), np.empty(total, np.int64)
    is_bee = np.empty((total, CELL_VOXELS), np.float32)
    offsets, along = np.empty((total, CELL_VOXELS, 3), np.float32), np.zeros((total, CELL_VOXELS), np.float32)
    count = 0
    for cell, (k, j, i) in enumerate(np.ndindex(ids.shape[0] // CELL, ids.shape[1] // CELL, ids.shape[2] // CELL)):
        used = False
        for voxel in range(CELL_VOXELS):
            at = CELL * k + (voxel >> 2), CELL * j + (voxel >> 1 & 1), CELL * i + (voxel & 1)
            row = ids[at] - 1
            covers[cell, voxel], is_bee[count, voxel] = cover[at], row >= 0
            used |= row >= 0
            for axis in range(3):
                offsets[count, voxel, axis] = centres[row, axis] - at[axis] if row >= 0 else 0
                along[count, voxel] -= offsets[count, voxel, axis] * heads[row, axis] if row >= 0 else 0
        cells[count] = crop * total + cell
        count += used
    return covers, cells[:count], is_bee[:count], offsets[:count], along[:count]


class Sampler(Protocol):
    """A step's batch depends only on the seed and the step, so batches can be made in any order."""

    epoch_steps: int

    def __call__(self, step: int) -> Batch: ...


class RandomCrops:
    """Crops from anywhere, mostly around objects, turned and varied at random."""

    def __init__(self, real: list[Example], simulated: list[Example], recipe: Recipe, seed: int) -> None:
        self.real, self.simulated, self.recipe, self.seed = real, simulated, recipe, seed
        self.epoch_steps = recipe.epoch_steps
        shares = np.sqrt([len(example.centres) + 1 for example in real])
        self.shares = shares / shares.sum()

    def __call__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        return collate([self._crop(rng) for _ in range(self.recipe.batch)], self.recipe.network == "votes")

    def _crop(self, rng: np.random.Generator) -> Crop:
        # Simulated scans already differ in scale and quality, so they need less help.
        if self.real and (not self.simulated or rng.random() < 0.5):
            example, turned, strength = self.real[rng.choice(len(self.real), p=self.shares)], 0.6, 1.0
        else:
            example, turned, strength = self.simulated[rng.integers(len(self.simulated))], 0.1, 0.25
        side, shape = self.recipe.cube, np.array(example.grey.shape)
        centre = rng.uniform(0, shape)
        if len(example.centres) and rng.random() < 0.7:
            centre = rng.choice(example.centres) + rng.uniform(-side / 3, side / 3, 3)
        slack = shape - side
        corner = np.clip(centre - side / 2, np.minimum(slack, 0) - 2, np.maximum(slack, 0) + 2).round()
        matrix = free_turn(rng, 1.25 if strength == 1 else 1.1) if rng.random() < turned else symmetry(rng)
        crop = cut(example, View.of(Box.of((side,) * 3).moved(corner), matrix))
        grey = vary_grey(crop.grey, rng, strength)
        if rng.random() < 0.06:
            blank = blank_box((side,) * 3, rng).slices
            grey[blank], crop.ids[blank], crop.cover[blank] = rng.choice([0, rng.uniform(-1, 0.2)]), 0, 0
        return crop._replace(grey=grey)


class FixedCubes:
    """The tiler's cubes, each once an epoch, and perhaps a turned copy of each."""

    def __init__(self, cubes: list[tuple[Example, Box]], recipe: Recipe, seed: int) -> None:
        self.recipe, self.seed = recipe, seed
        rng, whole = np.random.default_rng(seed), Box.of((recipe.cube,) * 3)
        self.views = [(example, View.of(whole.moved(box.start))) for example, box in cubes]
        if recipe.turned_copies:
            self.views += [(example, view._replace(matrix=quarter_turn(rng))) for example, view in self.views]
        self.epoch_steps = -(-len(self.views) // recipe.batch)

    def __call__(self, step: int) -> Batch:
        epoch, first = divmod(step, self.epoch_steps)
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.views))
        chosen = order[first * self.recipe.batch :][: self.recipe.batch]
        return collate([cut(*self.views[n]) for n in chosen], self.recipe.network == "votes")


def validation_batches(examples: list[Example], recipe: Recipe) -> list[Batch]:
    """The examples as they are, neither turned nor varied."""
    return [
        collate([cut(example, View.of(tile.read))], recipe.network == "votes")
        for example in examples
        for tile in aligned_blocks(example.box.shape, _VALIDATION_BLOCK, 0, recipe.stride)
    ]
