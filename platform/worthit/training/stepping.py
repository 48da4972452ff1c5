"""How a rule is applied: inside a model's compiled loop if both allow it, and otherwise to numpy arrays."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from worthit.errors import InputError
from worthit.findings import Finding
from worthit.training.aliases import Vector
from worthit.training.compiled_rule import NotCompilableError, compile_rule
from worthit.training.model import Model
from worthit.training.optimizer import Rule
from worthit.training.steps import Steps, rate_at


class Stepper:
    """Takes a rule's steps on a model. `compiled=False` keeps numba away from the rule."""

    def __init__(self, model: Model, rule: Rule, compiled: bool) -> None:
        self.model, self.rule, self._may_compile = model, rule, compiled
        self.loop: Callable[[Steps], None] | None = None
        self._obstacle = ""
        self._apply: Callable[[Vector, Vector, float, float], None] | None = None
        if compiled and rule.batch_size != "all" and type(model).compiled_steps is not Model.compiled_steps:
            try:
                self.loop = model.compiled_steps(compile_rule(rule))
            except NotCompilableError as error:
                self._obstacle = f"{error}, so it ran on numpy arrays"

    def table(self, parameters: Vector) -> Vector:
        """The parameters beside empty slots, laid out for whichever will read them."""
        shape = (len(parameters), 1 + self.rule.slots)
        table = np.zeros(shape) if self.loop else np.zeros(shape, parameters.dtype, order="F")
        table[:, 0] = parameters
        return table

    def take(self, steps: Steps) -> None:
        if self.loop:
            self.loop(steps)
            return
        parameters, penalised = steps.table[:, 0], steps.penalty.any()
        for number, start in enumerate(range(0, len(steps.order), steps.batch_size), steps.done):
            batch = steps.batch.take(steps.order[start : start + steps.batch_size])
            loss, gradient = self.model.loss_gradient(parameters, batch)
            if not np.isfinite(loss):
                steps.costs[start:] = loss
                return
            steps.costs[start : start + len(batch)] = loss / len(batch)
            gradient = gradient / (steps.batch_size if steps.damped else len(batch))
            if penalised:
                gradient += steps.penalty * parameters
            self.apply(steps.table, gradient, rate_at(steps.schedule, number), number + 1.0)

    def apply(self, table: Vector, gradient: Vector, rate: float, step: float) -> None:
        """One step for every row of the table."""
        (self._apply or self._choose())(table, gradient, rate, step)

    def findings(self, seconds_per_step: float) -> tuple[Finding, ...]:
        if not self._obstacle:
            return ()
        micros = seconds_per_step * 1e6
        message = (
            f"{self.rule.name}: {self._obstacle}. A step took {micros:,.0f} µs; "
            "a compiled step on a small batch takes less than 1 µs."
        )
        action = "Rewrite that line with arithmetic and numpy's element-wise functions, or raise batch_size."
        return (Finding("rule-not-compiled", message, action, {"microseconds_per_step": micros}),)

    def _choose(self) -> Callable[[Vector, Vector, float, float], None]:
        try:
            self._on_arrays(np.full((3, 1 + self.rule.slots), 0.5), np.array([0.5, -0.5, 0.25]), 0.1, 1.0)
            self._apply = self._on_arrays
        except InputError:
            raise
        except (TypeError, ValueError):
            # The rule has an `if`, or a function of one number such as math.sqrt.
            self._apply = self._on_numbers
            if self._may_compile:
                try:
                    rule = compile_rule(self.rule)
                    self._apply = lambda *arguments: rule.apply_all(*arguments, rule.options)
                except NotCompilableError as error:
                    self._obstacle = f"{error}, and it takes no arrays, so it ran on one weight at a time"
        return self._apply

    def _on_arrays(self, table: Vector, gradient: Vector, rate: float, step: float) -> None:
        # Copies, because a rule may hand an input back in another place, or change it with `-=`.
        weight, *state = table.T.copy()
        table[:, 0], *slots = self._updated(weight, gradient, tuple(state), rate, step)
        for column, values in enumerate(slots, 1):
            table[:, column] = values

    def _on_numbers(self, table: Vector, gradient: Vector, rate: float, step: float) -> None:
        for row, slope in zip(table, gradient, strict=True):
            row[0], before = np.nan, row[0]
            # Python's own functions raise where numpy's would give the NaN that marks a diverged run.
            with suppress(OverflowError):
                row[:] = self._updated(before, slope, tuple(row[1:]), rate, step)

    def _updated(self, *arguments: object) -> tuple[Vector, ...]:
        result = self.rule.update(*arguments)  # type: ignore[arg-type]
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], tuple | list)):
            raise InputError(f"{self.rule.name}: update must return (weight, state), with state a tuple.")
        if len(result[1]) != self.rule.slots:
            raise InputError(
                f"{self.rule.name}: update returned {len(result[1])} values of state, but slots is {self.rule.slots}."
            )
        return (result[0], *result[1])
