"""Measures every action within one budget, and ranks them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from worthit import analysis, registry
from worthit.advice.action import Action, Advice, NotMeasuredError
from worthit.errors import WorthitError
from worthit.experiments import Gain
from worthit.workspace import redact

if TYPE_CHECKING:
    from worthit.advice.project import Project
    from worthit.reporting import Figure

Status = Literal["first", "worthwhile", "uncertain", "not-worthwhile", "unsized", "not-measured"]

# A budget that is enough for every action is this many times what one pass over the folds takes.
_AMPLE_PASSES = 30


@dataclass(frozen=True)
class NextAction:
    """One line of the answer. See `Advice`. An action that would do harm is not taken, so its `gain` is 0."""

    code: str
    gain: float | None
    low: float | None
    high: float | None
    command: str
    status: Status
    evidence: str
    first: str = ""
    numbers: Mapping[str, float | str] = field(default_factory=dict)
    file: Path | None = None
    plot: Callable[[], Figure] | None = field(default=None, repr=False, compare=False)
    dilution: float = field(default=1.0, repr=False)

    @classmethod
    def of(cls, code: str, advice: Advice, command: str, status: Status | None = None) -> NextAction:
        """`command` stands in if the advice has none."""
        gain = advice.gain
        value, low, high = (
            (max(gain.value, 0.0), gain.low, max(gain.high, 0.0)) if gain else (None, None, None)
        )
        own = advice.evidence, advice.first, advice.numbers, advice.file, advice.plot, advice.dilution
        return cls(code, value, low, high, advice.command or command, status or _status(gain), *own)

    @property
    def interval(self) -> Gain | None:
        return None if self.gain is None else Gain(self.gain, self.low or 0.0, self.high or 0.0)


def actions_for(project: Project) -> list[Action]:
    """The action plugins for this kind of project, in the order in which they are measured."""
    actions = [plugin.cls() for plugin in registry.available("action")]
    return sorted((one for one in actions if project.kind in one.projects), key=lambda one: one.order)


def measured(action: Action, project: Project) -> NextAction | None:
    """An action that fails says so, and costs the others nothing."""
    try:
        if not action.voids_others and project.was_cut_short:
            raise NotMeasuredError("The budget ended before today's model was trained.")
        if action.effort and not project.budget.seconds_left:
            raise NotMeasuredError("The budget was spent before its turn.")
        advice = action.measure(project)
        if advice is None:
            return None
        if advice.gain and not all(map(math.isfinite, vars(advice.gain).values())):
            raise NotMeasuredError(
                f"The {project.metric.title} has no value on some of the rows that it needs."
            )
        return NextAction.of(action.name, advice, project.line(), "first" if action.voids_others else None)
    except Exception as error:
        cause = (
            str(error) if isinstance(error, WorthitError) else f"It failed: {type(error).__name__}: {error}"
        )
        seconds = max(2 * project.budget.seconds, _AMPLE_PASSES * project.seconds)
        again = project.command.line(project.verbs[1], budget=f"{10 * math.ceil(min(seconds, 86_400) / 10)}s")
        return NextAction.of(action.name, Advice(redact(cause)), again, "not-measured")


def advise(
    project: Project,
    actions: Sequence[Action] | None = None,
    measure: Callable[[Action, Project], NextAction | None] = measured,
) -> list[NextAction]:
    """Of a project that has been started. What voids the others comes first, then the largest gain.

    Each action has its `effort`'s share of the time that is left, so what one does not use goes to those after it.
    """
    with project.budget.paused():
        waiting = [one for one in actions or actions_for(project) if _is_ready(one, project)]
    found = []
    for position, action in enumerate(waiting):
        efforts = sum(one.effort for one in waiting[position:])
        share = action.effort / efforts if action.effort else 1
        project.deadline = time.time() + share * project.budget.seconds_left
        found.append(measure(action, project))
    dilution = max((one.dilution for one in found if one), default=1.0)
    return ranked([_undiluted(one, dilution / one.dilution) for one in found if one])


def ranked(actions: Sequence[NextAction]) -> list[NextAction]:
    return sorted(
        actions,
        key=lambda one: (one.status != "first", one.gain is None, -(one.gain or 0), one.status != "unsized"),
    )


def _undiluted(action: NextAction, factor: float) -> NextAction:
    """Wrong labels add a loss that no model can remove, and so make every other gain look small beside theirs.

    The interval's low end stays, since the rows to come may be judged by labels that are just as wrong.
    """
    if factor == 1 or not (gain := action.interval):
        return action
    value, high = (1 - max(1 - one, 0) ** factor for one in (gain.value, gain.high))
    return replace(action, gain=value, high=high, status=_status(Gain(value, gain.low, high)))


def _is_ready(action: Action, project: Project) -> bool:
    try:
        if applies := action.applies(project):
            action.prepare(project)
        return applies
    except Exception:
        # Measuring it will tell what is wrong.
        return True


def _status(gain: Gain | None) -> Status:
    if gain is None:
        return "unsized"
    if gain.value < analysis.WORTHWHILE_GAIN:
        return "not-worthwhile"
    return "worthwhile" if gain.low > 0 else "uncertain"
