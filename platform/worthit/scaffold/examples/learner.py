"""A learner. Try it: worthit online clicks.csv --target click --name mine --learner my-plugin"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from worthit import hookimpl, option
from worthit.online import Learner, row_of

WORTHIT_API = 1


@dataclass(frozen=True)
class MyPlugin(Learner):
    """A plain linear model with a constant step size."""

    name: ClassVar[str] = "my-plugin"

    rate: float = option(0.2, "The step size.", above=0)

    def functions(self, apply: Callable[..., None]) -> tuple[Callable[..., None], Callable[..., None]]:
        rate = self.rate

        def predict(state: Any, weights: Any) -> None:
            classes, target, total = state.memory.classes, state.memory.target, 0.0
            for output in range(max(classes, 1)):
                score = 0.0
                for index in range(state.count):
                    score += weights[row_of(state, state.keys[index], output), 0] * state.values[index]
                state.answer[output] = (
                    math.exp(score) if classes else target.mean + score * target.variance**0.5
                )
                total += state.answer[output]
            for output in range(classes):
                state.answer[output] /= total

        def update(state: Any, weights: Any, options: Any, label: float, loss: float) -> None:
            classes, spread = state.memory.classes, state.memory.target.variance**0.5
            for output in range(max(classes, 1)):
                if classes:
                    error = state.answer[output] - (output == label)
                else:
                    error = (state.answer[0] - label) / spread if spread else 0.0
                for index in range(state.count):
                    row = row_of(state, state.keys[index], output)
                    apply(
                        weights, row, error * state.values[index], rate, state.memory.totals.events, options
                    )

        return predict, update


@hookimpl
def register_learners() -> list[type]:
    return [MyPlugin]
