"""The loop for rules: shuffle, then a step for each batch."""

from contextlib import closing
from itertools import chain

import numpy as np

from worthit.training import step_sizes
from worthit.training.aliases import Array, Vector
from worthit.training.batch import Batch
from worthit.training.history import Fitted
from worthit.training.linear.model import LinearModel
from worthit.training.objective import sample_of
from worthit.training.prefetch import prefetched
from worthit.training.run import RunState
from worthit.training.stepping import Stepper
from worthit.training.steps import Steps, rate_at

_LONGEST_STRETCH = 500_000
_MOST_WINDOWS = 10_000


class Descent:
    """Hands the stepper one stretch of rows at a time, and between stretches measures, averages and reports."""

    def __init__(self, run: RunState, stepper: Stepper) -> None:
        self.run, self.stepper, self.rule = run, stepper, stepper.rule
        self.objective, self.history, self.values = run.objective, run.history, run.values
        is_linear = isinstance(self.objective.model, LinearModel)
        # Whether a step on one row takes well under a microsecond.
        self._is_quick = stepper.loop is not None or (is_linear and stepper.may_compile)
        if self._is_quick and step_sizes.is_damped(self.rule):
            # Damped steps cannot overshoot, so a high cost is an outlier's, and passes.
            run.wildness = 1e15

    def train(self, parameters: Vector, epochs: int | None) -> Fitted:
        run, history, source = self.run, self.history, self.objective.source
        if not history.examples:
            run.arrays["table"] = self.stepper.table(parameters)
            self.values.update(steps=0, examples=0, chunk=0, cost=0.0, costed=0, window=0.0, averaged=0)
        else:
            table = self.stepper.table(run.arrays["table"][:, 0])
            table[:] = run.arrays["table"]
            run.arrays["table"] = table
        last_epoch = epochs or history.planned_epochs or self._default_epochs(parameters)
        run.plan(last_epoch, last_epoch)
        if history.stopped == "running":
            remaining = range(history.epochs, last_epoch)
            with closing(prefetched(source, self.objective.seed, remaining, self.values["chunk"])) as chunks:
                first = next(chunks)
                if not history.examples and first and len(first[0]) and first[0].weights is None:
                    self.objective.sample = sample_of(source, first[0])
                self._prepare(parameters)
                for chunk in chain([first], chunks):
                    first = None
                    self._take_chunk(*chunk) if chunk else self._end_epoch()
                    if chunk is None or not source.in_memory or history.stopped != "running":
                        run.stop_clock()
                        run.report(self.values["examples"] / self._planned)
                        run.start_clock()
                    if history.stopped != "running":
                        break
        seconds_per_step = self.values.get("seconds", 0.0) / max(self.values["steps"], 1)
        return run.result(self._parameters(), self.stepper.findings(seconds_per_step))

    def _default_epochs(self, parameters: Vector) -> int:
        return step_sizes.default_epochs(
            self.objective, len(parameters), self.history.batch_size, self._is_quick
        )

    def _prepare(self, parameters: Vector) -> None:
        history, sample = self.history, self.objective.sample
        self._planned = history.planned_epochs * history.rows
        if not history.examples:
            step_sizes.choose_rate(self.run, self.rule, parameters)
            while self._planned > history.cost_window * _MOST_WINDOWS:
                history.cost_window *= 2
        self._schedule = step_sizes.schedule_of(history, self.rule)
        self._penalty = np.ascontiguousarray(np.broadcast_to(self.objective.penalty, parameters.shape))
        self._costs = np.empty(0)
        # Points lie evenly, and also thickly at the start, where the loss moves fastest.
        self._points = self._planned * np.arange(1, 20) / 20
        if self.run.curves:
            early = np.geomspace(min(100, self._planned / 40), self._planned / 2, 18)
            self._points = np.sort(np.append(self._points, early[early < self._planned / 5]))
        self._snapshots = self._planned * np.arange(100, 200 if self.rule.average else 0) / 200
        if self.run.curves and self.stepper.may_compile:
            # No rows: this only loads what the steps need, off the clock.
            self.stepper.take(self._steps(sample, np.zeros(0, np.int64)))
        if not history.examples:
            self._record()
        self.run.start_clock()

    def _take_chunk(self, chunk: Batch, order: Array) -> None:
        size, values, start = self.history.batch_size, self.values, 0
        while start < len(order) and self.history.stopped == "running":
            seen = values["examples"]
            point, snapshot = _next(self._points, seen), _next(self._snapshots, seen)
            length = min(snapshot - seen, point - seen if self.run.curves else np.inf, _LONGEST_STRETCH)
            steps = self._steps(chunk, order[start : start + int(np.ceil(length / size)) * size])
            self.stepper.take(steps)
            start += len(steps.order)
            values["steps"] += -(-len(steps.order) // size)
            values["examples"] += len(steps.order)
            cost = self._count(steps.costs)
            if values["examples"] >= snapshot:
                self._add_to_average()
            is_due = values["examples"] >= point and (self.run.curves or not self.objective.source.in_memory)
            is_late = self.run.is_late()
            if is_due or is_late or self.run.is_wild(cost / max(len(steps.costs), 1000)):
                self._record()
            if is_late and self.history.stopped == "running":
                self.history.stopped = "epochs"
        values["chunk"] += 1

    def _end_epoch(self) -> None:
        history = self.history
        self.values["chunk"] = 0
        is_last = history.epochs + 1 == history.planned_epochs
        if (is_last or self.run.is_late() or self.run.patience or not self.run.curves) and self.values[
            "costed"
        ]:
            self._record()
        self.run.end_epoch(self._parameters())

    def _steps(self, chunk: Batch, order: Array) -> Steps:
        if len(self._costs) < len(order):
            self._costs = np.empty(len(order))
        return Steps(
            batch=chunk,
            order=order,
            batch_size=self.history.batch_size,
            table=self.run.arrays["table"],
            penalty=self._penalty,
            schedule=self._schedule,
            done=self.values["steps"],
            costs=self._costs[: len(order)],
            damped=step_sizes.is_damped(self.rule),
            memory=self.run.memory,
        )

    def _count(self, costs: Vector) -> float:
        """Adds the costs to the running windows, and returns their sum."""
        values, window = self.values, self.history.cost_window
        first_edge = window - (values["examples"] - len(costs)) % window
        sums = np.add.reduceat(costs, [0, *range(first_edge, len(costs), window)])
        total = float(sums.sum())
        sums[0] += values["window"]
        full = len(sums) - bool(values["examples"] % window)
        self.history.running_cost += (sums[:full] * (self.objective.source.loss_scale / window)).tolist()
        values["window"] = float(sums[full:].sum())
        values["cost"] += total
        values["costed"] += len(costs)
        return total

    def _add_to_average(self) -> None:
        arrays = self.run.arrays
        self.values["averaged"] += 1
        mean = arrays.setdefault("average", np.zeros_like(arrays["table"][:, 0]))
        mean += (self._latest() - mean) / self.values["averaged"]

    def _parameters(self) -> Vector:
        arrays = self.run.arrays
        return arrays["average"] if "average" in arrays else self._latest()

    def _latest(self) -> Vector:
        return self.stepper.updater.parameters(self.run.arrays["table"], self.run.memory)

    def _record(self) -> None:
        run, objective, values, parameters = self.run, self.objective, self.values, self._parameters()
        if self.history.examples:
            run.stop_clock()
        gradient = None
        if run.curves:
            in_memory = objective.source.in_memory
            value, gradient = (
                objective.measure(parameters) if in_memory else objective.on(objective.sample, parameters)
            )
        elif values["costed"]:
            value = values["cost"] / values["costed"] + objective.penalty_of(parameters)
        else:
            value = objective.estimate(parameters)
        values.update(cost=0.0, costed=0)
        run.record(parameters, values["examples"], value, gradient)
        self.history.rates.append(rate_at(self._schedule, max(values["steps"] - 1, 0)))
        run.start_clock()


def _next(marks: Vector, seen: int) -> float:
    index = marks.searchsorted(seen, "right")
    return float(marks[index]) if index < len(marks) else np.inf
