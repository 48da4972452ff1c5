"""The contract of a model that trains itself on a table's parsed cells, with no optimizer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

from worthit.registry import option

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from worthit.data import Features

# What was learned. Each value is a numpy array of numbers, or something that JSON can hold.
State: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class TableRows:
    """Rows to learn from.

    `cells` are parsed: a `number` or `date` (in seconds) as floats, a `category` or `text` as strings, and null for
    missing. `kinds` names the columns to learn from, and `features.encode(cells)` is the linear models' matrix.
    `y` holds numbers in the target's units, or with `n_classes` above 0 class indices. `weights` include the
    classes'. Rows with equal `units` are not independent. `time` is the column by which future rows come later.
    """

    features: Features
    kinds: Mapping[str, str]
    cells: pl.DataFrame
    y: np.ndarray
    units: np.ndarray
    weights: np.ndarray | None = None
    n_classes: int = 0
    time: str | None = None

    def __len__(self) -> int:
        return len(self.y)

    def spread(self, count: int) -> TableRows:
        """At most about `count` rows from all over, and the same ones each time."""
        import numpy as np

        if len(self) <= count:
            return self
        return self.take(np.random.default_rng(0).random(len(self)) < count / len(self))

    def take(self, mask: np.ndarray) -> TableRows:
        weights = None if self.weights is None else self.weights[mask]
        return replace(
            self, cells=self.cells.filter(mask), y=self.y[mask], units=self.units[mask], weights=weights
        )


@dataclass(frozen=True)
class Round:
    """A model as it stands after one more round.

    `predictions()` has an array for each watched frame, and holds until the next round is asked for. `state()` gives
    this round's model, however many rounds have followed.
    """

    predictions: Callable[[], Sequence[np.ndarray]]
    state: Callable[[], State]


@dataclass(frozen=True)
class TableLearner(ABC):
    """A `model` plugin that yields its rounds. The platform measures them, stops it in time, and stores the best.

    Predictions are one number a row in the target's units, or one probability a row and class.
    """

    name: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = ("regression", "binary", "multiclass")
    # False for a model that is complete after one round. No rows are then set aside to stop on.
    stops_early: ClassVar[bool] = True

    rounds: int = option(5000, "The most rounds.", at_least=1)
    patience: int | None = option(
        None, "Rounds without a lower loss before it stops. By default it grows with the rounds.", at_least=1
    )
    class_weight: Literal["balanced"] | None = option(
        None, "balanced makes every class count the same in training."
    )

    @abstractmethod
    def learn(
        self, train: TableRows, watched: Sequence[pl.DataFrame], seed: int, threads: int
    ) -> Iterator[Round]:
        """At least one round. It may go on for ever."""

    @abstractmethod
    def predictor(self, state: State, features: Features) -> Callable[[pl.DataFrame], np.ndarray]:
        """The function from parsed cells to predictions."""
