"""A stack of convolutions over one flat parameter vector, run by numpy.

A window slid over an image shares nearly all of its features with the next window. A network made only of
convolutions computes each feature once, and gives the scores of every window in one pass.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_PATCH_BYTES = 1 << 19  # Patches are multiplied while they are still in the processor's cache.


@dataclass(frozen=True)
class Conv:
    """y = relu(W ∗ x + b), plus x if `residual`. Pairs are (rows, columns); the last layer has no relu."""

    channels: int
    kernel: tuple[int, int] = (3, 3)
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    residual: bool = False


@dataclass(frozen=True)
class Network:
    """Layers that start from one grey channel."""

    layers: tuple[Conv, ...]

    @property
    def size(self) -> int:
        return sum(math.prod(shape) + shape[0] for shape in self._shapes)

    def unpack(self, parameters: np.ndarray) -> Iterator[tuple[Conv, np.ndarray, np.ndarray]]:
        """Each layer with views of its weights (out, rows, columns, in) and biases."""
        start = 0
        for layer, shape in zip(self.layers, self._shapes, strict=True):
            middle = start + math.prod(shape)
            yield layer, parameters[start:middle].reshape(shape), parameters[middle : middle + layer.channels]
            start = middle + layer.channels

    def initial(self, rng: np.random.Generator) -> np.ndarray:
        """He's initialisation. Residual branches and the scores start small, so no normalisation is needed."""
        parameters = np.zeros(self.size, np.float32)
        for layer, weights, _ in self.unpack(parameters):
            gain = 0.2 if layer.residual or layer is self.layers[-1] else 1.15
            weights[...] = rng.normal(0, gain * np.sqrt(2 / weights[0].size), weights.shape)
        return self.centred(parameters)

    def centred(self, parameters: np.ndarray) -> np.ndarray:
        """A copy in which each filter after the first layer sums to 0.

        Training uses the filters so. A relu's outputs are all positive, and their common part would otherwise
        swamp the gradient; this learns as fast as batch normalisation, and keeps the examples' losses apart.
        """
        result = parameters.astype(np.float32)
        for _, weights, _ in list(self.unpack(result))[1:]:
            weights -= weights.mean((1, 2, 3), keepdims=True)
        return result

    def forward(self, parameters: np.ndarray, image: np.ndarray) -> np.ndarray:
        """The scores (rows, columns, channels) of one grey image."""
        maps = image.astype(np.float32, copy=False)[..., None]
        for layer, weights, biases in self.unpack(parameters.astype(np.float32, copy=False)):
            out = _convolve(maps, layer, weights)
            out += biases
            if layer is not self.layers[-1]:
                np.maximum(out, 0, out=out)
            maps = np.add(out, maps, out=out) if layer.residual else out
        return maps

    @cached_property
    def _shapes(self) -> list[tuple[int, int, int, int]]:
        inputs = [1] + [layer.channels for layer in self.layers[:-1]]
        return [(layer.channels, *layer.kernel, n) for layer, n in zip(self.layers, inputs, strict=True)]


def _convolve(maps: np.ndarray, layer: Conv, weights: np.ndarray) -> np.ndarray:
    """Each place's patch of the input, as one row of a matrix, times the filters."""
    matrix = weights.reshape(layer.channels, -1).T
    if layer.kernel == layer.stride == (1, 1) and layer.padding == (0, 0):
        return (maps.reshape(-1, len(matrix)) @ matrix).reshape(*maps.shape[:2], -1)
    patches = _patches(maps, layer)
    out = np.empty((*patches.shape[:2], layer.channels), np.float32)
    rows = max(_PATCH_BYTES // patches[0].nbytes, 1)
    for top in range(0, len(out), rows):
        block = np.ascontiguousarray(patches[top : top + rows]).reshape(-1, len(matrix))
        np.matmul(block, matrix, out=out[top : top + rows].reshape(-1, layer.channels))
    return out


def _patches(maps: np.ndarray, layer: Conv) -> np.ndarray:
    """A view of shape (rows, columns, kernel rows, kernel columns, channels)."""
    (height, width, channels), (pad_y, pad_x) = maps.shape, layer.padding
    padded = np.zeros((height + 2 * pad_y, width + 2 * pad_x, channels), np.float32)
    padded[pad_y : pad_y + height, pad_x : pad_x + width] = maps
    axes = list(zip(padded.shape, layer.kernel, layer.dilation, layer.stride, strict=False))
    places = [(length - (size - 1) * gap - 1) // step + 1 for length, size, gap, step in axes]
    (row, column, channel), (step_y, step_x), (gap_y, gap_x) = padded.strides, layer.stride, layer.dilation
    strides = row * step_y, column * step_x, row * gap_y, column * gap_x, channel
    return np.ndarray((*places, *layer.kernel, channels), np.float32, padded, strides=strides)
