import tracemalloc
from dataclasses import replace

import ngff_zarr
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr

from swarmseg import io
from swarmseg.errors import InputError
from swarmseg.io import slabs, writing
from swarmseg.io.writers import tiff as tiff_writer
from swarmseg.io.writers import zarr as zarr_writer
from swarmseg.volume import Placement, Volume, from_array
from tests.io.samples import ramp

SIZE = (1.2, 0.6, 0.3)
PLACED = Placement((1.0, -2.0, 3.0), ((0.0, 0.0, -1.0), (-0.8, 0.6, 0.0), (0.6, 0.8, 0.0)))
REFERENCES = {
    ".tif": tifffile.imread,
    ".nii": lambda path: np.asarray(nibabel.load(path, mmap=False).dataobj).T,
    ".nii.gz": lambda path: np.asarray(nibabel.load(path).dataobj).T,
    ".nrrd": lambda path: nrrd.read(str(path), index_order="C")[0],
    ".zarr": lambda path: np.asarray(ngff_zarr.from_ngff_zarr(str(path)).images[0].data),
}
every_format = pytest.mark.parametrize("suffix", REFERENCES)


def written(path, voxels, voxel_mm=SIZE, placement=None, labels=False):
    io.write(path, replace(from_array(voxels, voxel_mm), placement=placement), labels=labels)
    return path


@every_format
@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "uint32", "int64", "float32", "float64"])
def test_the_reference_library_reads_back_every_type(suffix, dtype, tmp_path):
    scan = ramp(dtype=dtype) + np.array(70_000 if dtype == "uint32" else 0, dtype)
    path = written(tmp_path / f"a{suffix}", scan)
    np.testing.assert_array_equal(REFERENCES[suffix](path), scan, strict=True)
    np.testing.assert_array_equal(io.read(path), scan, strict=True)
    assert io.read(path).voxel_mm == SIZE


@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint32"])
@pytest.mark.parametrize("shape", [(3, 64, 64), (4, 8, 9), (8, 9, 3), (3, 4, 4)])
def test_three_or_four_slices_or_columns_never_become_colour(shape, dtype, tmp_path):
    path = written(tmp_path / "a.tif", ramp(shape, dtype))
    with tifffile.TiffFile(path) as tiff:
        assert (tiff.series[0].axes, len(tiff.pages), tiff.pages.first.samplesperpixel) == (
            "ZYX",
            shape[0],
            1,
        )
    np.testing.assert_array_equal(io.read(path), ramp(shape, dtype))


@every_format
@pytest.mark.parametrize("placement", [None, PLACED])
@pytest.mark.parametrize("voxel_mm", [None, SIZE, (1.0, 1.0, 1.0)])
def test_size_and_placement_read_back_and_none_is_made_up(suffix, voxel_mm, placement, tmp_path):
    scan = io.read(written(tmp_path / f"a{suffix}", ramp(), voxel_mm, placement))
    assert scan.voxel_mm == voxel_mm
    if placement:
        assert scan.placement.origin_mm == placement.origin_mm
        np.testing.assert_allclose(scan.placement.directions, placement.directions, atol=1e-6)
    elif not (suffix == ".nrrd" and voxel_mm):  # Slicer takes its voxel size from a placement.
        assert scan.placement is None


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_itk_puts_each_voxel_where_it_belongs(suffix, tmp_path):
    image = SimpleITK.ReadImage(str(written(tmp_path / f"a{suffix}", ramp(), placement=PLACED)))
    corner = (1 - 0.8 * 5 * 0.6 + 0.6 * 6 * 0.3, -2 + 0.6 * 5 * 0.6 + 0.8 * 6 * 0.3, 3 - 4 * 1.2)
    assert image.TransformIndexToPhysicalPoint((6, 5, 4)) == pytest.approx(corner, abs=1e-5)
    assert image[6, 5, 4] == 209


