"""What the loop asks of whatever takes the steps."""

from dataclasses import dataclass

from worthit.training.aliases import Array, Memory, Vector
from worthit.training.batch import Batch

# (first, fall, slowing): see `rate_at`.
Schedule = tuple[float, float, float]


def rate_at(schedule: Schedule, done: float) -> float:
    """The step size after `done` steps: first · (1 − fall · done) / (1 + slowing · done). Kernels can call it."""
    first, fall, slowing = schedule
    return first * max(1.0 - fall * done, 0.0) / (1.0 + slowing * done)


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
