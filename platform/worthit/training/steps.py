"""What the loop asks of whatever takes the steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from worthit.training.aliases import Array, Memory, Vector
from worthit.training.batch import Batch

# (first, fall, slowing), and for a warm-up or a cosine also (…, steps of warm-up, 1 for a cosine). See `rate_at`.
Schedule = tuple[float, ...]

# float32 weights would round away steps smaller than this, and float32 cannot count more steps than this.
_SMALLEST_FLOAT32_RATE = 1e-5
_MOST_FLOAT32_STEPS = 2**24


def rate_at(schedule: Schedule, done: float) -> float:
    """The step size after `done` steps: first · (1 − fall · done) / (1 + slowing · done). Kernels can call it."""
    first, fall, slowing = schedule[:3]
    left = max(1.0 - fall * done, 0.0)
    if len(schedule) > 3:
        warmup, is_cosine = schedule[-2], schedule[-1]
        left = (done + 1) / warmup if done + 1 < warmup else max(1.0 - fall * max(done - warmup, 0.0), 0.0)
        if is_cosine and done >= warmup:
            left = 0.5 - 0.5 * math.cos(math.pi * left)
    return first * left / (1.0 + slowing * done)


@dataclass(frozen=True, eq=False)
class Steps:
    """One step for each `batch_size` rows of `batch`, taken in `order`; the last may be short.

    Step k of these, from 0, has the size `rate_at(schedule, done + k)` and the number `done + k + 1`.
    """

    batch: Batch
    order: Array
    batch_size: int
    # A row for each parameter: its value, then the rule's slots. Updated in place.
    table: Vector
    # λ / Σ weight for each parameter: a step's gradient is the batch's mean plus penalty · parameter.
    penalty: Vector
    schedule: Schedule
    done: int
    # To be filled with the weighted loss of each row of `order`, before the step that uses it.
    costs: Vector
    # Whether the step size was measured rather than given, so that a loop may shorten steps that would overshoot.
    damped: bool
    # For the loop's own use; saved and resumed with the run.
    memory: Memory

    @property
    def has_large_rate(self) -> bool:
        """Whether the steps are large enough to show in float32 weights."""
        return self.schedule[0] / (1 + self.schedule[2] * self.done) >= _SMALLEST_FLOAT32_RATE

    @property
    def allows_float32(self) -> bool:
        return self.has_large_rate and self.done + len(self.order) // self.batch_size < _MOST_FLOAT32_STEPS


@dataclass(frozen=True)
class CompiledRule:
    """A rule for use inside a kernel: close over `apply`, and pass `options` as an argument.

    `apply(table, j, gradient, rate, step, options)` updates row j of a float64 table in place: the weight in column
    0, then the rule's slots. `apply` is the same object for the same code, whatever the options, so a factory of
    kernels can be cached on it. `apply_all(table, gradients, rate, step, options)` is a kernel that does every row.
    """

    apply: Callable[..., None]
    apply_all: Callable[..., None]
    options: tuple[Any, ...]
    slots: int
    # Whether the rule is w − α g, for which a loop can apply the penalty to all weights at once.
    is_descent: bool
    # `apply` for a float32 table, to be given float32 numbers and `narrow_options`.
    narrow_apply: Callable[..., None]

    @property
    def narrow_options(self) -> tuple[Any, ...]:
        return narrowed(self.options)


def narrowed(options: tuple[Any, ...]) -> tuple[Any, ...]:
    import numpy as np

    return tuple(np.float32(value) if isinstance(value, float) else value for value in options)


@dataclass(frozen=True)
class CompiledGradient:
    """A batch's gradient as two plain functions for numba, the same objects each time, between which a rule may act.

    `forward(data, order, start, stop, weights, slopes, costs, reach)` takes the rows `order[start:stop]`. It writes
    their weighted losses to `costs[start:stop]`, and to each row of `slopes` the derivatives of one of those by the
    model's `outputs` scores. If `reach` is not 0, it is the step size for one row, and an outlier may be damped.
    `backward(data, order, start, stop, weights, slopes, gradient, share)` then sets `gradient` to `share` times the
    sum of the rows' gradients. Neither may allocate.
    """

    forward: Callable[..., None]
    backward: Callable[..., None]
    # Makes the functions' first argument, for weights of a given type.
    data: Callable[[Any], Any]
    outputs: int
    # The type of weights that the model prefers.
    dtype: Any
    # Whether a row's gradient is its slopes times something that the weights do not change.
    is_linear: bool = False
