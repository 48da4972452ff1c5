"""The running average of many factorizations, as one of the same rank."""

import numpy as np


def blend(
    users: np.ndarray, items: np.ndarray, new_users: np.ndarray, new_items: np.ndarray, share: float
) -> tuple[np.ndarray, np.ndarray]:
    """The factors nearest to (1 − share) users itemsᵀ + share new_users new_itemsᵀ. Last columns are offsets.

    Averaging the factors themselves would blur them, as they drift and rotate between sweeps. The users come out
    uncorrelated and of unit size, so the distance between two items is the typical difference in their ratings.
    """
    rank = users.shape[1] - 1
    left = np.hstack([users[:, :-1], new_users[:, :-1]])
    right = np.hstack([items[:, :-1] * (1 - share), new_items[:, :-1] * share])
    gram = (left.T @ left).astype(float) / len(left)
    root = np.linalg.cholesky(gram + (1e-5 * gram.diagonal().max() + 1e-30) * np.eye(len(gram)))
    directions = np.linalg.eigh(root.T @ (right.T @ right) @ root)[1][:, : -rank - 1 : -1]
    blended_users = left @ np.linalg.solve(root.T, directions).astype(np.float32)
    blended_items = right @ (root @ directions).astype(np.float32)
    return (
        np.column_stack([blended_users, (1 - share) * users[:, -1] + share * new_users[:, -1]]),
        np.column_stack([blended_items, (1 - share) * items[:, -1] + share * new_items[:, -1]]),
    )
