"""The mean of a vote network's outputs for mirrored copies of a block. It errs less than any one of them."""

import numpy as np

from swarmseg.compiled import compiled
from swarmseg.inference.runtime import Runtime
from swarmseg.model import layout

_MIRRORS = ((), (0, 1), (1, 2), (0, 2))


def mirrored(runtime: Runtime) -> Runtime:
    def run(grey: np.ndarray) -> np.ndarray:
        total = np.zeros((*(side // layout.CELL for side in grey.shape), layout.CHANNELS), np.float32)
        for axes in _MIRRORS:
            _add(total, np.flip(runtime(np.ascontiguousarray(np.flip(grey, axes))), axes), *_channel_map(axes))
        return total

    return run


def _channel_map(axes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Mirroring also swaps the voxels within each cell, and reverses their steps along those axes."""
    channels, signs = np.arange(layout.CHANNELS), np.ones(layout.CHANNELS, np.float32)
    for part in (layout.LOGITS, layout.OFFSETS):
        channels[part] = np.flip(channels[part].reshape(*[layout.CELL] * 3, -1), axes).ravel()
    signs[layout.OFFSETS] = np.tile([-1 if axis in axes else 1 for axis in range(3)], layout.CELL_VOXELS)
    return channels, signs / len(_MIRRORS)


@compiled
def _add(total: np.ndarray, output: np.ndarray, channels: np.ndarray, weights: np.ndarray) -> None:
    for z, y, x in np.ndindex(total.shape[:3]):
        for channel in range(len(channels)):
            total[z, y, x, channel] += weights[channel] * output[z, y, x, channels[channel]]
