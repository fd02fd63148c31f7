"""What the model to be fine-tuned makes of the labels."""

from dataclasses import replace

import numpy as np

from swarmseg.errors import InputError
from swarmseg.evaluation.overlap import count_overlap
from swarmseg.measurement.shapes import measure_shapes
from swarmseg.pipeline.predict import Predictor
from swarmseg.pipeline.separate import find_objects
from swarmseg.pipeline.workspace import Workspace
from swarmseg.training.examples import Example
from swarmseg.volume import from_array

_SURE = 0.8
_MOST_UNLABELLED, _STRAYS = 0.25, 10


def review(example: Example, name: str, parent: Predictor, vouched: bool) -> Example:
    """Refuse labels that leave out many plain bees, and add the parent's head directions where none are given.

    Both only where the parent finds most of the labelled objects, since otherwise they are not bees as it knows them.
    """
    if not len(example.centres):
        return example
    found = find_objects(example.scaled(), parent, Workspace())
    overlap = count_overlap(from_array(example.labels), found.labels)
    sure = np.append(False, found.confidence > _SURE)[overlap.found]
    same = sure & (overlap.iou() > 0.5)
    if same.sum() < len(example.centres) / 2:
        return example

    inside = np.append(False, ~measure_shapes(found.labels, len(found.confidence)).at_edge)[overlap.found]
    left_out = (sure & inside & (overlap.true == 0) & (overlap.voxels > 0.8 * overlap.sizes(overlap.found))).sum()
    if not vouched and left_out > _STRAYS + _MOST_UNLABELLED * len(example.centres):
        raise InputError(
            f"{name} has {len(example.centres)} labelled bees but at least {left_out} unlabelled ones, which would be "
            "learnt as background. Crop it to a part where all are labelled, or give --coverage full "
            "if they are no bees."
        )
    if not parent.card.heads or np.isfinite(example.heads).any():
        return example
    heads = example.heads.copy()
    heads[overlap.true[same] - 1] = found.heads[overlap.found[same] - 1]
    return replace(example, heads=heads)
