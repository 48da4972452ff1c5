"""Training that goes on from call to call, with no end in view."""

from dataclasses import dataclass, field, replace
from math import ceil, sqrt

import numpy as np

from worthit.training import Batch, History, Memory, Rule, Schedule, Steps, Vector, rate_at
from worthit.training.prefetch import shuffled
from worthit.training.step_sizes import is_damped
from worthit.training.stepping import Stepper

# A chosen step size falls as 1 / √(1 + steps / this).
_SETTLING_STEPS = 200


@dataclass
class Increments:
    """The rule's state between calls of `partial_fit`."""

    kind: type[Rule]
    table: Vector
    average: Vector
    examples: int
    weight: float
    steps: int = 0
    memory: Memory = field(default_factory=dict)

    def copy(self) -> "Increments":
        memory = {name: array.copy() for name, array in self.memory.items()}
        return replace(self, table=self.table.copy("K"), average=self.average.copy(), memory=memory)

    def learn(self, stepper: Stepper, batch: Batch, strength: Vector, seed: int, history: History) -> float:
        """One shuffled pass. Returns the mean cost of the examples, each before the step that used it."""
        model, rule = stepper.model, stepper.rule
        size = len(batch) if rule.batch_size == "all" else min(rule.batch_size, len(batch))
        self.weight += batch.total_weight
        # With a mean weight of 1 over all calls, a batch's sum over its size estimates the weighted mean.
        unit = (self.examples + len(batch)) / self.weight
        if batch.weights is not None or unit != 1:
            batch = Batch(
                batch.X, batch.y, unit * (np.ones(len(batch)) if batch.weights is None else batch.weights)
            )
        penalty = np.broadcast_to(strength / self.weight, len(self.table)).copy()
        history.default_lr = rule.default_lr or model.safe_rate(self.table[:, 0].copy(), batch, size, penalty)
        count = ceil(len(batch) / size)
        schedule = self._schedule(rule, history.default_lr, count, size, len(batch))
        if (warmup := rule.composed("warmup")) >= 1:
            schedule = (*schedule, float(warmup), 0.0)
        order, costs = shuffled(len(batch), seed, self.steps, 0), np.empty(len(batch))
        steps = Steps(
            batch, order, size, self.table, penalty, schedule, self.steps, costs, is_damped(rule), self.memory
        )
        with np.errstate(all="ignore"):
            stepper.take(steps)
        self.steps, self.examples = self.steps + count, self.examples + len(batch)
        history.rates.append(rate_at(schedule, self.steps - 1))
        # Later weights count for more, so that the start is forgotten.
        self.average += (stepper.updater.parameters(self.table, self.memory) - self.average) * (
            1 - (1 - len(batch) / self.examples) ** 3
        )
        return float(costs.sum()) / batch.total_weight

    def _schedule(self, rule: Rule, default: float, steps: int, size: int, rows: int) -> Schedule:
        if rule.c1 and rule.c2:
            return rule.c1 / rule.c2, 0.0, 1 / rule.c2
        if rule.lr or rule.schedule == "constant":
            return float(rule.lr or default), 0.0, 0.0
        # The 1 / (a + b t) that meets the square root at both ends of this call.
        before, after = (
            sqrt(1 + seen / size / _SETTLING_STEPS) for seen in (self.examples, self.examples + rows)
        )
        slope = min((after - before) / steps, before / (2 * self.steps + 1))
        intercept = before - slope * self.steps
        return default / intercept, 0.0, slope / intercept
