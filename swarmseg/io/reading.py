"""Open a scan in any format."""

from importlib import import_module
from pathlib import Path

from swarmseg.boxes import Shape
from swarmseg.errors import InputError
from swarmseg.io.axes import arrange
from swarmseg.io.damage import reading
from swarmseg.io.formats import format_of, is_zarr_store
from swarmseg.io.options import Options
from swarmseg.volume import Volume


def read(
    path: str | Path,
    *,
    axes: str | None = None,
    array: str | None = None,
    series: str | None = None,
    channel: int | None = None,
    shape: Shape | str | None = None,
    dtype: str | None = None,
    offset: int = 0,
    confine: Path | None = None,
) -> Volume:
    """Open a file, or a folder or zip of slices. Voxels are read where the volume is indexed.

    `axes` names the file's axes, slowest first. `array`, `series` and `channel` pick one of several.
    `shape`, `dtype` and `offset` describe a raw file. No file outside the folder `confine` is read.
    """
    options = Options(axes, array, series, channel, shape, dtype, offset, confine)
    path = Path(path).absolute()
    with reading(path.name):
        reader = import_module(f"swarmseg.io.readers.{_reader(options.allow(path), options)}")
        return arrange(path, reader.read(path, options), options)


def _reader(path: Path, options: Options) -> str:
    if not path.exists():
        raise InputError(f"{path.name} does not exist; check the path.")
    if path.is_dir():
        return "zarr" if is_zarr_store(path) else "folder"
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty; copy or export it again.")
    kind = format_of(path.name)
    if kind is None:
        return "raw" if options.shape or options.dtype else "dicom"
    if kind == "picture":
        raise InputError(
            f"{path.name} is a 2D picture, but a scan is 3D. If it is one slice of many, pass their folder."
        )
    return "folder" if kind == "zip" else kind
