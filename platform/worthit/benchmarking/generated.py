"""The problems of the built-in suite. Each is hard in one way of its own."""

from collections.abc import Callable

import numpy as np
import scipy.sparse

from worthit import registry
from worthit.benchmarking.problem import Problem
from worthit.training import ArraySource, Batch

_EPOCHS = 40
Made = tuple[str, ArraySource]


def _ill_conditioned(rng: np.random.Generator) -> Made:
    """The curvature spans a factor of 1,000, along no axis, and every direction explains as much of the target."""
    rotation = np.linalg.qr(rng.normal(size=(40, 40)))[0]
    causes = rng.normal(size=(4000, 40))
    y = causes.sum(axis=1) + 0.5 * rng.normal(size=4000)
    X = causes * np.geomspace(1, 1000**-0.5, 40) @ rotation
    return "linear", ArraySource(Batch(X / X.std(), y / y.std()))


def _sparse(rng: np.random.Generator) -> Made:
    """Words, a few of them common and most of them rare."""
    rows, words, each = 4000, 500, 12
    chances = 1 / np.arange(3, words + 3)
    columns = rng.choice(words, rows * each, p=chances / chances.sum())
    places = np.repeat(np.arange(rows), each), columns
    X = scipy.sparse.csr_matrix((np.ones(rows * each), places), (rows, words))
    scores = X @ rng.normal(size=words)
    y = scores - np.median(scores) + rng.logistic(size=rows) > 0
    return "logistic:l2=1", ArraySource(Batch(X, y.astype(float)), 2)


def _noisy(rng: np.random.Generator) -> Made:
    """The features explain a tenth of the target, so one row's gradient is mostly noise."""
    X = rng.normal(size=(8000, 20))
    y = X.sum(axis=1) / 20**0.5 + 3 * rng.normal(size=8000)
    return "linear", ArraySource(Batch(X, y / y.std()))


def _network(rng: np.random.Generator) -> Made:
    """A smaller network makes the target."""
    X = rng.normal(size=(2000, 8))
    y = np.abs(X @ rng.normal(size=(8, 4))) @ rng.normal(size=4)
    y = (y - y.mean()) / y.std() + 0.1 * rng.normal(size=2000)
    return "mlp:hidden=24:l2=1", ArraySource(Batch(X, y))


def _factorization(rng: np.random.Generator) -> Made:
    """A third of the cells of a matrix of rank three."""
    users, items = np.divmod(rng.choice(150 * 100, 5000, replace=False), 100)
    vectors = rng.normal(size=(250, 3))
    ratings = np.sum(vectors[users] * vectors[150 + items], axis=1) + 0.2 * rng.normal(size=5000)
    pairs = np.column_stack([users, 150 + items])
    return "factorization:rank=4:reg=0.1", ArraySource(Batch(pairs, ratings / ratings.std()))


GENERATED: dict[str, Callable[[np.random.Generator], Made]] = {
    "ill-conditioned": _ill_conditioned,
    "sparse": _sparse,
    "noisy": _noisy,
    "network": _network,
    "factorization": _factorization,
}


def generated_problem(
    name: str, kind: str, epochs: int | None = None, target_loss: float | None = None
) -> Problem:
    model, train = GENERATED[kind](np.random.default_rng(0))
    return Problem(
        name, registry.create("model", model), train, epochs=epochs or _EPOCHS, target_loss=target_loss
    )