def test_fiji_finds_the_voxel_size_in_its_own_fields(tmp_path):
    with tifffile.TiffFile(written(tmp_path / "a.tif", ramp())) as tiff:
        assert (tiff.imagej_metadata["unit"], tiff.imagej_metadata["spacing"]) == ("mm", 1.2)
        assert tiff.pages.first.resolution == pytest.approx((1 / 0.3, 1 / 0.6))


def test_a_large_volume_becomes_an_ome_bigtiff(tmp_path, monkeypatch):
    monkeypatch.setattr(tiff_writer, "_CLASSIC_BYTES", 100)
    with tifffile.TiffFile(written(tmp_path / "a.tif", ramp())) as tiff:
        assert tiff.is_bigtiff
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in "ZYX"] == list(SIZE)


@pytest.mark.parametrize("labels", [False, True])
def test_the_zarr_pyramid_is_valid_and_averages_grey_values_but_never_ids(labels, tmp_path, monkeypatch):
    monkeypatch.setattr(zarr_writer, "_CHUNK", 4)
    monkeypatch.setattr(zarr_writer, "_BLOCK", (4, 8, 8))
    scan = ramp((12, 8, 20), "uint32" if labels else "float32")
    path = written(tmp_path / "a.zarr", scan, placement=PLACED, labels=labels)
    pyramid = ngff_zarr.from_ngff_zarr(str(path), validate=True, version="0.5")
    assert [image.data.shape for image in pyramid.images] == [(12, 8, 20), (6, 4, 10), (3, 2, 5), (2, 1, 3)]
    quarter = pyramid.images[2]
    expected = scan[::4, ::4, ::4] if labels else scan.reshape(3, 4, 2, 4, 5, 4).mean((1, 3, 5))
    np.testing.assert_array_equal(quarter.data, expected)
    assert quarter.scale == pytest.approx({"z": 4.8, "y": 2.4, "x": 1.2})
    assert quarter.translation["x"] == pytest.approx(1 if labels else 1 + 1.5 * 0.3)
    attributes = zarr.open_group(path, mode="r").attrs.asdict()
    assert ("image-label" in attributes["ome"]) == labels
    if labels:
        ngff_zarr.validate(attributes, version="0.5", model="label")


@every_format
def test_the_same_volume_gives_the_same_bytes(suffix, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        written(tmp_path / folder / f"x{suffix}", ramp(dtype="uint32"))
    first, second = ([f.read_bytes() for f in sorted((tmp_path / d).rglob("*")) if f.is_file()] for d in "ab")
    assert first == second


@every_format
def test_writing_holds_only_a_small_part_of_the_volume(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(slabs, "PIECE_VOXELS", 2**16)
    monkeypatch.setattr(zarr_writer, "_CHUNK", 64)
    monkeypatch.setattr(zarr_writer, "_BLOCK", (64, 64, 64))
    written(tmp_path / f"warm{suffix}", ramp())
    volume = Volume((256, 256, 256), np.dtype("uint16"), lambda box: np.ones(box.shape, "uint16"))
    tracemalloc.start()
    io.write(tmp_path / f"a{suffix}", volume, labels=True)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < volume.size * 2 / 4


@every_format
@pytest.mark.parametrize("chunk", [(1, 6, 7), (2, 3, 4), (5, 6, 1)])
def test_each_chunk_of_a_source_is_decoded_once(suffix, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(slabs, "PIECE_VOXELS", 1)
    monkeypatch.setattr(writing, "_SLAB_BYTES", 200)
    decoded = []

    def read(box):
        decoded.extend(part for part in source.box.split(chunk) if (part & box).size)
        return ramp()[box.slices]

    source = Volume((5, 6, 7), np.dtype("uint16"), read, chunk=chunk)
    io.write(tmp_path / f"a{suffix}", source)
    assert sorted(decoded) == list(source.box.split(chunk))
    np.testing.assert_array_equal(io.read(tmp_path / f"a{suffix}"), ramp())
    assert len(list(tmp_path.iterdir())) == 1


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"end its name in \.tif"):
        written(tmp_path / "a.png", ramp())
