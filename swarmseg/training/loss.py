"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from swarmseg.inference.on_torch import mixed_precision
from swarmseg.model import layout
from swarmseg.training.batches import Batch

_OFFSET_WEIGHT, _HEAD_WEIGHT, _SURE_WEIGHT = 0.15, 0.05, 0.1


def batch_loss(network: torch.nn.Module, batch: Batch) -> Tensor:
    """Binary cross-entropy; for the vote network, plus the errors of its votes, heads and sureness."""
    device = next(network.parameters()).device
    grey, cover, cells, is_bee, offsets, along = (torch.from_numpy(part).to(device) for part in batch)
    with mixed_precision(device):
        output = network(grey).flatten(0, 3)
    logits = output[:, layout.LOGITS].float()
    loss = functional.binary_cross_entropy_with_logits(logits, cover)
    if output.shape[1] == 1:
        return loss

    inside = output.index_select(0, cells).float()
    voxels = is_bee.sum().clamp(min=cover.numel() / 50)
    votes = inside[:, layout.OFFSETS].reshape(offsets.shape) * layout.OFFSET_VOXELS
    miss = ((votes - offsets).square().sum(2) + 0.01).sqrt()
    astray = (inside[:, layout.ALONG, None] * layout.OFFSET_VOXELS - along).abs()

    # Sureness is judged on the voxels that would vote; a voxel that is no bee always votes wrongly.
    voters = (logits.detach() > 0).float()
    hits = (voters[cells] * is_bee * (miss.detach() < layout.SURE_VOXELS)).sum(1)
    cast = voters.sum(1)
    sure = output[:, layout.SURE].float()
    surprise = (cast * functional.softplus(sure)).sum() - (hits * inside[:, layout.SURE]).sum()
    return (
        loss
        + _OFFSET_WEIGHT * (miss * is_bee).sum() / voxels
        + _HEAD_WEIGHT * (astray * (along != 0)).sum() / voxels
        + _SURE_WEIGHT * surprise / torch.maximum(cast.sum(), voxels)
    )
