"""The one training loop, for every recipe."""

import copy
import itertools
import math
import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import torch

from swarmseg.errors import InputError
from swarmseg.progress import Progress
from swarmseg.training.batches import Batch, Sampler
from swarmseg.training.loss import batch_loss
from swarmseg.training.schedule import Schedule
from swarmseg.training.validation import Verdict

_MOST_BAD_STEPS = 20


class Epoch(NamedTuple):
    epoch: int
    step: int
    train_loss: float | None
    learning_rate: float | None
    verdict: Verdict
    best: bool


def fit(
    network: torch.nn.Module,
    optimizers: list[torch.optim.Optimizer],
    sampler: Sampler,
    validate: Callable[[torch.nn.Module], Verdict],
    schedule: Schedule,
    progress: Progress,
) -> Iterator[Epoch]:
    """Train, and yield after each epoch while the network has that epoch's weights. Epoch 0 is the start."""
    device = next(network.parameters()).device
    # Only float16, on older GPUs, needs its gradients scaled.
    float16 = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    scaler = torch.amp.GradScaler(device.type, enabled=float16)
    full_rate, began = optimizers[0].defaults["lr"], time.monotonic()

    verdict = validate(network)
    yield Epoch(0, 0, None, None, verdict, schedule.improved(verdict.loss, 0))
    best = copy.deepcopy(network.state_dict())
    # Leave time for the last validation.
    schedule.seconds = max(schedule.seconds - 2 * (time.monotonic() - began), 1e-3)
    began, step, bad_steps = time.monotonic(), 0, 0

    with closing(_batches(sampler, device)) as batches:
        for epoch in itertools.count(1):
            network.train()
            total, count = 0.0, 0
            for batch in itertools.islice(batches, sampler.epoch_steps):
                rate = full_rate * schedule.rate(step, time.monotonic() - began)
                if schedule.settling(step, time.monotonic() - began):
                    _freeze_batch_norm(network)
                loss = _step(network, optimizers, scaler, batch, rate)
                step += 1
                if math.isfinite(loss):
                    total, count, bad_steps = total + loss, count + 1, 0
                elif (bad_steps := bad_steps + 1) >= _MOST_BAD_STEPS:
                    raise InputError(
                        f"The loss has been NaN or infinite for {bad_steps} steps, so training stopped; the "
                        "best model so far is kept. Try a lower learning_rate."
                    )
                done = schedule.done(step, time.monotonic() - began)
                progress(f"epoch {epoch}, loss {total / max(count, 1):.4f}, validation {verdict.loss:.4f}", done)
                if done == 1:
                    break
            verdict = validate(network)
            improved = schedule.improved(verdict.loss, step)
            yield Epoch(epoch, step, total / count if count else None, rate, verdict, improved)
            if improved:
                best = copy.deepcopy(network.state_dict())
            elif schedule.stopped_at == step or not math.isfinite(verdict.loss):
                network.load_state_dict(best)
            if schedule.done(step, time.monotonic() - began) == 1:
                return


def _freeze_batch_norm(network: torch.nn.Module) -> None:
    """The statistics of a few crops are not those that prediction uses, so the last steps learn with the latter."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm3d):
            module.eval()


def _step(
    network: torch.nn.Module,
    optimizers: list[torch.optim.Optimizer],
    scaler: torch.amp.GradScaler,
    batch: Batch,
    rate: float,
) -> float:
    network.zero_grad()
    loss = batch_loss(network, batch)
    if math.isfinite(value := loss.item()):
        scaler.scale(loss).backward()
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            scaler.step(optimizer)
        scaler.update()
    return value


def _batches(sampler: Sampler, device: torch.device) -> Generator[Batch, None, None]:
    """Every step's batch, made ahead on threads, which unlike processes need no shared memory."""
    threads = min(os.cpu_count() or 1, 16)
    with ThreadPoolExecutor(threads) as pool:
        if device.type == "cpu":  # The network needs every core, so the two take turns.
            for first in itertools.count(0, 4 * threads):
                yield from list(pool.map(sampler, range(first, first + 4 * threads)))
        ahead = deque(pool.submit(sampler, step) for step in range(2 * threads))
        for step in itertools.count(len(ahead)):
            ahead.append(pool.submit(sampler, step))
            yield ahead.popleft().result()
