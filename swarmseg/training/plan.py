"""Everything that is decided before the first step: the data, the split, the grid and the start."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from swarmseg.boxes import Box
from swarmseg.config import Recipe
from swarmseg.errors import InputError, by
from swarmseg.model.card import Card, Scale
from swarmseg.model.folder import Model
from swarmseg.pipeline.predict import local_predictor
from swarmseg.pipeline.prepare import prepare
from swarmseg.pipeline.workspace import Workspace
from swarmseg.preprocessing.resample import resample_labels, working_shape
from swarmseg.progress import Progress
from swarmseg.tiling import tile
from swarmseg.training.batches import FixedCubes, RandomCrops, Sampler
from swarmseg.training.examples import Example, split_regions
from swarmseg.training.labelled import Labelled
from swarmseg.training.review import review
from swarmseg.training.scale import choose_scale, voxel_of
from swarmseg.training.simulated import SIMULATED_SCALE, simulate_examples
from swarmseg.volume import from_array

_HIGHEST_AIR_LEVEL = 0.25


@dataclass(frozen=True)
class Plan:
    card: Card
    sampler: Sampler
    validation: list[Example]
    facts: dict[str, Any]


def make_plan(
    items: list[Labelled],
    recipe: Recipe,
    parent: Model | None,
    vouched: bool,
    device: str,
    seed: int,
    progress: Progress,
) -> Plan:
    votes = recipe.network == "votes"
    scale = choose_scale(items, keep_grid=not votes) if items else SIMULATED_SCALE
    examples = [_on_working_grid(item, scale, recipe) for item in items]
    # What the parent knows of heads and of confidence holds for bees only.
    parent = parent if scale.object_length_voxels else None
    if parent:
        examples = [
            review(example, item.scan.name, local_predictor(parent, device), vouched)
            for example, item in zip(examples, items, strict=True)
        ]
    regions = split_regions(examples, recipe.validation)
    training = [e.cropped(box) for e, (box, _) in zip(examples, regions, strict=True) if box]
    validation = [e.cropped(box) for e, (_, box) in zip(examples, regions, strict=True) if box]
    simulated, held_out = simulate_examples(recipe.simulated_scans, not items, seed, progress)
    facts: dict[str, Any] = {
        "scans": [
            {"name": item.scan.name, "objects": len(item.heads), "training": boxes[0], "validation": boxes[1]}
            for item, boxes in zip(items, regions, strict=True)
        ],
        "working_voxel_mm": scale.voxel_mm if scale.calibrated else None,
    }

    sampler: Sampler
    if recipe.sampling == "cubes":
        tilings = [tile(example.box.shape, recipe.cube, recipe.overlap) for example in examples]
        trained_on = [tiling for tiling, (box, _) in zip(tilings, regions, strict=True) if box]
        cubes = [
            (example, box)
            for example, tiling in zip(training, trained_on, strict=True)
            for box in _cubes_within([t.read for t in tiling], example.box)
        ]
        sampler = FixedCubes(cubes, recipe, seed)
        facts |= {"cubes": sum(map(len, tilings)), "training_cubes": len(sampler.views)}
    else:
        sampler = RandomCrops(training, simulated, recipe, seed)

    peaks = np.concatenate([[np.inf], *(example.peaks() for example in training)])
    card = Card(
        architecture=recipe.architecture,
        scale=scale,
        air_level=min(0.6 * np.quantile(peaks, 0.02, method="lower"), _HIGHEST_AIR_LEVEL),
        heads=votes and any(np.isfinite(example.heads).any() for example in training + simulated),
        confidence=parent.card.confidence if parent else None,
    )
    return Plan(card, sampler, validation + held_out, facts | {"epoch_steps": sampler.epoch_steps})


def _cubes_within(cubes: list[Box], region: Box) -> list[Box]:
    """The cubes that keep clear of the validation region, or the first if the region is thinner than one."""
    return [cube for cube in cubes if cube & region == cube] or cubes[:1]


def _on_working_grid(item: Labelled, scale: Scale, recipe: Recipe) -> Example:
    shape = working_shape(item.scan.shape, voxel_of(item), scale.voxel_mm)
    if max(shape) < 2 * recipe.stride:
        raise InputError(f"{item.scan.name} is only {by(item.scan.shape)}, too small to train and validate on.")
    grey = np.asarray(prepare(item.scan, shape, Workspace()))
    return Example.of(grey, resample_labels(from_array(item.labels), shape), item.heads)
