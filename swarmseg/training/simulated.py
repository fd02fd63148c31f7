"""Simulated scans to train on."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from swarmseg.boxes import as_shape
from swarmseg.model.card import Scale
from swarmseg.preprocessing.grey import GreyScale, find_grey_scale
from swarmseg.preprocessing.resample import resample
from swarmseg.progress import Progress
from swarmseg.simulation.dice import Dice
from swarmseg.simulation.imaging import image
from swarmseg.simulation.scenes import training_piece
from swarmseg.training.examples import Example
from swarmseg.volume import from_array

_VOXEL_MM, _BEE_MM = 0.6, 13.0
SIMULATED_SCALE = Scale(
    voxel_mm=(_VOXEL_MM,) * 3,
    scan_voxel_mm=(_VOXEL_MM,) * 3,
    object_voxels=540,
    object_length_voxels=_BEE_MM / _VOXEL_MM,
)
_SIDE = 80
_MOST_HELD_OUT = 80


def simulate_examples(count: int, validate: bool, seed: int, progress: Progress) -> tuple[list[Example], list[Example]]:
    """`count` pieces to train on and, if asked for, others to validate on."""
    total = count + validate * min(count // 10 + 1, _MOST_HELD_OUT)
    examples = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for example in pool.map(simulate_example, ([seed, n, 1] for n in range(total))):
            examples.append(example)
            progress(f"simulating scan {len(examples)} of {total}", 0)
    return examples[:count], examples[count:]


def simulate_example(seed: list[int]) -> Example:
    dice = Dice(np.random.default_rng(seed), wild=True)
    grey, labels, heads = image(training_piece(_SIDE, _VOXEL_MM, dice), _VOXEL_MM, dice)
    if dice.chance(0, 0.18):
        # A scan with larger voxels or thicker slices, as `segment` would enlarge it.
        zoom = [dice((1.15, 1.9))] * 3 if dice.chance(0, 0.6) else [dice((1.3, 2.6)), 1, 1]
        coarse = resample(from_array(grey), as_shape(np.divide(grey.shape, zoom).round()))
        coarse += dice.mostly_low((0, 0), (0, 0.15)) * dice.rng.standard_normal(coarse.shape, np.float32)
        grey = resample(from_array(coarse), grey.shape)
    # A piece with few bees is either a scan of its own, or part of one that is scaled by its other bees.
    alone = len(heads) > 60 or dice.chance(0, 0.5)
    scale = find_grey_scale(from_array(grey)) if alone else GreyScale(0, dice((0.6, 1.0)))
    return Example.of(scale(grey), labels, heads)
