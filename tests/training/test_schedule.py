import math

import pytest
import torch

from swarmseg.config import load_recipe
from swarmseg.progress import silent
from swarmseg.training import loop
from swarmseg.training.optimizer import _orthogonal
from swarmseg.training.schedule import Schedule
from swarmseg.training.validation import Verdict


class Steps:
    epoch_steps = 10

    def __call__(self, step):
        return step


def run(config, losses, monkeypatch):
    """Train a network whose one weight counts its steps. Returns each epoch with that weight."""
    network, losses = torch.nn.Linear(1, 1, bias=False).requires_grad_(False), iter(losses)
    network.weight.zero_()
    monkeypatch.setattr(loop, "_step", lambda *_: float(network.weight.add_(1)))
    optimizers, schedule = [torch.optim.SGD(network.parameters(), 1)], Schedule(load_recipe(config), 600)
    epochs = loop.fit(network, optimizers, Steps(), lambda _: Verdict(next(losses, 9), 0, 0, None), schedule, silent)
    return [(epoch, int(network.weight)) for epoch in epochs]


def test_a_lab_recipe_stops_25_epochs_after_its_best(monkeypatch):
    epochs = [epoch for epoch, _ in run("mod24", [5, 4, math.nan, 3], monkeypatch)]
    assert [epoch.epoch for epoch in epochs if epoch.best] == [0, 1, 3]
    assert epochs[-1].epoch == 28
    assert {epoch.learning_rate for epoch in epochs[1:]} == {1}


def test_the_default_recipe_goes_back_to_its_best_and_decays_from_there(monkeypatch):
    epochs = run("default", [5, 4, 3], monkeypatch)
    last, weight = epochs[-1]
    assert (last.step, weight) == (270 + 41, 20 + 41)
    assert epochs[27][0].learning_rate == 1
    assert last.learning_rate == pytest.approx(1 / 41)


def test_without_patience_every_step_is_taken(monkeypatch):
    assert run("mod33", [1], monkeypatch)[-1][0].step == 600


def test_the_rate_warms_up_holds_and_reaches_0_as_time_runs_out():
    schedule = Schedule(load_recipe(), steps=10**6, seconds=100)
    rates = [schedule.rate(step, seconds) for step, seconds in [(0, 0), (40, 4), (500, 50), (750, 75), (999, 100)]]
    assert rates == pytest.approx([1 / 41, 1, 1, 0.5, 0])


def test_muon_evens_out_the_singular_values_of_an_update():
    generator = torch.Generator().manual_seed(0)
    update = torch.randn(16, 200, generator=generator) * torch.logspace(0, -1.5, 16)[:, None]
    values = torch.linalg.svdvals(_orthogonal(update))
    assert 0.6 < values.min() <= values.max() < 1.3
