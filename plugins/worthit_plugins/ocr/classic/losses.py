"""The two networks' losses and gradients, by PyTorch. Only training imports this module."""

import numpy as np
import torch
from torch.nn import functional

from worthit.training import Batch
from worthit_plugins.ocr.classic import heat, strips
from worthit_plugins.ocr.classic.network import Network
from worthit_plugins.ocr.classic.targets import from_bytes

# Where the processor multiplies 16-bit floats itself, they double the speed. Elsewhere they are far slower.
FASTEST = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
_MOST_ROWS = 32  # Of one pass, whose every feature map is kept for the gradient.


def sums(
    network: Network, parameters: np.ndarray, batch: Batch, fast: bool, with_gradient: bool
) -> tuple[float, np.ndarray]:
    """The sum of the rows' losses, and its gradient or zeros."""
    row_losses = reader_losses if network is strips.READER else detector_losses
    total, slope = 0.0, np.zeros(len(parameters), np.float32)
    for start in range(0, len(batch), _MOST_ROWS):
        part = batch.take(slice(start, start + _MOST_ROWS))
        with torch.set_grad_enabled(with_gradient):
            scores, leaves = forward(
                network, parameters, from_bytes(part.X), FASTEST if fast else torch.float32
            )
            losses = row_losses(scores, part.y)
            loss = (losses if part.weights is None else losses * torch.tensor(part.weights)).sum()
        total += loss.item()
        if with_gradient:
            slope += gradient(network, loss, leaves)
    return total, slope


def forward(
    network: Network, parameters: np.ndarray, images: np.ndarray, precision: torch.dtype
) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """The scores (image, row, column, channel), and the weights and biases in the order of `parameters`."""
    maps, leaves = torch.from_numpy(images).to(precision)[..., None].permute(0, 3, 1, 2), []
    for layer, *arrays in network.unpack(network.centred(parameters)):
        weights, biases = (torch.from_numpy(array).to(precision).requires_grad_() for array in arrays)
        leaves += [weights, biases]
        filters = weights.permute(0, 3, 1, 2)
        out = functional.conv2d(maps, filters, biases, layer.stride, layer.padding, layer.dilation)
        if layer is not network.layers[-1]:
            out = out.relu_()
        maps = maps + out if layer.residual else out
    return maps.permute(0, 2, 3, 1).float(), leaves


def gradient(network: Network, loss: torch.Tensor, leaves: list[torch.Tensor]) -> np.ndarray:
    parts = torch.autograd.grad(loss, leaves)
    # Centring is an orthogonal projection, so it acts on the gradient as it does on the filters.
    return network.centred(torch.cat([part.reshape(-1) for part in parts]).float().numpy())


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
    cells = heat.to_cells(scores).reshape(len(scores), -1, 3)
    truth, known = _known(targets.reshape(len(scores), -1, 3))
    text = functional.binary_cross_entropy_with_logits(cells[..., 0], truth[..., 0], reduction="none")
    misplaced = functional.smooth_l1_loss(cells[..., 1:], truth[..., 1:], reduction="none", beta=0.1)
    return (known[..., 0] * (1 + truth[..., 0]) * text + (known[..., 1:] * misplaced).sum(-1)).mean(1)


def _known(targets: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    truth = torch.from_numpy(targets.astype(np.float32))
    return truth.nan_to_num(), ~truth.isnan()
