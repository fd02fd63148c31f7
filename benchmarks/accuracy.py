"""A model's accuracy on labelled scans: python -m benchmarks.accuracy SCAN... [--model MODEL] [--variations].

Without scans, on fresh ones from the simulator. Several scans are also pooled, with their confidence.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import typer

import swarmseg
from swarmseg.evaluation.overlap import count_overlap
from swarmseg.evaluation.scores import score
from swarmseg.measurement.shapes import measure_shapes
from swarmseg.preprocessing.resample import resample, resample_labels
from swarmseg.volume import from_array

HEADS = ["head_z", "head_y", "head_x"]


def cases(scans: list[Path], count: int, wild: bool) -> Iterator[tuple]:
    for path in scans:
        heads = path.with_suffix(".heads.csv")
        table = pd.read_csv(heads) if heads.exists() else None
        yield path.stem, swarmseg.read(path), swarmseg.read(path.with_suffix(".labels.tif")), table
    for seed in range(1000, 1000 + count * (not scans)):
        made = swarmseg.simulate(bees=400, seed=seed, wild=wild)
        yield made.name, made.scan, made.labels, made.heads


def variations(scan: swarmseg.Volume, labels: swarmseg.Volume) -> Iterator[tuple]:
    grey, truth, voxel = np.asarray(scan, np.float32), np.asarray(labels), scan.voxel_mm
    low, high = np.quantile(grey, [0.001, 0.999])
    y, x = np.ogrid[: grey.shape[1], : grey.shape[2]]
    metal = grey.copy()
    metal[-24:, :24, :24] = 20 * high
    for name, changed in {
        "8-bit": np.clip((grey - low) / (high - low) * 255, 0, 255).astype(np.uint8),
        "Hounsfield": (grey - low) / (high - low) * 1500 - 1200,
        "NaN outside": np.where(np.hypot(y - y.mean(), x - x.mean()) > y.mean(), np.nan, grey),
        "metal": metal,
    }.items():
        yield name, from_array(changed, voxel), truth
    yield "padded", from_array(np.pad(grey, 45), voxel), np.pad(truth, 45)
    yield "on its side", from_array(np.rot90(grey, axes=(0, 2)), voxel), np.rot90(truth, axes=(0, 2))
    yield "no calibration", from_array(grey), truth
    yield "placeholder", from_array(grey, (1.0, 1.0, 1.0)), truth
    for name, zoom in {"thick slices": (2, 1, 1), "0.35 mm": 0.35 / 0.6, "0.9 mm": 1.5, "1.2 mm": 2}.items():
        shape = tuple(round(side) for side in np.divide(grey.shape, zoom))
        coarse = from_array(resample(scan, shape), tuple(np.multiply(voxel, grey.shape) / shape))
        yield name, coarse, resample_labels(labels, shape)


def outer_third_f1(overlap, truth: swarmseg.Volume, bees: pd.DataFrame) -> float:
    """Over the bees beyond two thirds of the outermost one's distance from the volume's middle in y and x."""
    middle, shapes = (np.array(truth.shape[1:]) - 1) / 2, measure_shapes(truth, overlap.true.max())
    true = np.linalg.norm(shapes.centroid[:, 1:] - middle, axis=1) * (shapes.voxels > 0)
    found, limit = np.linalg.norm(bees[["y", "x"]] - middle, axis=1), true.max() * 2 / 3
    matched = (true[overlap.true[overlap.iou() > 0.5] - 1] > limit).sum()
    return 2 * matched / ((true > limit).sum() + (found > limit).sum())


def main(
    scans: list[Path] = typer.Argument(None),  # noqa: B008
    model: str = "bundled",
    vary: bool = typer.Option(False, "--variations"),
    count: int = 12,
    wild: bool = False,
) -> None:
    rows, overlaps, judged = [], [], []
    for name, scan, truth, heads in cases(scans or [], count, wild):
        result = swarmseg.segment(scan, model)
        true = np.asarray(truth) > 0
        row = {"scan": name, "mask_dice": swarmseg.evaluate(true, result.mask()).dice}
        row["held_at_0.2"] = result.mask(0.2)[true].mean()
        if result.bees is not None:
            overlaps.append(overlap := count_overlap(truth, result.labels_volume))
            scores, same = score(overlap), overlap.iou() > 0.5
            row |= {"true": scores.true, "found": scores.found, "f1": scores.f1}
            row["outer_f1"] = outer_third_f1(overlap, truth, result.bees)
            if heads is not None:
                guessed = result.bees[HEADS].to_numpy()[overlap.found[same] - 1]
                cosines = (heads.set_index("id").loc[overlap.true[same], HEADS].to_numpy() * guessed).sum(axis=1)
                row["heads_within_20"] = (cosines > np.cos(np.radians(20))).sum() / max(scores.found, 1)
            judged.append(result.bees.assign(right=result.bees.id.isin(overlap.found[same])))
        rows.append(row | {"warnings": len(result.summary["warnings"])})
        for change, changed, labels in variations(scan, truth) if vary else ():
            other = swarmseg.segment(changed, model)
            scores = swarmseg.evaluate(labels, other.labels)
            print(f"{name}, {change}: F1 {scores.f1:.3f}, {scores.found} found, at {other.summary['voxel_mm']} mm")
    print(pd.DataFrame(rows).round(3).to_string(index=False))
    if overlaps:
        print(f"pooled F1 {score(*overlaps).f1:.3f}")
        bees = pd.concat(judged)
        bins = bees.groupby(pd.cut(bees.confidence, [0, 0.5, 0.7, 0.85, 0.95, 0.99, 1]), observed=True)
        print(bins.agg(bees=("id", "size"), confidence=("confidence", "mean"), right=("right", "mean")).round(3))


if __name__ == "__main__":
    typer.run(main)
