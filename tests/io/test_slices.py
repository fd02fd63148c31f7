import numpy as np
import pytest
import tifffile
from PIL import Image

from swarmseg import io
from tests.io.samples import ramp, refusal, save_slices, voxels, zipped

SCAN = ramp((11, 4, 5), "uint8")
LOG = "[System]\r\nCamera Pixel Size (um)=75\r\n[Reconstruction]\r\nNote=50% µ\r\nPixel Size (um)={}\r\n"


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("first", [0, 137])
@pytest.mark.parametrize("pattern", ["s{}.tif", "day2_{:04}.PNG", "{}_ch0.bmp"])
def test_slices_are_in_numeric_order_without_the_extras(pattern, first, packed, tmp_path):
    folder = save_slices(tmp_path / "scan", SCAN, pattern, first)
    for extra in [
        ".DS_Store",
        "scan.log",
        "Thumbs.db",
        "._" + pattern.format(5),
        "__MACOSX/s1.tif",
        "__MACOSX/s2.tif",
    ]:
        (folder / extra).parent.mkdir(exist_ok=True)
        (folder / extra).write_bytes(b"\x00\x05junk")
    for preview in ("preview.png", "s_spr.tif", "view1.bmp"):
        Image.new("RGB", (9, 9)).save(folder / preview)
    scan = io.read(zipped(folder, "study/day 1/") if packed else folder)
    np.testing.assert_array_equal(scan, SCAN, strict=True)
    assert (scan.chunk, scan.voxel_mm) == ((1, 4, 5), None)


def test_a_missing_slice_is_named(tmp_path):
    (save_slices(tmp_path, SCAN, "s{:03}.tif") / "s007.tif").unlink()
    assert "Slice 7 (s007.tif) is missing" in refusal(tmp_path)


@pytest.mark.parametrize("at", [0, 6])
@pytest.mark.parametrize("odd", [np.zeros((4, 6), "uint8"), np.zeros((4, 5), "uint16")])
def test_a_slice_of_another_size_or_type_is_named(odd, at, tmp_path):
    Image.fromarray(odd).save(save_slices(tmp_path, SCAN, "s{}.png") / f"s{at}.png")
    assert refusal(tmp_path).startswith(f"s{at}.png")


@pytest.mark.parametrize("suffix", ["tif", "png", "bmp"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_truncated_slice_is_named(suffix, kept, tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (4, 64, 64), "uint8")
    path = save_slices(tmp_path, noise, "s{}." + suffix) / f"s3.{suffix}"
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert refusal(tmp_path).startswith(f"s3.{suffix} is damaged")


def test_two_runs_of_slices_are_listed(tmp_path):
    save_slices(tmp_path, SCAN, "z{}_c0.tif")
    save_slices(tmp_path, SCAN + 1, "z{}_c1.tif")
    assert "1 (11 slices, z0_c0.tif to z10_c0.tif); 2 (" in refusal(tmp_path)
    np.testing.assert_array_equal(voxels(tmp_path, series="2"), SCAN + 1)


@pytest.mark.parametrize("suffix", ["png", "bmp"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_grey_pictures_read_as_grey_however_they_are_stored(mode, suffix, tmp_path):
    for z, plane in enumerate(SCAN):
        picture = Image.fromarray(255 - plane if mode == "P" else plane).convert(mode)
        if mode == "P":
            picture.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
        picture.save(tmp_path / f"{z}.{suffix}")
    np.testing.assert_array_equal(voxels(tmp_path), SCAN, strict=True)


def test_labels_in_a_palette_of_colours_read_as_their_indices(tmp_path):
    for z, plane in enumerate(SCAN):
        picture = Image.fromarray(plane)
        picture.putpalette(np.random.default_rng(0).integers(0, 255, 768).tolist())
        picture.save(tmp_path / f"{z}.png")
    np.testing.assert_array_equal(voxels(tmp_path), SCAN)


@pytest.mark.parametrize("size", ["105.5", "105,5"])
@pytest.mark.parametrize("step", [1, 2])
def test_a_skyscan_folder_gives_its_reconstruction_with_the_logged_voxel_size(size, step, tmp_path):
    save_slices(tmp_path, SCAN[:3, :2], "bee_{:08}.tif")
    (tmp_path / "bee_.log").write_text("[Acquisition]\nImage Pixel Size (um)=52\n")
    folder = save_slices(tmp_path / "bee_Rec", SCAN, "bee__rec{:08}.bmp", 40, step)
    (folder / "bee__rec.log").write_bytes(LOG.format(size).encode("cp1252"))
    scan = io.read(tmp_path)
    np.testing.assert_array_equal(scan, SCAN)
    assert scan.voxel_mm == pytest.approx((0.1055 * step, 0.1055, 0.1055))


def test_imagej_slices_are_calibrated_only_if_they_state_their_spacing(tmp_path):
    for stated, expected in [({}, None), ({"spacing": 2}, (2, 0.5, 0.5))]:
        for z, plane in enumerate(SCAN):
            metadata = {"unit": "mm"} | stated
            tifffile.imwrite(tmp_path / f"{z}.tif", plane, imagej=True, resolution=(2, 2), metadata=metadata)
        assert io.read(tmp_path).voxel_mm == expected
