"""Parallel-beam projection and filtered back-projection about the z axis.

Volumes here are (y, x, z) and sinograms (view, detector, z): every slice has the same geometry, so each
weight is applied to a whole column at once. scikit-image would work slice by slice, and rotate each anew.
"""

import numpy as np
import scipy.fft

from swarmseg.compiled import compiled

_SLICES = 64


def project(columns: np.ndarray, angles: np.ndarray) -> np.ndarray:
    detectors = int(np.hypot(*columns.shape[:2])) + 6
    sinogram = np.empty((len(angles), detectors, columns.shape[2]), np.float32)
    for first in range(0, columns.shape[2], _SLICES):  # So that the part in use stays in the cache.
        part = np.ascontiguousarray(columns[:, :, first : first + _SLICES])
        rays = np.zeros((len(angles), detectors, part.shape[2]), np.float32)
        _trace(part, rays, angles, False)
        sinogram[:, :, first : first + _SLICES] = rays
    return sinogram


def reconstruct(sinogram: np.ndarray, angles: np.ndarray, height: int, width: int) -> np.ndarray:
    """The angles are spread evenly over half a turn."""
    detectors = sinogram.shape[1]
    padded = scipy.fft.next_fast_len(2 * detectors, real=True)
    # The ramp is taken from its kernel in space; sampled in frequency, it would shift every grey value.
    lags = abs(np.fft.fftfreq(padded, 1 / padded)).round()
    kernel = np.where(lags == 0, 0.25, -(lags % 2) / (np.pi * np.maximum(lags, 1)) ** 2)
    # Part of the blur of interpolating twice is undone, since a real detector has only its own.
    lift = np.sinc(np.fft.rfftfreq(padded)) ** -2
    ramp = (scipy.fft.rfft(kernel).real * lift * np.pi / len(angles)).astype(np.float32)[:, None]
    columns = np.empty((height, width, sinogram.shape[2]), np.float32)
    for first in range(0, sinogram.shape[2], _SLICES):
        spectrum = scipy.fft.rfft(sinogram[:, :, first : first + _SLICES], padded, axis=1) * ramp
        rays = np.ascontiguousarray(scipy.fft.irfft(spectrum, padded, axis=1)[:, :detectors])
        part = np.zeros((height, width, rays.shape[2]), np.float32)
        _trace(part, rays, angles, True)
        columns[:, :, first : first + _SLICES] = part
    return columns


@compiled
def _trace(columns: np.ndarray, rays: np.ndarray, angles: np.ndarray, backwards: bool) -> None:
    height, width, depth = columns.shape
    cosines, sines = np.cos(angles), np.sin(angles)
    for y, view in np.ndindex(height, len(angles)):
        cos, sin = cosines[view], sines[view]
        # A voxel's shadow narrows towards the diagonal; a fixed width would print a moiré on those views.
        narrow = max(abs(cos), abs(sin))
        for x in range(width):
            at = (x - (width - 1) / 2) * cos + (y - (height - 1) / 2) * sin + (rays.shape[1] - 1) / 2
            first = int(at)
            if backwards:
                near, far = np.float32(1 + first - at), np.float32(at - first)
                for z in range(depth):
                    columns[y, x, z] += near * rays[view, first, z] + far * rays[view, first + 1, z]
            else:
                near = np.float32(max(1 - (at - first) / narrow, 0) / narrow)
                far = np.float32(max(1 - (1 + first - at) / narrow, 0) / narrow)
                for z in range(depth):
                    rays[view, first, z] += near * columns[y, x, z]
                for z in range(depth):
                    rays[view, first + 1, z] += far * columns[y, x, z]
