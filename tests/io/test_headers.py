"""NIfTI, NRRD, MetaImage and raw: a header, then voxels."""

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK

from swarmseg import io
from tests.io.samples import ramp, refusal, voxels

MHD = "ObjectType = Image\nNDims = 3\nDimSize = 7 6 5\nElementType = MET_USHORT\n{}ElementDataFile = {}\n"
NHDR = "NRRD0004\ntype: ushort\ndimension: 3\nsizes: 7 6 5\nendian: little\nencoding: raw\n{}data file: {}\n"


def detached(folder, name, fields="", before=b""):
    (folder / "my data.raw").write_bytes(before + ramp().astype("<u2").tobytes())
    header = (MHD if name.endswith("mhd") else NHDR).format(fields, "my data.raw")
    (folder / name).write_text(header, "utf-8", newline="\r\n")
    return folder / name


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha"])
def test_origin_and_direction_are_those_of_itk(name, tmp_path):
    image = SimpleITK.GetImageFromArray(ramp())
    image.SetSpacing((0.25, 0.5, 2))
    image.SetOrigin((1, -2, 3))
    image.SetDirection((0.6, -0.8, 0, 0.8, 0.6, 0, 0, 0, -1))
    SimpleITK.WriteImage(image, str(tmp_path / name))
    scan = io.read(tmp_path / name)
    assert scan.voxel_mm == pytest.approx((2, 0.5, 0.25))
    corner = scan.placement.origin_mm + np.multiply((4, 5, 6), scan.voxel_mm) @ scan.placement.directions
    assert corner == pytest.approx(image.TransformIndexToPhysicalPoint((6, 5, 4)), abs=1e-5)


@pytest.mark.parametrize(
    ("unit", "side", "expected"),
    [("micron", 600, 0.6), ("unknown", 0.6, 0.6), ("mm", 1, 1), ("unknown", 1, None)],
)
def test_nifti_sizes_follow_their_unit_and_ones_without_a_unit_are_placeholders(unit, side, expected, tmp_path):
    image = nibabel.Nifti1Image(ramp().T, np.diag([side, side, side, 1]))
    image.header.set_xyzt_units(unit)
    nibabel.save(image, tmp_path / "a.nii")
    assert io.read(tmp_path / "a.nii").voxel_mm == (expected and (expected,) * 3)


def test_a_nifti_may_have_one_time_point_and_several_channels(tmp_path):
    for shape in [(1, 5, 6, 7), (2, 5, 6, 7), (2, 1, 5, 6, 7)]:
        nibabel.save(nibabel.Nifti1Image(ramp(shape).T, np.eye(4)), tmp_path / f"{len(shape)}{shape[0]}.nii.gz")
    np.testing.assert_array_equal(voxels(tmp_path / "41.nii.gz"), ramp())
    assert "time series of 2 frames" in refusal(tmp_path / "42.nii.gz")
    np.testing.assert_array_equal(voxels(tmp_path / "52.nii.gz", channel=1), ramp() + 210)


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha"])
@pytest.mark.parametrize("compress", [False, True])
def test_interleaved_channels_need_a_choice(name, compress, tmp_path):
    channels = ramp((5, 6, 7, 5))
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(channels, isVector=True), str(tmp_path / name), compress)
    assert "5 channels" in refusal(tmp_path / name)
    np.testing.assert_array_equal(voxels(tmp_path / name, channel=3), channels[..., 3])


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("a.mhd", "HeaderSize = 4\n"),
        ("a.mhd", "HeaderSize = -1\n"),
        ("a.nhdr", "byte skip: 4\n"),
        ("a.nhdr", "byteskip: -1\n"),
        ("a.nhdr", "line skip: 1\nbyte skip: 1\n"),
    ],
)
def test_bytes_before_the_voxels_are_skipped(name, fields, tmp_path):
    np.testing.assert_array_equal(voxels(detached(tmp_path, name, fields, b"ab\nc")), ramp())


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("", None),
        ("spacings: 1 1 1\n", None),
        ("spacings: 0.1 0.2 0.3\n", (0.3, 0.2, 0.1)),
        ('spacings: 100 200 300\nunits: "µm" "µm" "µm"\n', (0.3, 0.2, 0.1)),
        (
            'space dimension: 3\nspace directions: (2,0,0) (0,2,0) (0,0,2)\nspace units: "pixel" "pixel" "pixel"\n',
            None,
        ),
    ],
)
def test_nrrd_sizes_follow_their_units(fields, expected, tmp_path):
    assert io.read(detached(tmp_path, "a.nhdr", fields)).voxel_mm == expected


def test_an_nrrd_in_ras_is_placed_in_lps(tmp_path):
    fields = "space: right-anterior-superior\nspace directions: (1,0,0) (0,1,0) (0,0,1)\nspace origin: (1,2,3)\n"
    placement = io.read(detached(tmp_path, "a.nhdr", fields)).placement
    assert (placement.origin_mm, placement.directions) == ((-1, -2, 3), ((0, 0, 1), (0, -1, 0), (-1, 0, 0)))


def test_a_missing_data_file_is_named(tmp_path):
    path = detached(tmp_path, "a.mhd")
    (tmp_path / "my data.raw").unlink()
    assert "Cannot open my data.raw, which a.mhd needs" in refusal(path)


@pytest.mark.parametrize(("third", "ids"), [(1, [1, 2, 3]), (9, [1, 7, 9])])
def test_the_layers_of_a_slicer_segmentation_merge_into_one_id_a_segment(third, ids, tmp_path):
    layers = np.zeros((5, 6, 7, 2), "uint8")
    layers[0, ..., 0], layers[1, ..., 0], layers[1:3, ..., 1] = 1, 7, third
    header = {"kinds": ["list", "domain", "domain", "domain"], "space": "left-posterior-superior"}
    header["space directions"] = np.vstack([np.full(3, np.nan), np.diag([0.1, 0.2, 0.3])])
    for n, (layer, value) in enumerate([(0, 1), (0, 7), (1, third)]):
        header |= {f"Segment{n}_ID": f"s{n}", f"Segment{n}_Layer": layer, f"Segment{n}_LabelValue": value}
    nrrd.write(str(tmp_path / "a.seg.nrrd"), layers, header, index_order="C")
    scan = io.read(tmp_path / "a.seg.nrrd")
    assert (scan.shape, scan.voxel_mm, scan[:, 2, 3].tolist()) == ((5, 6, 7), (0.3, 0.2, 0.1), [*ids, 0, 0])
    np.testing.assert_array_equal(voxels(tmp_path / "a.seg.nrrd", channel=1), layers[..., 1])


def test_raw_voxels_need_a_shape_and_a_type_that_fill_the_file(tmp_path):
    path = tmp_path / "a.raw"
    path.write_bytes(b"head" + ramp().astype(">u2").tobytes())
    for shape in ("5,6,7", (5, 6, 7)):
        np.testing.assert_array_equal(voxels(path, shape=shape, dtype=">u2", offset=4), ramp(), strict=True)
    assert "--shape" in refusal(path)
    assert "take 210 bytes, but a.raw holds 420" in refusal(path, shape="5,6,7", dtype="uint8", offset=4)
    assert "--shape takes three" in refusal(path, shape="5,-6,7", dtype="uint8")
    assert "--dtype takes" in refusal(path, shape="5,6,7", dtype="16-bit")
