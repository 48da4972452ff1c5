"""Draws the items given the users, then the users given the items, and averages."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from worthit.recommending import Factors, Ratings, Rows, Training, solve_rows, squared_errors, with_ones
from worthit.training import in_threads, usable_cores
from worthit_plugins.recommender.gibbs.average import blend
from worthit_plugins.recommender.gibbs.prior import Prior

# Adler's over-relaxation: a draw lands on the far side of its mean from the last one, which mixes much faster.
_OVERSHOOT = 0.8
# A user's or item's own noise precision has the prior Gamma(_SAMENESS, _SAMENESS).
_SAMENESS = 20.0
_FIRST_NOISE_PRECISION = 1.5
_STARTING_RANK = 16
_STARTING_SWEEPS = 3


class _Side:
    """The users or the items. A vector's last number is its offset."""

    def __init__(
        self, own: Rows, other: Rows, rank: int, rng: np.random.Generator, features: np.ndarray | None
    ) -> None:
        self.rows, self.rng = own, rng
        self.prior = Prior(own, other, rank, features)
        self.draws = self.means = 0.1 * rng.standard_normal((len(own), rank), np.float32)
        self.weights = np.ones(len(own), np.float32)
        self.noise_precision = _FIRST_NOISE_PRECISION

    def prepare(self, learn_prior: bool) -> None:
        """The work that needs nothing from the other side."""
        if learn_prior:
            self.prior.resample(self.draws, self.rng)
        self.noise = (1 - _OVERSHOOT**2) ** 0.5 * self.rng.standard_normal(self.draws.shape, np.float32)

    def resample(self, other: "_Side", learn_noise: bool) -> None:
        fixed, offsets = with_ones(other.draws[:, :-1]), other.draws[:, -1]
        if learn_noise:
            errors = squared_errors(self.rows, self.draws, fixed, offsets, other.weights)
            counts = self.rows.counts
            self.noise_precision = self.rng.gamma(1 + counts.sum() / 2) / (
                1 + float(errors @ self.weights) / 2
            )
            self.weights = self.rng.gamma(_SAMENESS + counts / 2) / (
                _SAMENESS + self.noise_precision * errors / 2
            )
        self.means, draws = solve_rows(
            self.rows,
            fixed,
            np.diag(self.prior.precision),
            offsets=offsets,
            prior=self.prior.means,
            weights=other.weights,
            row_weights=self.noise_precision * self.weights,
            noise=self.noise,
        )
        self.draws = draws - _OVERSHOOT * (self.draws - self.means)


def sample(ratings: Ratings, rank: int, sweeps: int, training: Training) -> Factors:
    user_rng, item_rng = training.rng.spawn(2)
    # Idle BLAS threads spin, and would take the cores from the kernels.
    with _blas().limit(limits=1):
        users = _Side(ratings.by_user, ratings.by_item, rank, user_rng, None)
        items = _Side(ratings.by_item, ratings.by_user, rank, item_rng, ratings.item_features)
        _start_near_the_answer(users, items)
        average = users.means, items.means
        for done in range(sweeps):
            list(in_threads(partial(_Side.prepare, learn_prior=done > 0), (users, items), usable_cores()))
            items.resample(users, learn_noise=done > 1)
            users.resample(items, learn_noise=done > 1)
            # Sweep t counts t times, so the first ones fade without being cut off.
            average = user_factors, features = blend(*average, users.means, items.means, 2 / (done + 2))
            factors = Factors.ridge(user_factors, with_ones(features[:, :-1]), features[:, -1].copy(), 1.0)
            training.record(factors, done + 1, sweeps)
        return _with_newcomers_prior(factors, users, items)


def _start_near_the_answer(users: _Side, items: _Side) -> None:
    """Alternating least squares on a few of the numbers costs a fifth of a draw, and gains as much at first."""
    rank = min(_STARTING_RANK, users.draws.shape[1])
    # With few ratings a vector, a strong penalty would start the factors at 0, from where they grow slowly.
    reg = np.clip(len(users.rows.values) / (len(users.rows) + len(items.rows)) / 8, 2, 10)
    for side, other in [(items, users), (users, items)] * _STARTING_SWEEPS:
        fixed, offsets = with_ones(other.draws[:, -rank:-1]), other.draws[:, -1]
        side.draws[:, -rank:] = solve_rows(side.rows, fixed, reg * np.eye(rank), offsets=offsets)[0]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _with_newcomers_prior(factors: Factors, users: _Side, items: _Side) -> Factors:
    """A newcomer is expected to be like the last draw's users, expressed in the average's features."""
    features = factors.features.astype(float)
    trusted, ridge = features.T * items.rows.counts, np.eye(features.shape[1])
    gram = trusted @ features
    change = np.linalg.solve(gram + 1e-6 * gram.trace() * ridge, trusted @ with_ones(items.draws[:, :-1]))
    covariance = np.cov(users.draws @ change.T, rowvar=False, bias=True) + 1e-2 * ridge
    precision = np.linalg.inv(covariance) / users.noise_precision
    return replace(factors, precision=precision, prior=factors.tastes.mean(axis=0))
