"""The learned prior of one side's vectors: the users', or with the roles swapped, the items'.

    θⱼ ~ N(B zⱼ + Σ yᵢ / √nⱼ, diag(λ)⁻¹)        yᵢ ~ N(0, diag(κ)⁻¹)

The sum is over the nⱼ items that user j rated, and zⱼ holds 1, log nⱼ, its square, and any given features.
"""

import numpy as np

from worthit.compiling import kernel
from worthit.lanes import LANES, aligned, aligned_zeros, load, repeat, root, store
from worthit.recommending import Rows

# Each precision's own prior is worth this many vectors, whose values have this variance.
_PRIOR_VECTORS = 1.0
_PRIOR_VARIANCE = 0.01
_FIRST_PRECISION = 20.0


class Prior:
    """`means` has a row for each vector, and `precision` is λ."""

    def __init__(self, own: Rows, other: Rows, rank: int, features: np.ndarray | None) -> None:
        counts = own.counts
        size = np.log1p(counts)
        size = (size - size.mean()) / max(size.std(), 0.1)
        columns = [np.ones(len(own)), size, size**2 - 1] + ([] if features is None else [features])
        self._design = np.column_stack(columns).astype(np.float32)
        gram = self._design.T.astype(float) @ self._design + np.eye(self._design.shape[1])
        self._covariance = np.linalg.inv(gram)
        self._covariance_root = np.linalg.cholesky(self._covariance)
        self._other = other
        self._shares = (counts**-0.5).astype(np.float32)
        self._hints = aligned_zeros(len(other), rank)
        self._hint_precision = np.full(rank, 2 * _FIRST_PRECISION)
        self._hint_sums = np.zeros((len(own), rank), np.float32)
        self.means = np.zeros((len(own), rank), np.float32)
        self.precision = np.full(rank, _FIRST_PRECISION)

    def resample(self, vectors: np.ndarray, rng: np.random.Generator) -> None:
        rank = vectors.shape[1]
        unexplained = vectors - self._hint_sums
        noise = rng.standard_normal((len(self._covariance), rank)) / np.sqrt(self.precision)
        slopes = self._covariance @ (self._design.T @ unexplained) + self._covariance_root @ noise
        trend = self._design @ slopes.astype(np.float32)
        residuals = aligned(unexplained - trend)
        constants = np.ones((2, residuals.shape[1]), np.float32)
        constants[:, :rank] = self._hint_precision / self.precision, self.precision**-0.5
        noise = rng.standard_normal(self._hints.shape, np.float32)
        _resample_hints(
            self._other.starts, self._other.columns, self._shares, residuals, self._hints, constants, noise
        )
        self.means = vectors - residuals[:, :rank]
        self._hint_sums = self.means - trend
        self.precision = _precisions(residuals[:, :rank], rng)
        self._hint_precision = _precisions(self._hints[:, :rank], rng)


def _precisions(deviations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    squares = np.einsum("ij,ij->j", deviations, deviations) + _PRIOR_VECTORS * _PRIOR_VARIANCE
    return rng.chisquare(len(deviations) + _PRIOR_VECTORS, len(squares)) / squares


@kernel
def _resample_hints(
    starts: np.ndarray,
    columns: np.ndarray,
    shares: np.ndarray,
    residuals: np.ndarray,
    hints: np.ndarray,
    constants: np.ndarray,
    noise: np.ndarray,
) -> None:
    """Draws each yᵢ given the others, and keeps the residuals up to date. `constants` holds κ / λ and 1 / √λ."""
    for row in range(len(hints)):
        first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
        for block in range(0, hints.shape[1], LANES):
            pull, weight = repeat(0.0), np.float32(0)
            for entry in range(first, last):
                column = np.uint32(columns[entry])
                pull += repeat(shares[column]) * load(residuals, column, block)
                weight += shares[column] * shares[column]
            old, certainty = load(hints, row, block), repeat(weight) + load(constants, 0, block)
            new = (pull + repeat(weight) * old) / certainty
            new += load(noise, row, block) * load(constants, 1, block) / root(certainty)
            store(hints, row, block, new)
            for entry in range(first, last):
                column = np.uint32(columns[entry])
                store(
                    residuals,
                    column,
                    block,
                    load(residuals, column, block) - repeat(shares[column]) * (new - old),
                )
