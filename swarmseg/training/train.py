"""`swarmseg.train`."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from swarmseg import __version__
from swarmseg.atomic import write_atomically
from swarmseg.config import Recipe, load_recipe
from swarmseg.errors import InputError, check_seed
from swarmseg.inference.devices import choose_device
from swarmseg.model.folder import CARD, WEIGHTS, Model, load_model
from swarmseg.model.network import build_network, load_network, weights_of
from swarmseg.pipeline.sources import Source, VoxelSize
from swarmseg.progress import Progress, silent
from swarmseg.training.labelled import read_labelled
from swarmseg.training.loop import Epoch, fit
from swarmseg.training.optimizer import build_optimizers
from swarmseg.training.plan import make_plan
from swarmseg.training.schedule import Schedule
from swarmseg.training.validation import Validation
from swarmseg.volume import Volume

HISTORY = "history.csv"
_SCRATCH_RATE, _FINE_TUNING_RATE = 1e-2, 3e-3


def train(
    scans: Source | Sequence[Source],
    out: str | Path,
    *,
    labels: Source | Sequence[Source] | None = None,
    config: str | Path = "default",
    settings: Mapping[str, Any] | None = None,
    start: str | Path | Model | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    coverage: str = "auto",
    seed: int = 0,
    voxel_mm: VoxelSize | None = None,
    device: str = "auto",
    overwrite: bool = False,
    dry_run: bool = False,
    progress: Progress = silent,
    began: float | None = None,
    **read_options: Any,
) -> Model | dict[str, Any]:
    """Train a model into the folder `out` and return it; with `dry_run`, return only the plan.

    `start` is "bundled", "scratch" or a model. `minutes` counts from `began`, a `time.monotonic()`, or from now.
    """
    began, out = began or time.monotonic(), Path(out)
    recipe, device = load_recipe(config, settings), choose_device(device)
    _check_budget(minutes, steps)
    check_seed(seed)
    if coverage not in ("auto", "full"):
        raise InputError(f"--coverage must be auto or full, since every object needs a label; got {coverage!r}.")
    if not dry_run:
        _check_output(out, overwrite)
    parent = _parent(start or recipe.start, recipe)
    items = read_labelled(_listed(scans), _listed(labels), voxel_mm, recipe.network == "votes", **read_options)
    if not items and not (recipe.simulated_scans and recipe.sampling == "crops"):
        raise InputError("Give at least one scan to train on.")
    plan = make_plan(items, recipe, parent, coverage == "full", device, seed, progress)
    rate = recipe.learning_rate or (_FINE_TUNING_RATE if parent else _SCRATCH_RATE)
    facts = plan.facts | {
        "version": __version__,
        "config": Path(config).stem,
        "settings": recipe.model_dump(mode="json", exclude={"start"}) | {"learning_rate": rate},
        "start": parent.name if parent else "scratch",
        "device": device,
        "minutes": minutes,
        "steps": steps,
        "seed": seed,
    }
    if dry_run:
        return facts

    torch.manual_seed(seed)
    network = load_network(parent, recipe.architecture) if parent else build_network(recipe.architecture)
    schedule = Schedule(
        recipe,
        steps or recipe.epochs * plan.sampler.epoch_steps,
        began + 60 * minutes - time.monotonic() if minutes else math.inf,
    )
    optimizers = build_optimizers(network.to(device), recipe, rate)
    history = []
    for epoch in fit(
        network, optimizers, plan.sampler, Validation(plan.validation, recipe, plan.card), schedule, progress
    ):
        history.append(_row(epoch, time.monotonic() - began))
        # Random weights are never worth keeping, so they must not replace a model or stand as the best.
        if not epoch.epoch and not parent:
            schedule.best_loss = math.inf
        elif epoch.best:
            card = epoch.verdict.card.model_copy(update={"training": facts | {"best": history[-1]}})
            Model(out.name, card, weights_of(network)).save(out)
        if math.isfinite(schedule.best_loss):
            write_atomically(out / HISTORY, pd.DataFrame(history).to_csv(index=False).encode())
    if not math.isfinite(schedule.best_loss):
        raise InputError("The validation loss was never finite, so no model was saved. Try a lower learning_rate.")
    return load_model(out)


def _row(epoch: Epoch, seconds: float) -> dict[str, Any]:
    return {
        "epoch": epoch.epoch,
        "train_loss": epoch.train_loss,
        "validation_loss": epoch.verdict.loss,
        "validation_f1": epoch.verdict.f1,
        "validation_dice": epoch.verdict.dice,
        "learning_rate": epoch.learning_rate,
        "step": epoch.step,
        "seconds": round(seconds, 1),
    }


def _listed(sources: Any) -> list[Source]:
    if sources is None:
        return []
    return [sources] if isinstance(sources, str | os.PathLike | Volume | np.ndarray) else list(sources)


def _check_budget(minutes: float | None, steps: int | None) -> None:
    if minutes is not None and steps is not None:
        raise InputError("Give --minutes or --steps, not both.")
    for name, value in (("minutes", minutes), ("steps", steps)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name} must be above 0; got {value}.")


def _check_output(out: Path, overwrite: bool) -> None:
    existing = next(path for path in [out, *out.absolute().parents] if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write the model to {out}: {existing} is not a folder that you may write to.")
    taken = [name for name in (CARD, WEIGHTS, HISTORY) if (out / name).exists()]
    if taken and not overwrite:
        raise InputError(f"{out} already holds {taken[0]}; choose another folder, or replace it with --overwrite.")
    if taken:
        load_model(out)  # Only a model of ours may be replaced.


def _parent(start: str | Path | Model, recipe: Recipe) -> Model | None:
    if start == "scratch":
        return None
    parent = load_model(start)
    for name in ("network", "channels", "batch_norm"):
        has, wanted = getattr(parent.card.architecture, name), getattr(recipe, name)
        if has != wanted:
            raise InputError(
                f"The recipe has {name} {wanted} but the model {parent.name} has {has}. Use the --config "
                "that the model was trained with, or --from scratch."
            )
    return parent
