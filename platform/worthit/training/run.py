"""The bookkeeping that rules and solvers share: the history, when to stop, and the state to resume from."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from worthit.compiling import running_seconds
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.training.aliases import Memory, Vector
from worthit.training.batch import Batch
from worthit.training.history import Fitted, History, Progress, State
from worthit.training.local_workers import LocalWorkers
from worthit.training.model import Model
from worthit.training.objective import Objective, sample_of
from worthit.training.source import Source

STATE_VERSION = 1


def _loss_and_weight(batch: Batch, model: Model, parameters: Vector) -> Vector:
    with np.errstate(all="ignore"):
        return np.array([model.loss(parameters, batch), batch.total_weight])


@dataclass
class RunState:
    """Everything that changes during a run lives in `history`, `arrays`, `memory` and `values`."""

    objective: Objective
    validation: Source | None
    patience: int | None
    curves: bool
    on_progress: Callable[[Progress], None] | None
    history: History
    deadline: float = math.inf
    arrays: dict[str, Vector] = field(default_factory=dict)
    memory: Memory = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    # How many times its starting value the objective may reach before the run counts as diverged.
    wildness: float = 1000.0
    _clock: float = 0.0

    def resume(self, state: State, n_parameters: int) -> None:
        if state.values.get("version") != STATE_VERSION:
            raise InputError(
                f"This saved run has format {state.values.get('version')}, and this worthit reads {STATE_VERSION}."
            )
        saved = _copy(state.values["history"])
        if saved["optimizer"] != self.history.optimizer:
            raise InputError(f"This saved run used {saved['optimizer']}, not {self.history.optimizer}.")
        size = len(state.arrays.get("run.table", state.arrays.get("run.parameters", ())))
        if size != n_parameters:
            raise InputError(f"This saved run has {size} parameters, but the model has {n_parameters}.")
        self.history, self.values = History(**saved), dict(state.values["run"])
        for name, array in state.arrays.items():
            group, _, key = name.partition(".")
            (self.memory if group == "memory" else self.arrays)[key] = np.array(array)

    def state(self) -> State:
        groups = {"run": self.arrays, "memory": self.memory}
        return State(
            {f"{group}.{key}": np.array(array) for group in groups for key, array in groups[group].items()},
            {"version": STATE_VERSION, "history": _copy(vars(self.history)), "run": dict(self.values)},
        )

    def plan(self, epochs: int | None, default: int) -> None:
        """A resumed run keeps its plan unless it is given another."""
        history = self.history
        history.planned_epochs = epochs or history.planned_epochs or default
        if history.stopped == "epochs" and history.epochs < history.planned_epochs:
            history.stopped = "running"

    def start_clock(self) -> None:
        self._clock = running_seconds()

    def stop_clock(self) -> None:
        self.values["seconds"] = self.values.get("seconds", 0.0) + max(running_seconds() - self._clock, 0.0)

    def record(self, parameters: Vector, examples: int, value: float, gradient: Vector | None) -> None:
        """Adds a point at which the objective is `value`, and ends a run that has diverged."""
        history, scale = self.history, self.objective.source.loss_scale
        history.examples.append(examples)
        history.seconds.append(self.values.get("seconds", 0.0))
        history.objective.append(value * scale)
        loss = value - self.objective.penalty_of(parameters) if math.isfinite(value) else value
        history.train_loss.append(loss * scale)
        if self.curves and gradient is not None:
            history.gradient_norm.append(float(np.linalg.norm(gradient)))
        if len(parameters) <= 3:
            history.path.append(parameters.tolist())
        if self.validation is not None:
            history.validation_loss.append(self._validation_loss(parameters) * scale)
        if self.is_wild(value) or self._stays_far_above_start():
            history.stopped = "diverged"

    def is_wild(self, value: float) -> bool:
        return not value < self.wildness * self._start()

    def is_late(self) -> bool:
        return time.time() > self.deadline

    def end_epoch(self, parameters: Vector) -> None:
        """Counts an epoch. With `patience`, the latest point must be at these parameters."""
        history, values = self.history, self.values
        history.epochs += 1
        if self.patience:
            if history.validation_loss[-1] < values.get("best_loss", math.inf):
                values.update(best_loss=history.validation_loss[-1], best_epoch=history.epochs)
                values["best_point"], self.arrays["best"] = len(history.examples) - 1, parameters.copy()
            if history.stopped == "running" and history.epochs - values.get("best_epoch", 0) >= self.patience:
                history.stopped = "early"
        if history.stopped == "running" and (history.epochs >= history.planned_epochs or self.is_late()):
            history.stopped = "epochs"

    def report(self, fraction: float) -> None:
        if self.on_progress:
            done = min(fraction, 1.0) if self.history.stopped == "running" else 1.0
            self.on_progress(Progress(done, self.history, self.state))

    def result(self, parameters: Vector, findings: tuple[Finding, ...]) -> Fitted:
        state = self.state()
        if "best" in self.arrays and self.history.stopped != "diverged":
            parameters, self.history.kept = self.arrays["best"], self.values["best_point"]
        return Fitted(np.array(parameters), self.history, findings, state)

    def _start(self) -> float:
        # A run that starts at a perfect fit has not diverged by leaving it a little.
        return max(self.history.objective[0] / self.objective.source.loss_scale, 0.01)

    def _stays_far_above_start(self) -> bool:
        """A log-loss never overflows: at a step size that is far too large it just stays high."""
        if self.history.schedule != "constant" or self.wildness > 1000:
            return False
        recent = np.array(self.history.objective[-5:]) / self.objective.source.loss_scale
        return bool(recent.min() > 10 * self._start() and recent[-1] > 0.5 * recent[0])

    def _validation_loss(self, parameters: Vector) -> float:
        loss, weight = self._validators(_loss_and_weight, self.objective.model, parameters)
        return float(loss / weight)

    @cached_property
    def _validators(self) -> Callable[..., Vector]:
        assert self.validation is not None
        if self.validation.in_memory:
            return LocalWorkers(self.validation.shards()).total
        sample = sample_of(self.validation, self.validation.sample(self.objective.seed))
        return lambda function, *arguments: function(sample, *arguments)


def _copy(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value.copy() if isinstance(value, list | dict) else value for name, value in fields.items()}
