"""`swarmseg train`."""

import json
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from swarmseg.cli import options
from swarmseg.cli.console import complain, progress_bar


def train(
    context: Context,
    out: Annotated[Path, Option("--out", "-o", metavar="MODEL", help="The folder for the model.")],
    scans: Annotated[list[Path] | None, Argument(metavar="SCAN...", help="Scans that have labels.")] = None,
    labels: Annotated[
        list[Path] | None, Option(help="Each scan's labels, in order.", show_default="NAME.labels.tif")
    ] = None,
    config: Annotated[str, Option(metavar="NAME|FILE", help="A recipe, such as mod28, or a YAML file.")] = "default",
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")] = None,
    start: Annotated[
        str | None, Option("--from", metavar="bundled|scratch|MODEL", help="The weights to start from.")
    ] = None,
    minutes: Annotated[float | None, Option(help="The whole run's time.")] = None,
    steps: Annotated[int | None, Option(help="The number of steps, in place of --minutes.")] = None,
    coverage: Annotated[str, Option(metavar="auto|full", help="full vouches that every object is labelled.")] = "auto",
    seed: options.Seed = 0,
    voxel_size: options.VoxelSize = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the plan as JSON, and train nothing.")] = False,
    axes: options.Axes = None,
    array: options.Array = None,
    series: options.Series = None,
    channel: options.Channel = None,
    shape: options.RawShape = None,
    dtype: options.RawType = None,
    offset: options.RawOffset = 0,
) -> None:
    """Train or fine-tune a model on labelled scans."""
    began = time.monotonic()
    from swarmseg.config import parse_settings
    from swarmseg.training import train as training

    try:
        with progress_bar() as bar:
            trained = training.train(
                scans or [],
                out,
                labels=labels,
                config=config,
                settings=parse_settings(settings or []),
                start=start,
                minutes=minutes,
                steps=steps,
                coverage=coverage,
                seed=seed,
                voxel_mm=voxel_size,
                device=device,
                overwrite=overwrite,
                dry_run=dry_run,
                progress=bar,
                began=began,
                **options.read_options(context),
            )
    except KeyboardInterrupt:
        if (out / training.HISTORY).exists():
            complain(f"Stopped. The best model so far is in {out}.")
        raise
    if isinstance(trained, dict):
        print(json.dumps(trained, indent=2))
        return
    best = trained.card.training["best"]
    f1 = "" if best["validation_f1"] is None else f", F1 {best['validation_f1']:.3f}"
    saved = (
        f"the weights of epoch {best['epoch']}" if best["epoch"] else "the starting weights, which no epoch bettered,"
    )
    print(
        f"Saved {saved} in {out}. On the held-out region: "
        f"loss {best['validation_loss']:.4f}, Dice {best['validation_dice']:.3f}{f1}."
    )
