"""NIfTI-1 and NIfTI-2. nibabel parses the header, and the voxels are streamed."""

import gzip
from dataclasses import replace
from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from swarmseg.io.contiguous import deflated, plain
from swarmseg.io.damage import damaged
from swarmseg.io.geometry import RAS_TO_LPS, placement_from
from swarmseg.io.options import Options
from swarmseg.io.rescaling import rescaled, rescaled_type
from swarmseg.io.stored import Stored
from swarmseg.io.units import FLOAT32_DIGITS, calibration

_UNIT_MM = {1: 1000.0, 2: 1.0, 3: 0.001}


def read(path: Path, options: Options) -> Stored:
    packed = path.suffix.lower() == ".gz"
    with gzip.open(path) if packed else path.open("rb") as file:
        header = _header(path, file.read(Nifti2Header.sizeof_hdr))
    shape = tuple(map(int, header.get_data_shape()))[::-1]
    axes, dtype = "xyztc??"[: len(shape)][::-1], header.get_data_dtype()
    if dtype.names:
        shape, axes, dtype = (*shape, len(dtype.names)), axes + "s", np.dtype(np.uint8)
    offset = header.get_data_offset() or header.single_vox_offset
    stored = deflated(path, shape, dtype, axes, skip=offset) if packed else plain(path, shape, dtype, axes, offset)
    return _with_geometry(_with_scaling(stored, header), header)


def _header(path: Path, block: bytes) -> Nifti1Header:
    for kind in (Nifti1Header, Nifti2Header):
        if kind.may_contain_header(block):
            # nibabel's checks print, and turn a voxel size of 0 into 1.
            return kind(block[: kind.sizeof_hdr], check=False)
    raise damaged(path.name, "it does not start with a NIfTI header")


def _with_scaling(stored: Stored, header: Nifti1Header) -> Stored:
    slope, intercept = header.get_slope_inter()
    if slope is None:
        return stored
    dtype = rescaled_type(stored.dtype, [(slope, intercept)])
    return replace(stored, dtype=dtype, read=lambda region: rescaled(stored.read(region), (slope, intercept), dtype))


def _with_geometry(stored: Stored, header: Nifti1Header) -> Stored:
    unit = _UNIT_MM.get(int(header["xyzt_units"]) % 8)
    sides, placement = np.abs(header["pixdim"][1:4].astype(float)), None
    if header["sform_code"] > 0 or header["qform_code"] > 0:
        header["pixdim"][:4] = (-1 if header["pixdim"][0] < 0 else 1, *sides)
        affine = header.get_sform() if header["sform_code"] > 0 else header.get_qform()
        steps = affine[:3, :3].T * RAS_TO_LPS
        placement = placement_from(affine[:3, 3] * RAS_TO_LPS * (unit or 1), steps)
        if placement and (np.all(sides == 1) or not sides.all()):
            sides = np.linalg.norm(steps, axis=1)
    if unit is None and np.allclose(sides, 1):
        return replace(stored, placement=placement)
    return replace(stored, voxel_mm=calibration(sides[::-1] * (unit or 1), FLOAT32_DIGITS), placement=placement)
