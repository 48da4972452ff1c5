"""The options that the flows on ratings share, and the task and trials that they make."""

from dataclasses import dataclass, fields
from typing import Any, Self, TypeAlias

from worthit import experiments, recommending
from worthit.errors import InputError

ColumnName: TypeAlias = str | int | None


@dataclass(frozen=True)
class RatingsOptions:
    data: Any
    items: Any
    recommender: Any
    optimizer: Any
    epochs: int | None
    validation: Any
    split: Any
    user_column: ColumnName
    item_column: ColumnName
    rating_column: ColumnName
    time_column: ColumnName
    read: Any
    seed: int
    metric: Any = None
    top: int = 10
    liked: float | None = None
    refit: bool = True

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> Self:
        """From a flow's own arguments."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    def load(self, lists: bool = True) -> "recommending.RatingsTask":
        columns = recommending.Columns(
            self.user_column, self.item_column, self.rating_column, self.time_column
        )
        problem = recommending.load_problem(
            self.data, self.items, columns, self.validation, self.split, self.read, self.seed
        )
        return recommending.RatingsTask(problem, self.metric, self.top, self.liked, self.refit, lists)

    def trials(
        self, problem: "recommending.RatingsProblem", sweep: bool = False
    ) -> "list[experiments.Trial]":
        """With none named, the default recommender, or in a `sweep` all the usual ones."""
        usual = ["neighbours"]
        if self.optimizer:
            usual = ["joint"]
        elif problem.whole.rated:
            usual = ["bayesian", "als", "joint"] + ["content"] * bool(
                problem.items and problem.items.features.size
            )
        wanted = self.recommender or (usual if sweep else usual[0])
        trials = recommending.plan_trials(wanted, self.optimizer, self.epochs, problem.whole)
        if len(trials) > 1 and not sweep:
            raise InputError(
                f"This takes one recommender, but got {len(trials)}. To sweep, use recommender compare."
            )
        return trials
