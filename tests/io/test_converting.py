import numpy as np
import pytest

from swarmseg import io
from swarmseg.errors import InputError
from tests.io.samples import ramp, saved, voxels

every_format = pytest.mark.parametrize("suffix", io.SUFFIXES.values())


@every_format
def test_a_scan_converts_with_its_options_and_reports_progress(suffix, tmp_path):
    shares = []
    out = tmp_path / "new" / f"a{suffix}"
    scan = saved(tmp_path, "a.npz", ramp())
    io.convert(scan, out, axes="xyz", voxel_mm="1.2,0.6,0.6", progress=lambda _, done: shares.append(done))
    np.testing.assert_array_equal(voxels(out), ramp().T)
    assert io.read(out).voxel_mm == (1.2, 0.6, 0.6)
    assert (shares[0], shares[-1], list(out.parent.iterdir())) == (0, 1, [out])


@every_format
def test_nothing_is_replaced_without_overwrite_and_never_the_scan(suffix, tmp_path):
    out = tmp_path / f"out{suffix}"
    io.convert(saved(tmp_path, "a.npy", ramp()), out)
    other = saved(tmp_path, "a.h5", ramp() + 1)
    with pytest.raises(InputError, match="--overwrite"):
        io.convert(other, out)
    with pytest.raises(InputError, match="would overwrite"):
        io.convert(out, out, overwrite=True)
    np.testing.assert_array_equal(voxels(out), ramp())
    io.convert(other, out, overwrite=True)
    np.testing.assert_array_equal(voxels(out), ramp() + 1)


def test_neither_a_slice_of_the_scan_nor_a_folder_of_other_things_is_replaced(tmp_path):
    scan = saved(tmp_path, "slices", ramp())
    with pytest.raises(InputError, match="would overwrite"):
        io.convert(scan, scan / "s1.tif", overwrite=True)
    (tmp_path / "notes.zarr").mkdir()
    with pytest.raises(InputError, match="not a Zarr store"):
        io.convert(scan, tmp_path / "notes.zarr", overwrite=True)


@every_format
def test_a_conversion_that_fails_leaves_the_old_file_and_nothing_else(suffix, tmp_path):
    out = tmp_path / "out" / f"a{suffix}"
    io.convert(saved(tmp_path, "a.npy", ramp(dtype="float32")), out, labels=True)
    with pytest.raises(InputError, match="whole numbers"):
        io.convert(saved(tmp_path, "a.h5", ramp() / 2), out, labels=True, overwrite=True)
    np.testing.assert_array_equal(voxels(out), ramp(dtype="uint32"), strict=True)
    assert list(out.parent.iterdir()) == [out]
