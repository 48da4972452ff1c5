"""Turns parsed examples, or a partition of a file, into a batch."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from worthit.compiling import kernel
from worthit.data.examples import Plan
from worthit.data.features.matrix import Features
from worthit.data.features.numeric import measures
from worthit.data.features.target import Target
from worthit.data.files.partition import Partition
from worthit.data.recycling import recycled
from worthit.training import ArraySource, Batch, Source


@dataclass(frozen=True)
class Encoder:
    """It is small, and goes to the workers."""

    plan: Plan
    features: Features
    target: Target
    dtype: type

    def batch(self, cells: pl.DataFrame) -> Batch:
        # The target stays float64, so that a model can have it back in its own units.
        y = np.array(self.target.to_model(cells.get_column(self.target.name)))
        return Batch(self.features.encode(cells, self.dtype), y, self.plan.weights(cells, self.dtype))

    def source(self, cells: pl.DataFrame) -> ArraySource:
        source = ArraySource(self.batch(cells))
        self.describe(source)
        return source

    def describe(self, source: Source) -> None:
        """Tells a source of these batches what its targets and weights stand for."""
        target, factors = self.target, self.plan.class_weights
        source.n_classes, source.loss_scale, source.target_mean = (
            len(target.classes),
            target.scale**2,
            target.mean,
        )
        if factors is not None:
            source.class_weights = np.ones(source.n_classes)
            source.class_weights[target.to_model(pl.Series(list(factors))).astype(int)] = list(
                factors.values()
            )

    def streamed_batch(self, partition: Partition) -> Batch:
        """The training rows of a partition."""
        return self.training_batch(*self.examples_of(partition))

    def examples_of(self, partition: Partition) -> tuple[pl.DataFrame, range | np.ndarray]:
        """A partition's parsed cells, and their lines."""
        examples, rows = self.plan.parse(partition.read(self.plan.wanted))
        return examples.cells, rows.block.lines

    def training_batch(self, cells: pl.DataFrame, lines: range | np.ndarray) -> Batch:
        kept = ~self.plan.split.hold_out_of_partition(cells, lines)
        if self.features.groups:
            return self.batch(cells.filter(kept))
        chosen = np.flatnonzero(kept)
        X = recycled(chosen.size, self.features.width)
        _write_numeric(self.features, cells, chosen, X)
        y = self.target.to_model(cells.get_column(self.target.name))
        weights = self.plan.weights(cells, np.float32)
        return Batch(X, y.take(chosen), None if weights is None else weights.take(chosen))


def _write_numeric(features: Features, cells: pl.DataFrame, rows: np.ndarray, matrix: np.ndarray) -> None:
    """`features.encode` of the chosen rows, several times as fast: it works in blocks that stay in cache."""
    numeric, arrays = features.numeric, list(measures(features.columns, cells))
    # The odd 16 keeps the block's lines from sharing cache sets.
    step = max(1024, 2**18 // features.width) // 32 * 32 + 16
    block = np.empty((features.width, step), np.float32)
    edges = np.searchsorted(rows, np.arange(0, cells.height + step, step)).tolist()
    for start, (first, last) in zip(range(0, cells.height, step), pairwise(edges), strict=False):
        for line, index, fill, mean, scale in zip(
            block, numeric.kept, numeric.fill, numeric.mean, numeric.scale, strict=False
        ):
            _standardise(arrays[index][start : start + step], fill, mean, scale, line)
        for line, index in zip(block[len(numeric.kept) :], numeric.flagged, strict=True):
            line[: cells.height - start] = np.isnan(arrays[index][start : start + step])
        _turn(block, rows[first:last], start, matrix[first:last])


@kernel
def _standardise(values: np.ndarray, fill: float, mean: float, scale: float, out: np.ndarray) -> None:
    """out = (values − mean) / scale, with `fill` in place of NaN."""
    factor = 1 / scale
    for row in range(values.size):
        out[row] = ((values[row] if values[row] == values[row] else fill) - mean) * factor


@kernel
def _turn(block: np.ndarray, rows: np.ndarray, start: int, out: np.ndarray) -> None:
    """out = block[:, rows − start].T"""
    for row in range(rows.size):
        source = np.uintp(rows[row] - start)
        for column in range(block.shape[0]):
            out[row, column] = block[column, source]
