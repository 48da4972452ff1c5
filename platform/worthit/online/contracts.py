"""What a `learner` plugin supplies: the algorithm of an online model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

MAX_CLASSES = 1000
MAX_FEATURES = 1 << 18


class Learner(ABC):
    """Two functions that are compiled into the loop which reads, scores and counts events.

    They are given a record, `state`, and `weights`, whose rows hold a weight, the rule's slots and `extra_columns`.
    The record's fields are described in the plugin reference.
    """

    name: ClassVar[str]
    # Fields, as numpy takes them, of `state.learned`, which is stored, and of `state.scratch`. All start at 0.
    learned: ClassVar[list[tuple[Any, ...]]] = []
    scratch: ClassVar[list[tuple[Any, ...]]] = []
    extra_columns: ClassVar[int] = 0
    # Rows after the 2^bits that features are hashed to.
    extra_rows: ClassVar[int] = 0

    def start(self, state: Any) -> None:  # noqa: B027
        """Sets whatever of `state.learned` does not start at 0."""

    @abstractmethod
    def functions(self, apply: Callable[..., None]) -> tuple[Callable[..., None], Callable[..., None]]:
        """`predict(state, weights)`, which fills `state.answer`, and `update(state, weights, options, label, loss)`.

        `apply(weights, row, gradient, rate, step, options)` takes the rule's step on one row.
        """
