"""NIfTI-1; NIfTI-2 for sides that it cannot hold."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from swarmseg.io.geometry import RAS_TO_LPS, origin_and_steps
from swarmseg.io.writers.packing import gzipped, write_voxels
from swarmseg.volume import Volume


def write(path: Path, volume: Volume, labels: bool) -> None:
    header = (Nifti1Header if max(volume.shape) < 2**15 else Nifti2Header)(endianness="<")
    header.set_data_shape(volume.shape[::-1])
    header.set_data_dtype(volume.dtype)
    if volume.placement:
        origin, steps = origin_and_steps(volume)
        affine = np.eye(4)
        affine[:3] = (np.vstack([steps, origin]) * RAS_TO_LPS).T
        header.set_qform(affine, "scanner")
        header.set_sform(affine, "scanner")
    if volume.voxel_mm:
        header.set_zooms(volume.voxel_mm[::-1])
        header.set_xyzt_units("mm")
    if labels:
        header.set_intent("label")
    with (
        path.open("wb") as file,
        gzipped(file) if path.suffix.lower() == ".gz" else nullcontext(file) as stream,
    ):
        header.write_to(stream)
        write_voxels(stream, volume)
