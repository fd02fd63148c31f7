"""Files that real scanners and tools wrote."""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK

from swarmseg import io
from tests.io.samples import refusal

FORMATS = Path(__file__).parents[3] / "shared" / "data" / "formats"
if not FORMATS.is_dir():
    pytest.skip("the public sample files are not here", allow_module_level=True)
CASES = {case["path"]: case for case in json.loads((FORMATS / "expected.json").read_text("utf-8"))}


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.get("refuse")])
def test_a_public_file_reads_as_its_reference_library_reads_it(name):
    case, scan = CASES[name], io.read(FORMATS / name)
    voxels = np.asarray(scan)
    assert list(scan.shape) == list(voxels.shape) == case["shape_zyx"]
    assert scan.dtype == voxels.dtype == ("float32" if "scaled" in name else case["dtype"])
    assert voxels.sum(dtype=float) == pytest.approx(case["sum"], rel=1e-6 if "scaled" in name else 1e-12)
    assert float(scan[tuple(case["probe"]["zyx"])]) == pytest.approx(case["probe"]["value"])
    assert scan.voxel_mm == (case["voxel_mm_zyx"] and pytest.approx(case["voxel_mm_zyx"]))


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.get("refuse")])
def test_a_public_file_that_is_no_scan_is_refused_with_the_cause(name):
    cause = "time series" if "time" in name else "2D" if "2d" in name else "--channel"
    assert cause in refusal(FORMATS / name)


def test_the_folder_of_an_ome_tiff_in_several_files_is_the_same_scan():
    folder = FORMATS / "ome-tiff-multifile"
    np.testing.assert_array_equal(io.read(folder), io.read(folder / "multifile-Z1.ome.tiff"))


@pytest.mark.parametrize("name", [n for n in CASES if n.startswith(("dicom", "nifti", "nrrd-sl", "meta"))])
def test_a_converted_scan_lies_where_itk_puts_the_original(name, tmp_path):
    source = str(FORMATS / name)
    dicom = name.startswith("dicom")
    original = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(source) if dicom else source)
    for out in (tmp_path / "a.nrrd", tmp_path / "a.nii"):
        io.convert(source, out)
        copy = SimpleITK.ReadImage(str(out))
        assert copy.GetOrigin() == pytest.approx(original.GetOrigin(), abs=1e-3)
        assert copy.GetSpacing() == pytest.approx(original.GetSpacing(), rel=1e-5)
        assert copy.GetDirection() == pytest.approx(original.GetDirection(), abs=1e-5)
