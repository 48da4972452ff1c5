"""Mean normalisation, and the two ridge regressions of collaborative filtering."""

import numpy as np

from worthit.recommending.factors import Factors, with_ones
from worthit.recommending.ratings import Ratings
from worthit.recommending.ridge import solve_rows
from worthit.recommending.rows import Rows

DAMPING = 10.0
# In ratings: what a user's own mean, and each of their weights for a given feature, must outweigh.
USER_DAMPING = 3.0
_WEIGHT_DAMPING = 15.0


def damped_means(ratings: Ratings, damping: float = DAMPING) -> np.ndarray:
    """Each item's mean over its observed ratings, as if it had `damping` more at the mean of all ratings."""
    sums = np.add.reduceat(ratings.by_item.values, ratings.by_item.starts[:-1], dtype=float)
    counts = ratings.by_item.counts
    return ((sums + damping * sums.sum() / len(ratings)) / (counts + damping)).astype(np.float32)


def user_offsets(ratings: Ratings, means: np.ndarray) -> np.ndarray:
    """How far above the items' means each user rates, damped."""
    return Factors.solved(ratings.by_user, np.ones((len(means), 1), np.float32), means, USER_DAMPING).tastes[
        :, 0
    ]


def tastes_from_features(ratings: Ratings, features: np.ndarray, reg: float) -> np.ndarray:
    """For each user, the θ and b that minimise Σ (θ·xᵢ + b − rating)² + reg ‖θ‖². b is the last column."""
    return _ridge(ratings.by_user, with_ones(features), [*[reg] * features.shape[1], 0])


def features_from_tastes(ratings: Ratings, tastes: np.ndarray, reg: float) -> np.ndarray:
    """For each item, the x that minimises Σ (θⱼ·x − rating)² + reg ‖x‖² over the users who rated it."""
    return _ridge(ratings.by_item, tastes, [reg] * tastes.shape[1])


def content_model(ratings: Ratings, features: np.ndarray) -> Factors:
    """Ratings from item features alone: each user's weights, shrunk towards those that all users share.

    `features` has a row for each rated item, and then one for each item that nobody has rated.
    """
    features = with_ones(features)
    rated = features[: ratings.n_items].astype(float)
    counts = ratings.by_item.counts
    # An item counts once, however popular: the items that this model is asked about are not.
    trust = rated.T * (counts / (counts + DAMPING))
    shared = np.linalg.solve(trust @ rated + np.eye(rated.shape[1]), trust @ damped_means(ratings, 0))
    reg = [*[_WEIGHT_DAMPING] * (features.shape[1] - 1), USER_DAMPING]
    return Factors.solved(ratings.by_user, features, (features @ shared).astype(np.float32), reg)


def _ridge(rows: Rows, fixed: np.ndarray, reg: list[float]) -> np.ndarray:
    return solve_rows(rows, fixed, np.diag(reg))[0]
