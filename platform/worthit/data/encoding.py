"""Turns parsed examples, or a partition of a file, into a batch."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from worthit.data.examples import Plan
from worthit.data.features.arrays import Arrays
from worthit.data.features.matrix import Features
from worthit.data.features.target import Target
from worthit.data.files.partition import Partition
from worthit.training import ArraySource, Batch, Source


@dataclass(frozen=True)
class Encoder:
    """It is small, and goes to the workers."""

    plan: Plan
    features: Features
    target: Target
    dtype: type

    def batch(self, cells: pl.DataFrame | Arrays) -> Batch:
        outcomes = self.plan.outcomes(cells := Arrays.of(cells))
        # The target stays float64, so that a model can have it back in its own units.
        y = np.require(self.target.to_model(outcomes.get_column(self.target.name)), requirements="W")
        return Batch(self.features.encode(cells, self.dtype), y, self.plan.weights(outcomes, self.dtype))

    def source(self, cells: pl.DataFrame | Arrays) -> ArraySource:
        source = ArraySource(self.batch(cells))
        self.describe(source)
        return source

    def describe(self, source: Source) -> None:
        """Tells a source of these batches what its targets and weights stand for."""
        target, factors = self.target, self.plan.class_weights
        source.n_classes, source.target_mean = len(target.classes), target.mean
        source.loss_scale = target.scale**2
        if factors is not None:
            source.class_weights = np.ones(source.n_classes)
            classes = target.to_model(pl.Series(list(factors))).astype(int)
            source.class_weights[classes] = list(factors.values())

    def training_rows(self, partition: Partition) -> Arrays:
        """Categories may come as dictionaries."""
        _, _, arrays, held_out = self.plan.read(partition)
        return arrays.where(~held_out)
