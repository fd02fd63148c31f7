"""A labelled volume on the working grid, ready to be cropped."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.ndimage

from swarmseg.boxes import Box, as_shape
from swarmseg.measurement.shapes import Shapes, measure_shapes
from swarmseg.volume import Volume, from_array, id_type

GREY_STEP = np.float32(1 / 4096)
"""Scaled grey values are held as 16-bit multiples of this, which halves their memory."""

_WHOLE_SCANS_FROM = 5


@dataclass(frozen=True, eq=False)
class Example:
    grey: np.ndarray
    labels: np.ndarray
    heads: np.ndarray
    """Row n is the head direction of the id n + 1; NaN where it is not known."""

    @classmethod
    def of(cls, grey: np.ndarray, labels: np.ndarray, heads: np.ndarray) -> Example:
        ids = labels.astype(id_type(len(heads)), order="C")
        return cls(np.rint(grey / GREY_STEP).astype(np.int16, order="C"), ids, heads)

    @property
    def box(self) -> Box:
        return Box.of(self.grey.shape)

    @cached_property
    def shapes(self) -> Shapes:
        return measure_shapes(from_array(self.labels), len(self.heads))

    @cached_property
    def centres(self) -> np.ndarray:
        """The centroids of the objects that are present."""
        return self.shapes.centroid[self.shapes.voxels > 0]

    def scaled(self) -> Volume:
        return from_array(self.grey).map(lambda steps: steps * GREY_STEP, np.float32)

    def cropped(self, box: Box) -> Example:
        return Example(self.grey[box.slices].copy(), self.labels[box.slices].copy(), self.heads)

    def peaks(self) -> np.ndarray:
        """The brightest mean over 4³ voxels in each object."""
        smooth = scipy.ndimage.uniform_filter(self.grey * GREY_STEP, 4)
        peaks = np.full(len(self.heads) + 1, -np.inf)
        np.maximum.at(peaks, self.labels[self.labels > 0], smooth[self.labels > 0])
        return peaks[1:][self.shapes.voxels > 0]


def split_regions(examples: list[Example], share: float) -> list[tuple[Box | None, Box | None]]:
    """For each example, the box to train on and the box to validate on. They share no voxel.

    Of many scans, whole ones are held out, which is the more honest test. Of a few, each gives up the far
    end of its longest axis, with `share` of its labelled voxels.
    """
    labelled = [n for n, example in enumerate(examples) if len(example.centres)]
    if len(labelled) < _WHOLE_SCANS_FROM:
        return [_cut(example, share) if n in labelled else (example.box, None) for n, example in enumerate(examples)]
    count = max(round(share * len(labelled)), 1)
    labelled.sort(key=lambda n: len(examples[n].centres))  # So that sparse and crowded scans are both held out.
    held = {labelled[int((n + 0.5) * len(labelled) / count)] for n in range(count)}
    return [(None, example.box) if n in held else (example.box, None) for n, example in enumerate(examples)]


def _cut(example: Example, share: float) -> tuple[Box, Box]:
    shape = example.grey.shape
    axis = 2 - int(np.argmax(shape[::-1]))
    below = np.cumsum(np.count_nonzero(example.labels, axis=tuple({0, 1, 2} - {axis})))
    plane = int(np.clip(np.searchsorted(below, (1 - share) * below[-1]), 1, shape[axis] - 1))
    along = np.arange(3) == axis
    return Box.of(np.where(along, plane, shape)), Box(as_shape(along * plane), as_shape(shape))
