"""Truncated files, absurd headers and random damage."""

import contextlib
import gzip
import json
import struct
import subprocess
import sys
import zlib

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from numpy.lib import format as npy

from swarmseg import io
from swarmseg.errors import InputError
from tests.io.samples import FILES, dicom, ramp, refusal, save_slices, saved, voxels

NOISE = np.random.default_rng(0).integers(0, 2**16, (5, 12, 14), "uint16")

CAPPED = """
import json, resource, sys, time
import h5py, nibabel, nrrd, pydicom, scipy.io, zarr
from swarmseg import io
with open("/proc/self/statm") as status:
    cap = int(status.read().split()[0]) * resource.getpagesize() + 2**29
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    start = time.process_time()
    try:
        message = f"read {io.read(path)}"
    except ValueError as error:
        message = "out of memory" if isinstance(error.__cause__, MemoryError) else "refused"
    print(json.dumps([path, message, time.process_time() - start]))
"""


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_file_is_refused_by_name_wherever_it_is_cut(name, tmp_path):
    content = saved(tmp_path, name, NOISE).read_bytes()
    for size in np.linspace(1, len(content) - 8, 25, dtype=int):
        path = tmp_path / f"{size}-{name}"
        path.write_bytes(content[:size])
        try:
            read = voxels(path)
        except InputError:
            assert path.name in refusal(path)
        else:
            np.testing.assert_array_equal(read, NOISE, f"cut at {size}")  # It lost only what follows the voxels.


@pytest.mark.parametrize("name", ["a.nii.gz", "gzip.nrrd", "zlib.mha", "imagej-deflate.tif", "a.npy"])
def test_truncation_shows_on_opening(name, tmp_path):
    path = saved(tmp_path, name, NOISE)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged or truncated"):
        io.read(path)


@pytest.mark.parametrize("name", ["a.nii.gz", "gzip.nrrd", "zlib.mha", "imagej-deflate.tif"])
def test_a_flipped_bit_in_compressed_voxels_is_refused(name, tmp_path):
    path = saved(tmp_path, name, NOISE)
    content = bytearray(path.read_bytes())
    content[-100] ^= 1
    path.write_bytes(content)
    assert f"{name} is damaged" in refusal(path)


def test_a_truncated_zarr_chunk_is_refused(tmp_path):
    chunk = saved(tmp_path, "v2.zarr", NOISE) / "1.1.1"
    chunk.write_bytes(chunk.read_bytes()[:20])
    assert "v2.zarr is damaged" in refusal(tmp_path / "v2.zarr")


def claiming(folder, side):
    """A small file of each format whose header claims a cube of this side."""
    folder.mkdir()
    shape, sizes = (side,) * 3, f"{side} {side} {side}"
    for name in ("bare.TIF", "bare-lzw.tiff", "tiled-big.tif", "imagej.tif"):
        with tifffile.TiffFile(saved(folder, name, ramp()), mode="r+") as tiff:
            for page in tiff.pages:
                for tag in ("ImageWidth", "ImageLength"):
                    page.tags[tag].overwrite(side, dtype=4)
    for name, claim in [
        ("imagej-one-page.tif", "=5\n"),
        ("imagej-deflate.tif", "=5\n"),
        ("a.ome.tif", '="5"'),
        ("shaped.tif", "[5"),
    ]:
        path = saved(folder, name, ramp())
        tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace(claim, claim.replace("5", str(side**2))))
    header = nibabel.Nifti2Header()
    header.set_data_shape(shape)
    (folder / "a.nii").write_bytes(header.binaryblock + bytes(100))
    (folder / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    for name in ("raw.nrrd", "gzip.nrrd", "bzip2.nrrd", "ascii.nrrd", "a.mha", "zlib.mha"):
        path = saved(folder, name, ramp())
        path.write_bytes(path.read_bytes().replace(b"7 6 5", sizes.encode(), 1))
    path = saved(folder, "v5.mat", ramp())
    path.write_bytes(path.read_bytes().replace(struct.pack("=3i", 6, 7, 5), struct.pack("=3i", *shape)))
    with (folder / "a.npy").open("wb") as file:
        npy.write_array_header_1_0(file, {"descr": "<u2", "fortran_order": False, "shape": shape})
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("scan", shape, "u2", chunks=(8, 8, 8))
    zarr.create_array(folder / "a.zarr", shape=shape, chunks=shape, dtype="u2")
    dicom(ramp(), Rows=side % 2**16, NumberOfFrames=side).save_as(folder / "a.dcm", enforce_file_format=True)
    for path in save_slices(folder / "slices", ramp(), "s{}.png").iterdir():
        content = bytearray(path.read_bytes())
        content[16:24] = struct.pack(">2I", side * 20, side * 20)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
        path.write_bytes(content)
    return sorted(folder.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a memory cap")
def test_headers_that_claim_huge_volumes_are_refused_quickly_under_a_memory_cap(tmp_path):
    paths = [path for side in (4000, 60_000) for path in claiming(tmp_path / str(side), side)]
    done = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, timeout=120)
    results = list(map(json.loads, done.stdout.splitlines()))
    assert (len(results), done.stderr) == (len(paths), "")
    assert [result for result in results if result[1] != "refused" or result[2] > 2] == []


def test_a_cube_of_4000_voxels_a_side_is_within_the_limits(tmp_path):
    array = zarr.create_array(tmp_path / "a.zarr", shape=(4000,) * 3, chunks=(1, 4000, 4000), dtype="f4")
    assert io.read(tmp_path / "a.zarr").shape == array.shape


@pytest.mark.parametrize(
    "name",
    [
        "a.mha",
        "zlib.mha",
        "a.mhd",
        "gzip.nrrd",
        "a.nhdr",
        "a.nii",
        "a.npy",
        "imagej.tif",
        "frames.dcm",
        "v5.mat",
        "v7.mat",
    ],
)
def test_a_header_with_random_damage_is_read_or_refused_in_one_line(name, tmp_path, capfd, recwarn):
    rng = np.random.default_rng(1)
    content = saved(tmp_path, name, ramp()).read_bytes()
    pieces = [b"", b"-", b"0", b"\n", b" ", b"=", b"nan", b"1e999", b"99999999999", b"\xff", b"\x00", b"LIST"]
    for attempt in range(150):
        at = rng.integers(min(len(content), 450))
        piece = pieces[rng.integers(len(pieces))]
        path = tmp_path / f"{attempt}-{name}"
        path.write_bytes(content[:at] + piece + content[at + rng.choice([0, 1, len(piece)]) :])
        with contextlib.suppress(InputError):
            scan = io.read(path)
            assert scan[:].shape == scan.shape
            assert scan.voxel_mm is None or all(0 < side < np.inf for side in scan.voxel_mm)
            continue
        refusal(path)
    assert not [warning for warning in recwarn if warning.category is RuntimeWarning]
    assert capfd.readouterr().err == ""
