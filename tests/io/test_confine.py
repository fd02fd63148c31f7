"""An upload cannot make the server read a file that lies outside it."""

import json
import zipfile

import h5py
import numpy as np
import pytest
import tifffile

from swarmseg import io
from swarmseg.volume import from_array
from tests.io.samples import ramp, refusal, save_slices, saved, voxels


@pytest.fixture
def upload(tmp_path):
    (tmp_path / "upload").mkdir()
    return tmp_path / "upload"


@pytest.mark.parametrize("name", ["a.mhd", "a.nhdr"])
@pytest.mark.parametrize("absolute", [False, True])
def test_a_header_cannot_name_an_outside_file(name, absolute, upload):
    header = saved(upload.parent, name, ramp()).read_text()
    (upload / name).write_text(header.replace("a.raw", str(upload.parent / "a.raw") if absolute else "../a.raw"))
    np.testing.assert_array_equal(voxels(upload / name), ramp())
    assert "outside the upload" in refusal(upload / name, confine=upload)


def test_ome_xml_cannot_name_an_outside_file(upload):
    tifffile.imwrite(upload.parent / "b.tif", ramp())
    path = saved(upload, "a.ome.tif", ramp() + 1)
    planes = '<TiffData IFD="0" PlaneCount="5"'
    xml = tifffile.tiffcomment(path).replace(planes + "/>", planes + '><UUID FileName="../b.tif">u</UUID></TiffData>')
    tifffile.tiffcomment(path, xml)
    assert "outside the upload" in refusal(path, confine=upload)


@pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
def test_hdf5_cannot_lead_to_an_outside_file(kind, upload):
    outside = str(saved(upload.parent, "a.h5", ramp()))
    with h5py.File(upload / "a.h5", "w") as file:
        if kind == "link":
            file["scan"] = h5py.ExternalLink(outside, "entry/scan")
        elif kind == "storage":
            file.create_dataset("scan", (5, 6, 7), "u2", external=[(outside, 0, 420)])
        else:
            layout = h5py.VirtualLayout((5, 6, 7), "u2")
            layout[:] = h5py.VirtualSource(outside, "entry/scan", (5, 6, 7))
            file.create_virtual_dataset("scan", layout)
    assert "a.h5" in refusal(upload / "a.h5", array="scan", confine=upload)
    if kind == "virtual":
        np.testing.assert_array_equal(voxels(upload / "a.h5"), ramp())


def test_a_zarr_pyramid_cannot_name_an_outside_array(upload):
    saved(upload.parent, "v2.zarr", ramp())
    io.write(upload / "a.zarr", from_array(ramp()))
    metadata = json.loads((upload / "a.zarr" / "zarr.json").read_text())
    metadata["attributes"]["ome"]["multiscales"][0]["datasets"][0]["path"] = "../../v2.zarr"
    (upload / "a.zarr" / "zarr.json").write_text(json.dumps(metadata))
    assert "outside the upload" in refusal(upload / "a.zarr", confine=upload)


@pytest.mark.parametrize(("name", "part"), [("a.npy", ""), ("slices", "s2.tif"), ("v2.zarr", "0.0.0")])
def test_a_link_cannot_lead_outside(name, part, upload):
    inside = saved(upload, name, ramp()) / part
    inside.rename(upload.parent / "moved")
    try:
        inside.symlink_to(upload.parent / "moved")
    except OSError:
        pytest.skip("this user may not make links")
    np.testing.assert_array_equal(voxels(upload / name), ramp())
    assert "outside the upload" in refusal(upload / name, confine=upload)


def test_a_zip_unpacks_nothing_outside_its_own_folder(upload):
    with zipfile.ZipFile(upload / "a.zip", "w") as archive:
        archive.write(saved(upload.parent, "a.npy", ramp()), "a.npy")
        archive.writestr("../../escaped.txt", "x")
    assert "outside the upload" in refusal(upload / "a.zip", confine=upload)
    assert not list(upload.parent.rglob("escaped.txt"))


def test_files_inside_the_upload_are_read(upload):
    for path in (saved(upload, "a.mhd", ramp()), save_slices(upload / "slices", ramp())):
        np.testing.assert_array_equal(voxels(path, confine=upload), ramp())
