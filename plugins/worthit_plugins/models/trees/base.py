from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from worthit import option
from worthit.tables import Round, State, TableLearner, TableRows

if TYPE_CHECKING:
    from worthit.training import Array
    from worthit_plugins.models.trees.problem import BoostingProblem, Side


@dataclass(frozen=True)
class Trees(TableLearner):
    """What boosted models share: the loss, the inputs and the care with time. A subclass grows the trees."""

    loss: Literal["squared", "quantile", "poisson", "gamma"] | None = option(
        None, "For numbers. By default the metric's; under the RMSE, poisson for a skewed target above 0."
    )
    quantile: float = option(0.5, "The quantile that loss=quantile learns.", above=0, below=1)
    time: Literal["auto", "trend", "level", "ignore"] = option(
        "auto", "Under a split by time: carry a steady trend on, keep the latest level, or use neither."
    )
    half_life: float | None = option(
        None, "Under a split by time, the share of the rows back at which a row counts half.", above=0
    )

    @property
    def learns(self) -> str | None:
        return {"quantile": f"pinball:quantile={self.quantile}", "poisson": "poisson"}.get(self.loss or "")

    def for_metric(self, metric: Any) -> Self:
        if self.loss is None and metric.name in ("mae", "pinball"):
            return replace(self, loss="quantile", quantile=getattr(metric, "quantile", 0.5))
        return replace(self, loss="poisson") if self.loss is None and metric.name == "poisson" else self

    @abstractmethod
    def most_native(self, train: TableRows) -> int:
        """A column with more categories than this is given as the target's mean in each."""

    @abstractmethod
    def grow(
        self, problem: BoostingProblem, watched: Sequence[Side], seed: int, threads: int
    ) -> Iterator[Round]:
        """Rounds whose predictions are those of `problem.y`, with a column for each score."""

    @abstractmethod
    def scorer(self, state: State) -> Callable[[Side], Array]:
        """The function that adds up the trees' scores."""

    def learn(self, train: TableRows, watched: Sequence[Any], seed: int, threads: int) -> Iterator[Round]:
        from worthit_plugins.models.trees.problem import BoostingProblem

        if train.time and self.time == "auto":
            from worthit_plugins.models.trees.trend import time_helps

            decided = replace(self, time="trend" if time_helps(self, train) else "ignore")
            return decided.learn(train, watched, seed, threads)
        problem = BoostingProblem.of(train, self)
        frame = problem.frame

        def whole(grown: Round) -> Round:
            return Round(
                lambda: list(map(frame.in_user_units, grown.predictions())),
                lambda: {**frame.state, **grown.state()},
            )

        return map(whole, self.grow(problem, list(map(frame.side, watched)), seed, threads))

    def predictor(self, state: State, features: Any) -> Callable[[Any], Array]:
        from worthit_plugins.models.trees.inputs import TreeInputs
        from worthit_plugins.models.trees.problem import Framing

        frame, scorer = Framing(TreeInputs(features, state), state), self.scorer(state)

        def predict(cells: Any) -> Array:
            side = frame.side(cells)
            return frame.in_user_units(frame.link(side.start + scorer(side)))

        return predict
