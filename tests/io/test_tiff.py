import numpy as np
import pytest
import tifffile
from PIL import Image

from swarmseg import io
from tests.io.samples import ramp, refusal, voxels


def imagej(path, scan, resolution=(1, 1), **metadata):
    tifffile.imwrite(path, scan, imagej=True, resolution=resolution, metadata={"axes": "ZYX"} | metadata)
    return path


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("depth", [3, 4])
def test_three_or_four_slices_that_tifffile_saved_as_colour_planes_are_slices(depth, compression, tmp_path):
    scan = ramp((depth, 64, 64))
    tifffile.imwrite(tmp_path / "a.tif", scan, photometric="rgb", planarconfig="separate", compression=compression)
    np.testing.assert_array_equal(voxels(tmp_path / "a.tif"), scan)


@pytest.mark.parametrize(
    ("unit", "mm"),
    [
        *((unit, 0.001) for unit in ["um", "\\u00B5m", "micron", "microns"]),
        *((unit, 1) for unit in ["mm", "millimeter"]),
        ("cm", 10),
    ],
)
def test_every_spelling_of_a_unit_gives_the_same_millimetres(unit, mm, tmp_path):
    path = imagej(tmp_path / "a.tif", ramp(), (1 / 2, 1 / 3), unit=unit, spacing=4)
    assert io.read(path).voxel_mm == pytest.approx((4 * mm, 3 * mm, 2 * mm))


@pytest.mark.parametrize("spelt", ["µm".encode(), "μm".encode(), b"\xb5m "])
def test_a_micro_sign_is_understood_in_any_encoding(spelt, tmp_path):
    path = imagej(tmp_path / "a.tif", ramp(), unit="@@@", spacing=4)
    path.write_bytes(path.read_bytes().replace(b"@@@", spelt))
    assert io.read(path).voxel_mm == (0.004, 0.001, 0.001)


@pytest.mark.parametrize("dots", [72, 300])
def test_a_print_size_is_no_calibration(dots, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, ramp(), resolution=(dots, dots), resolutionunit="inch")
    assert io.read(path).voxel_mm is None
    for unit in ("pixel", "inch"):
        assert io.read(imagej(path, ramp(), (dots, dots), unit=unit, spacing=1)).voxel_mm is None
    assert io.read(imagej(path, ramp(), (dots / 2.54,) * 2, unit="cm")).voxel_mm is None


def test_imagej_leaves_out_a_spacing_of_one_which_counts_only_where_it_fits_the_pixels(tmp_path):
    assert io.read(imagej(tmp_path / "a.tif", ramp(), (2, 2), unit="mm")).voxel_mm == (1, 0.5, 0.5)
    assert io.read(imagej(tmp_path / "a.tif", ramp(), (1 / 600,) * 2, unit="um")).voxel_mm is None


def test_ome_sizes_are_micrometres_unless_they_name_a_unit(tmp_path):
    sizes = {"PhysicalSizeX": 100, "PhysicalSizeY": 200, "PhysicalSizeZ": 0.3, "PhysicalSizeZUnit": "mm"}
    tifffile.imwrite(tmp_path / "a.ome.tif", ramp(), metadata={"axes": "ZYX"} | sizes)
    assert io.read(tmp_path / "a.ome.tif").voxel_mm == (0.3, 0.2, 0.1)


def test_an_imagej_stack_of_one_page_gives_all_its_slices(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", ramp(), imagej=True, truncate=True, metadata={"axes": "ZYX"})
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert len(tiff.pages) == 1
    np.testing.assert_array_equal(voxels(tmp_path / "a.tif"), ramp())


@pytest.mark.parametrize(("axes", "cause"), [("TYX", "time series of 5 frames"), ("CYX", "5 channels")])
def test_frames_and_channels_are_slices_only_when_axes_says_so(axes, cause, tmp_path):
    path = imagej(tmp_path / "a.tif", ramp(), axes=axes, unit="mm", spacing=2)
    assert cause in refusal(path)
    assert "--axes zyx" in refusal(path)
    np.testing.assert_array_equal(voxels(path, axes="zyx"), ramp())
    assert io.read(path, axes="zyx").voxel_mm == (2, 1, 1)


def test_a_channel_of_a_hyperstack_can_be_picked(tmp_path):
    path = imagej(tmp_path / "a.tif", ramp((5, 2, 6, 7)), axes="ZCYX")
    np.testing.assert_array_equal(voxels(path, channel=1), ramp((5, 2, 6, 7))[:, 1])


def test_colour_pages_are_read_if_they_are_grey(tmp_path):
    colour = np.stack([ramp(dtype="uint8")] * 3, -1)
    tifffile.imwrite(tmp_path / "grey.tif", colour, photometric="rgb")
    np.testing.assert_array_equal(voxels(tmp_path / "grey.tif"), ramp())
    colour[0, 0, 0, 2] = 9
    tifffile.imwrite(tmp_path / "colour.tif", colour, photometric="rgb")
    assert "is in colour" in refusal(tmp_path / "colour.tif")
    assert voxels(tmp_path / "colour.tif", channel=2)[0, 0, 0] == 9


def test_two_series_are_listed_but_a_thumbnail_is_none(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(ramp())
        tiff.write(ramp((2, 2)), subfiletype=1)
    assert io.read(tmp_path / "a.tif").shape == (5, 6, 7)
    tifffile.imwrite(tmp_path / "a.tif", ramp((2, 8, 9)), append=True)
    assert "1 (5×6×7 uint16); 2 (2×8×9 uint16). Pick one with --series" in refusal(tmp_path / "a.tif")
    assert io.read(tmp_path / "a.tif", series="2").shape == (2, 8, 9)


@pytest.mark.parametrize("compression", [None, "group4"])
def test_pages_of_one_bit_are_a_mask(compression, tmp_path):
    mask = ramp() % 3 == 0
    first, *rest = map(Image.fromarray, mask)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, compression=compression)
    np.testing.assert_array_equal(voxels(tmp_path / "a.tif"), mask)


def test_a_stack_that_is_tiled_in_depth_reads(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", ramp(), volumetric=True, tile=(2, 16, 16), compression="zlib")
    np.testing.assert_array_equal(voxels(tmp_path / "a.tif"), ramp())
