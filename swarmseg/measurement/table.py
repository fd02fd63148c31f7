"""bees.csv."""

import numpy as np
import pandas as pd

from swarmseg.boxes import Spacing
from swarmseg.measurement.shapes import Shapes


def bee_table(shapes: Shapes, voxel_mm: Spacing | None, heads: np.ndarray, confidence: np.ndarray) -> pd.DataFrame:
    """One row for each object that has voxels, numbered from 1. Without a voxel size, lengths are empty."""
    voxel = np.array(voxel_mm or (np.nan,) * 3)

    def per_axis(name: str, vectors: np.ndarray) -> dict[str, np.ndarray]:
        return {name.format(axis): column for axis, column in zip("zyx", vectors.T, strict=True)}

    columns = {
        "id": np.cumsum(shapes.voxels > 0),
        **per_axis("{}", shapes.centroid),
        **per_axis("{}_mm", shapes.centroid * voxel),
        "voxels": shapes.voxels,
        "volume_mm3": shapes.voxels * voxel.prod(),
        "length_mm": shapes.length * (1 if voxel_mm else np.nan),
        **per_axis("head_{}", heads),
        "confidence": confidence,
        "at_edge": shapes.at_edge,
    }
    return pd.DataFrame(columns)[shapes.voxels > 0].reset_index(drop=True)
