"""From files to files: one scan, or many with a table of how each went."""

import contextlib
import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import filelock

from swarmseg.atomic import write_atomically
from swarmseg.errors import InputError, one_line
from swarmseg.io import stem
from swarmseg.pipeline.destination import SUMMARY, Busy, Destination, Done, read_summary
from swarmseg.pipeline.result import THRESHOLDS, check_thresholds, file_names
from swarmseg.pipeline.segment import Segmenter
from swarmseg.pipeline.sources import VoxelSize, fingerprint, open_volume, without_label_files
from swarmseg.pipeline.workspace import Workspace
from swarmseg.progress import Progress, portion, silent
from swarmseg.volume import parse_voxel_size

SCANS = "scans.csv"
_COLUMNS = ["name", "path", "status", "bees", "voxel_z_mm", "voxel_y_mm", "voxel_x_mm", "voxel_source"]
_COLUMNS += ["seconds", "warnings", "error"]


class Outcome(NamedTuple):
    scan: Path
    folder: Path
    status: Literal["done", "skipped", "running", "failed"]
    summary: dict[str, Any] | None
    error: str = ""


@dataclass(frozen=True)
class Job:
    """What is done to each scan."""

    segmenter: Segmenter
    voxel_mm: VoxelSize | None = None
    format: str = "tiff"
    thresholds: Iterable[float] = THRESHOLDS
    overwrite: bool = False
    skip_done: bool = False
    read_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.overwrite and self.skip_done:
            raise InputError("Give --overwrite or --skip-done, not both.")
        if self.voxel_mm is not None:
            parse_voxel_size(self.voxel_mm)

    def destination(self, scan: Path, folder: Path) -> Destination:
        with_bees = self.segmenter.model.card.architecture.network == "votes"
        return Destination(folder, file_names(self.format, self.thresholds, with_bees), self.overwrite, scan)

    def run(self, scan: Path, folder: Path, progress: Progress = silent) -> Outcome:
        """Segment one scan into its folder. An interrupted run leaves its finished blocks for the next."""
        try:
            with self.destination(scan, folder) as destination:
                volume = open_volume(scan, self.voxel_mm, **self.read_options)
                workspace = Workspace(destination.work)
                result = self.segmenter(volume, self.voxel_mm is not None, workspace, portion(progress, 0, 0.9))
                result.write(destination, check_thresholds(self.thresholds), portion(progress, 0.9, 1))
        except (Done, Busy) as taken:
            if not self.skip_done:
                raise
            summary = read_summary(folder / SUMMARY)
            if summary and summary.get("scan_digest") != fingerprint(open_volume(scan, **self.read_options)):
                raise InputError(
                    f"{folder} holds the results of another scan than {scan}; rename it, or choose another folder."
                ) from taken
            return Outcome(scan, folder, "skipped" if isinstance(taken, Done) else "running", summary)
        return Outcome(scan, folder, "done", read_summary(folder / SUMMARY))


def segment_files(job: Job, scans: Sequence[Path], out: Path, progress: Progress = silent) -> Iterator[Outcome]:
    """One scan goes into `out`, unless that holds a batch. Several go into a folder each, past any bad one."""
    scans = without_label_files(scans)
    if len(scans) == 1 and not _is_batch(out):
        yield job.run(scans[0], out, progress)
        return
    folders = [out / name for name in _names(scans)]
    _read_rows(out / SCANS)
    for scan, folder in zip(scans, folders, strict=True):
        if not (job.skip_done and read_summary(folder / SUMMARY)):
            job.destination(scan, folder).check()
    out.mkdir(parents=True, exist_ok=True)
    for number, (scan, folder) in enumerate(zip(scans, folders, strict=True)):
        share = portion(progress, number / len(scans), (number + 1) / len(scans), f"{folder.name}: ")
        try:
            outcome = job.run(scan, folder, share)
        except (InputError, OSError, MemoryError) as error:
            outcome = Outcome(scan, folder, "failed", None, one_line(error))
        _record(out, outcome)
        yield outcome


def _is_batch(out: Path) -> bool:
    with contextlib.suppress(InputError):
        return bool(_read_rows(out / SCANS))
    return False


def _names(scans: Sequence[Path]) -> list[str]:
    names = [stem(scan.absolute()) for scan in scans]
    # Without regard to case, as Windows and macOS compare folder names.
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            same = [str(scan) for scan, other in zip(scans, names, strict=True) if other.casefold() == name]
            raise InputError(f"{' and '.join(same)} would share the results folder {name}; rename one.")
    return names


def _record(out: Path, outcome: Outcome) -> None:
    """Put one row into the table, which other runs of the same batch may be adding to."""
    with filelock.FileLock(out / f".{SCANS}.lock"):
        summary = outcome.summary or {}
        status = outcome.status
        if status == "running" and (summary := read_summary(outcome.folder / SUMMARY) or {}):
            status = "done"
        cells = [
            _text(outcome.folder.name),
            _text(str(outcome.scan)),
            "done" if status == "skipped" else status,
            summary.get("bees"),
            *(summary.get("voxel_mm") or [None] * 3),
            summary.get("voxel_source"),
            summary.get("seconds"),
            " ".join(summary.get("warnings", [])),
            _text(outcome.error),
        ]
        rows = _read_rows(out / SCANS) | {cells[0]: cells}
        table = io.StringIO()
        csv.writer(table, lineterminator="\n").writerows([_COLUMNS, *rows.values()])
        write_atomically(out / SCANS, table.getvalue().encode(errors="backslashreplace"))


def _read_rows(path: Path) -> dict[str, list[Any]]:
    if not path.exists():
        return {}
    header, *rows = [*csv.reader(io.StringIO(path.read_text("utf-8-sig", "replace")))] or [[]]
    if header != _COLUMNS:
        raise InputError(f"{path} is not the table that swarmseg wrote; move it, or choose another folder.")
    return {row[0]: row for row in rows if row}


def _text(cell: str) -> str:
    """Keep a spreadsheet from running a file name as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
