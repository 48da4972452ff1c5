"""Random draws that synthesis makes many times for each picture."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def pick(choices: Sequence[T], rng: np.random.Generator) -> T:
    """One of `choices`, each as likely as the others."""
    return choices[int(rng.random() * len(choices))]


def pick_weighted(choices: Sequence[T], cumulative_weights: np.ndarray, rng: np.random.Generator) -> T:
    """One of `choices`, given the running sum of their weights."""
    return choices[cumulative_weights.searchsorted(rng.random() * cumulative_weights[-1])]


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    """A size or strength: as likely to be doubled as halved."""
    return low * math.pow(high / low, rng.random())
