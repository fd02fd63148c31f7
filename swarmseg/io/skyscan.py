"""The log that Bruker's NRecon writes beside its slices."""

import configparser

from swarmseg.boxes import Spacing
from swarmseg.io.listing import Folder, Name
from swarmseg.io.units import calibration

_MAX_LOG_BYTES = 2**20


def voxel_mm(folder: Folder, names: list[Name], first: Name, step: int) -> Spacing | None:
    """The voxel size of the slices from `first` on, whose numbers rise by `step`."""
    sizes = {}
    for name in names:
        if name.parent == first.parent and name.suffix.lower() == ".log" and folder.size(name) < _MAX_LOG_BYTES:
            sizes[name] = _logged_size(folder.content(name).decode("utf-8-sig", errors="replace"), step)
    logs = [name for name, size in sizes.items() if size]
    if own := [name for name in logs if first.name.startswith(name.stem)]:
        logs = [max(own, key=lambda name: len(name.stem))]
    stated = {sizes[name] for name in logs}
    return stated.pop() if len(stated) == 1 else None


def _logged_size(text: str, step: int) -> Spacing | None:
    log = configparser.ConfigParser(delimiters="=", strict=False, interpolation=None, allow_no_value=True)
    try:
        log.read_file(line.strip() for line in text.splitlines())
        section = log["Reconstruction"]
    except (configparser.Error, KeyError):
        return None  # Another program's log, or that of the acquisition.
    # NRecon writes numbers as Windows is set to, and never groups thousands.
    pixel_mm = float(section.get("Pixel Size (um)", "nan").replace(",", ".")) / 1000
    return calibration((pixel_mm * max(step, section.getint("Section to Section Step", 1)), pixel_mm, pixel_mm))
