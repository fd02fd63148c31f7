"""NRRD with gzip. pynrrd's own writer needs the whole volume in memory."""

from pathlib import Path

import nrrd

from swarmseg.io.geometry import origin_and_steps
from swarmseg.io.writers.packing import gzipped, write_voxels
from swarmseg.volume import Volume

_FLOATS = {"float32": "float", "float64": "double"}


def write(path: Path, volume: Volume, labels: bool) -> None:
    fields = {
        "type": _FLOATS.get(volume.dtype.name, volume.dtype.name),
        "dimension": "3",
        "sizes": " ".join(map(str, volume.shape[::-1])),
        "kinds": "domain domain domain",
        "endian": "little",
        "encoding": "gzip",
    }
    if volume.voxel_mm or volume.placement:
        origin, steps = origin_and_steps(volume)
        fields |= {
            "space": "left-posterior-superior",
            "space directions": nrrd.format_matrix(steps),
            "space origin": nrrd.format_vector(origin),
            "space units": " ".join(['"mm"' if volume.voxel_mm else '"pixel"'] * 3),
        }
    with path.open("wb") as file:
        file.write("".join(["NRRD0004\n", *(f"{key}: {value}\n" for key, value in fields.items()), "\n"]).encode())
        with gzipped(file) as stream:
            write_voxels(stream, volume)
