"""Open a scan in any format."""

from pathlib import Path

from swarmseg.boxes import Shape
from swarmseg.io.axes import arrange
from swarmseg.io.damage import reading
from swarmseg.io.options import Options
from swarmseg.io.readers import open_stored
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
    path = path.resolve() if path.name == ".." else path
    with reading(path.name):
        return arrange(path, open_stored(path, options), options)
