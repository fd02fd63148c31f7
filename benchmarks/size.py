"""Time and memory of the whole command on large scans: python -m benchmarks.size FOLDER.

The scans are one simulated swarm, repeated. Needs Linux or macOS, and 20 GB free in FOLDER.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import typer

import swarmseg
from swarmseg.io import write
from swarmseg.preprocessing.restore import restore_probability
from swarmseg.volume import from_array

CASES = {"tenth": (464, 464, 464), "gigavoxel": (1000, 1000, 1000), "fine": None}


def make(path: Path) -> None:
    swarm = swarmseg.simulate(bees=800, seed=1).scan
    if shape := CASES[path.stem]:
        voxels = np.asarray(swarm)[:-8, 12:-12, 12:-12]

        def read(box):
            return voxels[np.ix_(*(np.arange(a, b) % n for a, b, n in zip(*box, voxels.shape, strict=True)))]

        write(path, replace(swarm, shape=shape, read=read))
    else:
        coarse = from_array(np.clip(np.asarray(swarm) // 100, 0, 255).astype(np.uint8))
        write(path, replace(restore_probability(coarse, tuple(6 * n for n in swarm.shape)), voxel_mm=(0.1,) * 3))


def measure(path: Path) -> dict:
    out = path.with_suffix(".out")
    began = time.perf_counter()
    command = [sys.executable, "-m", "swarmseg", "segment", path, "-o", out, "--overwrite"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    seconds = time.perf_counter() - began
    if status:
        raise SystemExit(f"segmenting {path} failed")
    summary = json.loads((out / "summary.json").read_text())
    shutil.rmtree(out)
    return {
        "shape_zyx": summary["shape_zyx"],
        "bees": summary["bees"],
        "seconds": round(seconds, 1),
        "million_voxels_a_second": round(np.prod(summary["shape_zyx"]) / seconds / 1e6, 1),
        "peak_gib": round(usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20), 2),
    }


def main(folder: Path, cases: str = ",".join(CASES)) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in cases.split(","):
        if not (path := folder / f"{name}.tif").exists():
            # Apart, since a child's peak memory starts from its parent's.
            with get_context("spawn").Pool(1) as pool:
                pool.apply(make, [path])
        print(json.dumps({name: measure(path)}), flush=True)


if __name__ == "__main__":
    typer.run(main)
