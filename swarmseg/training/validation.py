"""Judging a network on the held-out regions, through the pipeline that `segment` uses."""

from typing import NamedTuple

import numpy as np
import torch

from swarmseg.config import Recipe
from swarmseg.evaluation.overlap import count_overlap
from swarmseg.evaluation.scores import score
from swarmseg.inference.on_torch import torch_runtime
from swarmseg.instances.confidence import confidence, fit_weights
from swarmseg.model.card import Card
from swarmseg.pipeline.predict import predictor_of
from swarmseg.pipeline.separate import LEAST_CONFIDENCE, find_objects
from swarmseg.pipeline.workspace import Workspace
from swarmseg.training.batches import validation_batches
from swarmseg.training.examples import Example
from swarmseg.training.loss import batch_loss
from swarmseg.volume import from_array


class Verdict(NamedTuple):
    loss: float
    dice: float
    f1: float | None
    card: Card
    """With its confidence fitted to this network."""


class Validation:
    def __init__(self, examples: list[Example], recipe: Recipe, card: Card) -> None:
        self.examples, self.card = examples, card
        self.batches = validation_batches(examples, recipe)

    def __call__(self, network: torch.nn.Module) -> Verdict:
        network.eval()
        with torch.inference_mode():
            losses = [batch_loss(network, batch).item() for batch in self.batches]
        loss = float(np.average(losses, weights=[batch.grey.size for batch in self.batches]))
        if not np.isfinite(loss):
            return Verdict(loss, 0, None, self.card)
        predictor = predictor_of(torch_runtime(network), self.card)
        masks, facts, right = [], [], []
        for example in self.examples:
            found = find_objects(example.scaled(), predictor, Workspace(), least_confidence=0)
            truth = from_array(example.labels)
            masks.append(count_overlap(truth, found.probability.map(lambda p: p >> 7, np.uint8)))
            overlap = count_overlap(truth, found.labels)
            facts.append(found.evidence)
            right.append(np.isin(np.arange(len(found.evidence)) + 1, overlap.found[overlap.iou() > 0.5]))
        if self.card.architecture.network == "mask":
            return Verdict(loss, score(*masks).dice, None, self.card)
        evidence, matched = np.concatenate(facts), np.concatenate(right)
        weights = fit_weights(evidence, matched, self.card.confidence)
        kept = confidence(evidence, weights) >= LEAST_CONFIDENCE
        true = sum(len(example.centres) for example in self.examples)
        f1 = float(2 * matched[kept].sum() / max(kept.sum() + true, 1))
        return Verdict(loss, score(*masks).dice, f1, self.card.model_copy(update={"confidence": weights}))
