"""What happened during a run, and what is needed to continue it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from worthit.findings import Finding
from worthit.training.aliases import Array, Vector

Stop = Literal["running", "epochs", "converged", "early", "diverged"]


@dataclass
class History:
    """Plain lists and numbers: `History(**dataclasses.asdict(history))` is a copy. Losses are in the target's units.

    The lists from `examples` to `path` have one entry a point, the first before any step. `examples` counts
    every row that the optimizer read, also for a line search or a Hessian. It and `seconds` leave out compiling,
    the measuring of curves, and saving. The last losses of a diverged run may be inf or nan.
    """

    examples: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    train_loss: list[float] = field(default_factory=list)
    # The training loss plus the penalty: what is being minimised.
    objective: list[float] = field(default_factory=list)
    # Empty without validation data.
    validation_loss: list[float] = field(default_factory=list)
    # The length of the objective's gradient, in the model's own units. Empty when curves are off.
    gradient_norm: list[float] = field(default_factory=list)
    # The step size at each point. Empty for a solver.
    rates: list[float] = field(default_factory=list)
    # The parameters at each point. Empty for a model with more than three.
    path: list[list[float]] = field(default_factory=list)

    # The mean cost of each `cost_window` examples, each taken before the step that used it. The window is
    # 1,000 up to ten million examples, and wider beyond. Empty for full-batch steps.
    running_cost: list[float] = field(default_factory=list)
    cost_window: int = 1000

    # The SPEC of the optimizer that did the work, which for `auto` is the one it chose.
    optimizer: str = ""
    rows: int = 0
    batch_size: int = 0
    epochs: int = 0
    planned_epochs: int = 0
    # The first step size, and the one that would be chosen if none were given. None for a solver, and
    # the latter also when curves are off and it was not needed.
    lr: float | None = None
    default_lr: float | None = None
    schedule: Literal["constant", "linear", "cosine", "inverse"] | None = None
    stopped: Stop = "running"
    # The point whose parameters were returned: the last, unless `patience` kept an earlier one.
    kept: int = -1
    # Whether losses were measured on a fixed sample, as they are for streamed data.
    sampled: bool = False
    executor_seconds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class State:
    """All that `fit` needs to continue a run: plain arrays, and values that `json.dumps` accepts."""

    arrays: dict[str, Array]
    values: dict[str, Any]


@dataclass(frozen=True)
class Progress:
    """A point from which a run can be resumed. `state()` is valid only during the callback that was given it."""

    fraction: float
    history: History
    state: Callable[[], State]


@dataclass(frozen=True)
class Fitted:
    """The result of `fit`."""

    parameters: Vector
    history: History
    findings: tuple[Finding, ...]
    state: State
