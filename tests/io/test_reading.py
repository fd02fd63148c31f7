"""What holds for every format."""

import gc
import gzip
import itertools
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
import zarr

from swarmseg import io
from swarmseg.io import contiguous
from swarmseg.io.inflating import Inflater
from tests.io.samples import SCANS, ramp, refusal, saved, voxels, zipped


@pytest.mark.parametrize("name", SCANS)
def test_any_box_of_any_format_reads_from_several_threads(name, tmp_path):
    truth = ramp()
    scan = io.read(saved(tmp_path, name, truth))
    assert (scan.shape, scan.dtype, scan.name) == (truth.shape, truth.dtype, name)
    boxes = list(scan.box.split((2, 4, 3)))[::-1]
    with ThreadPoolExecutor(4) as threads:
        for box, read in zip(boxes, threads.map(scan.read, boxes), strict=True):
            np.testing.assert_array_equal(read, truth[box.slices], strict=True)


@pytest.mark.filterwarnings("error::ResourceWarning", "error::pytest.PytestUnraisableExceptionWarning")
def test_no_format_leaves_a_file_open(tmp_path):
    for name in SCANS:
        (folder := tmp_path / name).mkdir()
        io.read(saved(folder, name, ramp()))[1]
    gc.collect()


@pytest.mark.parametrize("axes", ["".join(order) for order in itertools.permutations("zyx")])
def test_axes_names_the_order_of_the_file_and_the_voxel_size_follows(axes, tmp_path):
    metadata = {"axes": "ZYX", "unit": "mm", "spacing": 4}
    tifffile.imwrite(tmp_path / "a.tif", ramp(), imagej=True, resolution=(1, 0.5), metadata=metadata)
    scan = io.read(tmp_path / "a.tif", axes=axes.upper())
    np.testing.assert_array_equal(scan, np.einsum(f"{axes}->zyx", ramp()))
    assert scan.voxel_mm == tuple(dict(zip(axes, (4, 2, 1), strict=True))[axis] for axis in "zyx")
    assert (scan.chunk is None) == axes.startswith("z")


@pytest.mark.parametrize("axes", ["zy", "zyy", "abc", "zyxc"])
def test_axes_that_do_not_fit_are_refused(axes, tmp_path):
    assert "--axes" in refusal(saved(tmp_path, "a.npy", ramp()), axes=axes)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.h5", "shaped.tif", "v2.zarr"])
def test_axes_of_length_one_are_dropped(name, tmp_path):
    scan = ramp((1, 5, 1, 6, 7))
    if name == "v2.zarr":
        zarr.create_array(tmp_path / name, data=scan)
    else:
        saved(tmp_path, name, scan)
    np.testing.assert_array_equal(voxels(tmp_path / name), ramp())


@pytest.mark.parametrize("axes", ["czyx", "zcyx", "zyxc"])
@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.h5"])
def test_a_fourth_axis_must_be_named_and_a_channel_picked(name, axes, tmp_path):
    channels = ramp((2, 5, 6, 7))
    path = saved(tmp_path, name, np.einsum(f"czyx->{axes}", channels).copy())
    assert "--axes" in refusal(path)
    assert "2 channels, 0 to 1. Pick one with --channel" in refusal(path, axes=axes)
    assert "no channel 2" in refusal(path, axes=axes, channel=2)
    np.testing.assert_array_equal(voxels(path, axes=axes, channel=1), channels[1])


@pytest.mark.parametrize("axes", ["zyx", "yzx", "xyz"])
@pytest.mark.parametrize("name", ["a.nii.gz", "gzip.nrrd", "zlib.mha", "v7.mat"])
def test_a_walk_in_order_inflates_each_byte_once_in_little_memory(name, axes, tmp_path, monkeypatch):
    inflated = []

    class Counting(Inflater):
        def read(self, size):
            inflated.append(size)
            return super().read(size)

    monkeypatch.setattr(contiguous, "Inflater", Counting)
    path = saved(tmp_path, name, truth := np.ones((128, 128, 128), "uint16"))
    scan = io.read(path, axes=axes)
    tracemalloc.start()
    total = sum(int(scan.read(box).sum()) for box in scan.pieces(2**16))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == truth.size
    assert truth.nbytes <= sum(inflated) < truth.nbytes + 2000
    assert peak < truth.nbytes / 4


def test_joined_gzip_streams_read_as_one(tmp_path):
    content = saved(tmp_path, "a.nii", ramp()).read_bytes()
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(content[:500]) + gzip.compress(content[500:]))
    np.testing.assert_array_equal(voxels(tmp_path / "a.nii.gz"), ramp())


@pytest.mark.parametrize("name", ["shaped.tif", "a.mhd", "gzip.nhdr", "v2.zarr", "a.h5", "frames.dcm"])
def test_a_zip_may_hold_a_scan_of_any_format_and_leaves_nothing_behind(name, tmp_path):
    (tmp_path / "upload").mkdir()
    saved(tmp_path / "upload", name, ramp())
    path = zipped(tmp_path / "upload", "study/")
    scan = io.read(path, confine=tmp_path)
    gc.collect()
    np.testing.assert_array_equal(scan, ramp())
    del scan
    gc.collect()
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["upload", "upload.zip"]


def test_a_folder_of_several_scans_lists_them(tmp_path):
    for number in (1, 2):
        tifffile.imwrite(tmp_path / f"cube{number}.tif", ramp() + number)
    assert "1 (cube1.tif); 2 (cube2.tif). Pick one with --series" in refusal(tmp_path)
    np.testing.assert_array_equal(voxels(tmp_path, series="2"), ramp() + 2)


def test_what_is_no_scan_is_refused_with_the_cause(tmp_path):
    assert "does not exist" in refusal(tmp_path / "a.tif")
    assert "holds no scan" in refusal(tmp_path)
    (tmp_path / "a.tif").touch()
    assert "a.tif is empty" in refusal(tmp_path / "a.tif")
    (tmp_path / "a.txt").write_text("bees")
    assert "no known format" in refusal(tmp_path / "a.txt")
    (tmp_path / "a.png").write_text("bees")
    assert "2D picture" in refusal(tmp_path / "a.png")
    assert "2D picture (6×7)" in refusal(saved(tmp_path, "a.npy", ramp((1, 6, 7))))
    assert "real numbers" in refusal(saved(tmp_path, "a.npy", ramp(dtype="complex64")))
    assert "real numbers" in refusal(saved(tmp_path, "v5.mat", ramp() * 1j))


def test_reading_a_tiff_loads_no_other_format_and_a_damaged_one_prints_nothing(tmp_path):
    path = saved(tmp_path, "bare-lzw.tiff", ramp())
    (tmp_path / "cut.tif").write_bytes(path.read_bytes()[:600])
    script = (
        "import contextlib, sys\nfrom swarmseg import io\nio.read(sys.argv[1])[:]\n"
        "with contextlib.suppress(ValueError): io.read(sys.argv[2])\n"
        "print(*{'h5py', 'nibabel', 'nrrd', 'pydicom', 'PIL', 'scipy', 'zarr', 'torch'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-Xdev", "-c", script, path, tmp_path / "cut.tif"], capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"", b"")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, "a") for name in ["a.ome.tif", "a.NII.GZ", "a.seg.nrrd", "a.ome.zarr", "a.zarr.zip", "x/a/"]),
        ("scan_0.6mm.tif", "scan_0.6mm"),
        ("scan_0.6mm", "scan_0.6mm"),
        ("a.labels.tif", "a.labels"),
    ],
)
def test_a_stem_loses_only_the_suffixes_of_the_format(name, expected):
    assert io.stem(name) == expected
