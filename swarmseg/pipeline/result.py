"""What `segment` returns."""

import json
import os
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swarmseg.errors import InputError
from swarmseg.io import SUFFIXES, write
from swarmseg.pipeline.destination import SUMMARY, Destination
from swarmseg.progress import Progress, silent
from swarmseg.volume import Volume

FORMAT_VERSION = 1
THRESHOLDS = (0.5, 0.2)
TABLE = "bees.csv"


def check_thresholds(thresholds: Iterable[float] | float) -> tuple[float, ...]:
    distinct = tuple(dict.fromkeys(map(float, thresholds if isinstance(thresholds, Iterable) else [thresholds])))
    for threshold in distinct:
        if not 0 < threshold < 1:
            raise InputError(f"A threshold is a probability between 0 and 1, such as 0.5; got {threshold:g}.")
    return distinct


def file_names(format: str, thresholds: Iterable[float], with_bees: bool) -> list[str]:
    if format not in SUFFIXES:
        raise InputError(f"The format must be one of {', '.join(SUFFIXES)}; got {format!r}.")
    volumes = ["labels"] * with_bees + ["probability"] + [f"mask-{t}" for t in check_thresholds(thresholds)]
    return [name + SUFFIXES[format] for name in volumes] + [TABLE] * with_bees + [SUMMARY]


@dataclass(frozen=True, eq=False)
class Result:
    """A scan's bees. The arrays are loaded on first use; `save` and the lazy volumes never hold them whole."""

    probability_volume: Volume = field(repr=False)
    labels_volume: Volume | None = field(repr=False)
    """None if the model predicts only a mask, and so are `labels` and `bees`."""
    bees: pd.DataFrame | None = field(repr=False)
    summary: dict[str, Any]
    scan_path: Path | None = field(repr=False)

    @cached_property
    def labels(self) -> np.ndarray | None:
        """One id for each bee, from 1 without gaps."""
        return None if self.labels_volume is None else np.asarray(self.labels_volume)

    @cached_property
    def probability(self) -> np.ndarray:
        """How likely each voxel is to be bee, from 0 to 255."""
        return np.asarray(self.probability_volume)

    def mask(self, threshold: float = 0.5) -> np.ndarray:
        """True where `probability / 255` is above the threshold."""
        return self.probability >= _lowest_above(threshold)

    def save(
        self,
        out: str | Path,
        *,
        format: str = "tiff",
        thresholds: Iterable[float] = THRESHOLDS,
        overwrite: bool = False,
    ) -> None:
        """Write the files of `swarmseg segment` into the folder `out`, whole or not at all."""
        thresholds = check_thresholds(thresholds)
        names = file_names(format, thresholds, self.bees is not None)
        with Destination(Path(out), names, overwrite, self.scan_path) as destination:
            self.write(destination, thresholds)

    def write(self, destination: Destination, thresholds: Iterable[float], progress: Progress = silent) -> None:
        began, folder = time.monotonic(), destination.staging
        volumes = [self.probability_volume, *map(self._mask_volume, thresholds)]
        if self.labels_volume is not None:
            volumes.insert(0, self.labels_volume)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            writing = [
                pool.submit(write, folder / name, volume, labels=volume is not self.probability_volume)
                for name, volume in zip(destination.names, volumes, strict=False)
            ]
            for done, job in enumerate(writing):
                progress("writing", done / len(writing))
                job.result()
        if self.bees is not None:
            self.bees.to_csv(folder / TABLE, index=False, float_format="%.6g", lineterminator="\n")
        seconds = round(self.summary["seconds"] + time.monotonic() - began, 2)
        summary = self.summary | {"seconds": seconds, "files": destination.names}
        (folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", "utf-8")
        destination.publish()

    def _mask_volume(self, threshold: float) -> Volume:
        lowest = _lowest_above(threshold)
        return self.probability_volume.map(lambda p: (p >= lowest).view(np.uint8) * np.uint8(255), np.uint8)


def _lowest_above(threshold: float) -> int:
    return int(np.argmax(np.arange(256) / 255 > check_thresholds(threshold)[0]))
