"""All that needs a GPU, on simulated scans: python -m benchmarks.gpu [--out FOLDER] [--parts ...].

The figures go to FOLDER/gpu.json as each part ends.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import torch
import typer

import swarmseg
from benchmarks.speed import compare
from swarmseg.inference.devices import choose_device


def tests(out: Path, device: str) -> dict:
    return {"exit_status": subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "gpu"]).returncode}


def speed(out: Path, device: str) -> dict:
    scans = {bees: swarmseg.simulate(bees=bees, seed=1).scan for bees in (800, 10_000)}
    figures = {f"{bees} bees": compare(scan, "bundled", device, 3, lab=bees < 1000) for bees, scan in scans.items()}
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        swarmseg.segment(scans[10_000], device=device)
        figures["peak_gb"] = {"segment": torch.cuda.max_memory_allocated() / 1e9}
    return figures


def _train(out: Path, device: str, config: str, minutes: float) -> dict:
    seen, unseen = (swarmseg.simulate(seed=seed) for seed in (1, 2))
    began = time.monotonic()
    model = swarmseg.train(
        seen.scan, out / config, labels=seen.labels, config=config, start="scratch", minutes=minutes,
        device=device, overwrite=True,
    )  # fmt: skip
    seconds, result = time.monotonic() - began, swarmseg.segment(unseen.scan, model, device=device)
    scores = swarmseg.evaluate(unseen.labels, result.mask() if result.labels is None else result.labels)
    return {"seconds": seconds, "best": model.card.training["best"], "unseen_f1": scores.f1, "unseen_dice": scores.dice}


def scratch(out: Path, device: str) -> dict:
    return _train(out, device, "default", 1)


def recipes(out: Path, device: str) -> dict:
    return {config: _train(out, device, config, 4) for config in ("mod28", "mod31")}


def pretrain(out: Path, device: str) -> dict:
    settings = {"batch": 32, "epoch_steps": 2000}
    model = swarmseg.train(
        [], out / "pretrained", config="pretrain", settings=settings, start="bundled", minutes=9, seed=1,
        device=device, overwrite=True,
    )  # fmt: skip
    return model.card.training["best"]


PARTS = {part.__name__: part for part in (tests, speed, scratch, pretrain, recipes)}


def main(out: Path = Path("runs/gpu"), parts: str = ",".join(PARTS), device: str = "cuda") -> None:
    device = choose_device(device)
    out.mkdir(parents=True, exist_ok=True)
    figures: dict = {"device": torch.cuda.get_device_name() if device == "cuda" else device}
    for name in parts.split(","):
        figures[name] = PARTS[name](out, device)
        (out / "gpu.json").write_text(json.dumps(figures, indent=2))
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    typer.run(main)
