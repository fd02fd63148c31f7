"""The random draws of one simulated scan."""

from dataclasses import dataclass

import numpy as np
import scipy.ndimage
from scipy.spatial.transform import Rotation

from swarmseg.boxes import Shape
from swarmseg.preprocessing.resample import resample
from swarmseg.volume import from_array

Range = tuple[float, float]


@dataclass(frozen=True)
class Dice:
    rng: np.random.Generator
    wild: bool
    """Whether to draw far beyond what is realistic, as training does."""

    def __call__(self, typical: Range, wild: Range | None = None) -> float:
        return float(self.rng.uniform(*(wild if self.wild and wild else typical)))

    def mostly_low(self, typical: Range, wild: Range) -> float:
        low, high = wild if self.wild else typical
        return float(low + (high - low) * self.rng.random() ** 2)

    def chance(self, typical: float, wild: float) -> bool:
        return bool(self.rng.random() < (wild if self.wild else typical))

    def turns(self, count: int) -> np.ndarray:
        return Rotation.from_quat(self.rng.normal(size=(count, 4))).as_matrix().reshape(count, 3, 3)

    def field(self, shape: Shape, grain_voxels: float | np.ndarray) -> np.ndarray:
        """Smooth noise with a standard deviation of 1."""
        coarse = np.ceil(np.divide(shape, np.maximum(grain_voxels, 1))).astype(int) + 1
        noise = scipy.ndimage.gaussian_filter(self.rng.standard_normal(coarse, np.float32), 0.6)
        smooth = resample(from_array(noise), shape)
        return smooth / (smooth[::3, ::3, ::3].std() + 1e-6)
