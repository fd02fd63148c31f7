"""Small scans, written by each format's reference library."""

import zipfile
from collections.abc import Callable
from pathlib import Path

import h5py
import nibabel
import nrrd
import numpy as np
import scipy.io
import SimpleITK
import tifffile
import zarr
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from swarmseg import io
from swarmseg.errors import InputError


def ramp(shape=(5, 6, 7), dtype="uint16") -> np.ndarray:
    """Every voxel holds its own index, so that any transposition shows."""
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def voxels(path: Path, **options) -> np.ndarray:
    return np.asarray(io.read(path, **options))


def refusal(path: Path, **options) -> str:
    try:
        voxels(path, **options)
    except InputError as error:
        message = str(error)
    else:
        raise AssertionError(f"{path.name} was read")
    assert "\n" not in message
    return message


def save_slices(folder: Path, scan: np.ndarray, pattern="s{}.tif", first=0, step=1) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for at, plane in enumerate(scan):
        Image.fromarray(plane).save(folder / pattern.format(first + at * step))
    return folder


def zipped(folder: Path, inside="") -> Path:
    path = folder.with_suffix(".zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*"), reverse=True):
            archive.write(file, inside + file.relative_to(folder).as_posix())
    return path


def dicom(pixels: np.ndarray, **fields) -> Dataset:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.CTImageStorage, "1.2.3.4"
    dataset.Modality, dataset.SeriesInstanceUID = "CT", "1.2.3"
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize, generate_instance_uid=False)
    dataset.update(fields)
    return dataset


def save_dicom(folder: Path, scan: np.ndarray, prefix="I", change=None, **fields) -> Path:
    """Slices 2 mm apart, whose names and instance numbers both run against their positions."""
    folder.mkdir(parents=True, exist_ok=True)
    for z, plane in enumerate(scan):
        usual = {
            "ImagePositionPatient": [10, 20, 30 + 2 * z],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "PixelSpacing": [0.5, 0.25],
            "SliceThickness": 3,
            "InstanceNumber": len(scan) - z,
        }
        dataset = dicom(plane, **usual | fields)
        if change:
            change(dataset, z)
        dataset.save_as(folder / f"{prefix}{len(scan) - z}", enforce_file_format=True)
    return folder


def save_hdf5(path: Path, scan: np.ndarray, **options) -> None:
    with h5py.File(path, "w") as file:
        file.create_dataset("entry/scan", data=scan, **options)


def save_matlab_v73(path: Path, variable: np.ndarray, kind="uint16", **options) -> None:
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("scan", data=variable.T, **options).attrs["MATLAB_class"] = np.bytes_(kind)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def _itk(compress: bool) -> Callable[[Path, np.ndarray], None]:
    return lambda path, scan: SimpleITK.WriteImage(SimpleITK.GetImageFromArray(scan), str(path), compress)


def _tiff(**options) -> Callable[[Path, np.ndarray], None]:
    return lambda path, scan: tifffile.imwrite(path, scan, photometric="minisblack", **options)


def _nrrd(encoding: str) -> Callable[[Path, np.ndarray], None]:
    return lambda path, scan: nrrd.write(str(path), scan, {"encoding": encoding}, index_order="C")


FILES: dict[str, Callable[[Path, np.ndarray], object]] = {
    "shaped.tif": _tiff(),
    "bare.TIF": _tiff(metadata=None, byteorder=">"),
    "bare-lzw.tiff": _tiff(metadata=None, compression="lzw"),
    "tiled-big.tif": _tiff(bigtiff=True, tile=(16, 16), compression="zstd"),
    "imagej.tif": _tiff(imagej=True, metadata={"axes": "ZYX"}),
    "imagej-one-page.tif": _tiff(imagej=True, truncate=True, metadata={"axes": "ZYX"}),
    "imagej-deflate.tif": _tiff(imagej=True, compression="zlib", metadata={"axes": "ZYX"}),
    "a.ome.tif": _tiff(metadata={"axes": "ZYX"}),
    "appended.tif": lambda path, scan: [tifffile.imwrite(path, plane, append=True) for plane in scan],
    "a.nii": _itk(False),
    "a.nii.gz": _itk(True),
    "version2.nii.gz": lambda path, scan: nibabel.save(nibabel.Nifti2Image(scan.T, np.eye(4)), path),
    "raw.nrrd": _nrrd("raw"),
    "gzip.nrrd": _nrrd("gzip"),
    "bzip2.nrrd": _nrrd("bzip2"),
    "ascii.nrrd": _nrrd("ascii"),
    "a.mha": _itk(False),
    "zlib.mha": _itk(True),
    "v5.mat": lambda path, scan: scipy.io.savemat(path, {"scan": scan.transpose(1, 2, 0), "note": "x"}),
    "v7.mat": lambda path, scan: scipy.io.savemat(path, {"a": scan.transpose(1, 2, 0)}, do_compression=True),
    "v73.mat": lambda path, scan: save_matlab_v73(path, scan.transpose(1, 2, 0)),
    "v73-chunked.mat": lambda path, scan: save_matlab_v73(path, scan.transpose(1, 2, 0), chunks=(2, 3, 4)),
    "a.h5": save_hdf5,
    "gzip.hdf5": lambda path, scan: save_hdf5(path, scan, chunks=(2, 3, 4), compression="gzip"),
    "a.npy": np.save,
    "fortran.npy": lambda path, scan: np.save(path, np.asfortranarray(scan.astype(">u2"))),
    "a.npz": lambda path, scan: np.savez_compressed(path, scan=scan, angles=np.arange(4)),
    "frames.dcm": lambda path, scan: dicom(scan).save_as(path, enforce_file_format=True),
    "slices.zip": lambda path, scan: zipped(save_slices(path.with_suffix(""), scan, "s{}.png")),
    "series.zip": lambda path, scan: zipped(save_dicom(path.with_suffix(""), scan)),
}
"""Scans of one file."""

SCANS = FILES | {
    "a.mhd": _itk(False),
    "zlib.mhd": _itk(True),
    "a.nhdr": _itk(False),
    "gzip.nhdr": _itk(True),
    "slices": save_slices,
    "series": save_dicom,
    "v2.zarr": lambda path, scan: zarr.create_array(path, data=scan, chunks=(2, 3, 4), zarr_format=2),
    "sharded.zarr": lambda path, scan: zarr.create_array(path, data=scan, chunks=(2, 3, 4), shards=(4, 6, 8)),
}


def saved(folder: Path, name: str, scan: np.ndarray) -> Path:
    SCANS[name](folder / name, scan)
    return folder / name
