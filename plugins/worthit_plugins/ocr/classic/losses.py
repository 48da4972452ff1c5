"""The two networks' losses and gradients, by PyTorch. Only training imports this module."""

from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional

from worthit_plugins.ocr.classic import heat, strips
from worthit_plugins.ocr.classic.network import Network

RowLosses = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def forward(
    network: Network, parameters: np.ndarray, images: np.ndarray
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """The scores (image, row, column, channel), and the weights and biases in the order of `parameters`."""
    maps, leaves = torch.from_numpy(images)[..., None].permute(0, 3, 1, 2), []
    for layer, *arrays in network.unpack(parameters):
        weights, biases = (torch.from_numpy(array).requires_grad_() for array in arrays)
        leaves += [weights, biases]
        out = functional.conv2d(
            maps, weights.permute(0, 3, 1, 2), biases, layer.stride, layer.padding, layer.dilation
        )
        if layer is not network.layers[-1]:
            out = out.relu_()
        maps = maps + out if layer.residual else out
    return maps.permute(0, 2, 3, 1), leaves


def gradient(loss: torch.Tensor, leaves: list[torch.Tensor]) -> np.ndarray:
    return torch.cat([part.reshape(-1) for part in torch.autograd.grad(loss, leaves)]).numpy()


def reader_losses(scores: torch.Tensor, targets: np.ndarray) -> torch.Tensor:
    """For each row, the mean over its columns of log-loss on class and split, plus the error in top and bottom."""
    scores = scores.reshape(len(scores), -1, strips.SCORES)
    truth, known = _known(targets.reshape(len(scores), -1, 4))
    logits, split, extents = scores.split([strips.CLASSES, 1, 2], -1)
    classes = functional.cross_entropy(logits.flatten(0, 1), truth[..., 0].long().flatten(), reduction="none")
    splits = functional.binary_cross_entropy_with_logits(split[..., 0], truth[..., 1], reduction="none")
    misplaced = functional.smooth_l1_loss(
        extents, strips.EXTENT_SCALE * (truth[..., 2:] - 0.5), reduction="none", beta=0.2
    )
    losses = known[..., 0] * classes.view_as(splits) + known[..., 1] * splits
    return (losses + 0.25 * (known[..., 2:] * misplaced).sum(-1)).mean(1)


def detector_losses(scores: torch.Tensor, targets: np.ndarray) -> torch.Tensor:
    """For each tile, the mean over its cells of log-loss on text, plus the error in height and offset."""
    cells = heat.to_cells(scores).flatten(1, 2)
    truth, known = _known(targets.reshape(len(scores), -1, 3))
    text = functional.binary_cross_entropy_with_logits(cells[..., 0], truth[..., 0], reduction="none")
    misplaced = functional.smooth_l1_loss(cells[..., 1:], truth[..., 1:], reduction="none", beta=0.1)
    return (known[..., 0] * (1 + truth[..., 0]) * text + (known[..., 1:] * misplaced).sum(-1)).mean(1)


def _known(targets: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    truth = torch.from_numpy(targets.astype(np.float32))
    return truth.nan_to_num(), ~truth.isnan()
