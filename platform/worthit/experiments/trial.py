"""One trial: the plugins that make it, what it is given, and what comes of it."""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from worthit import registry
from worthit.findings import Finding

if TYPE_CHECKING:
    import numpy as np

    from worthit.analysis import Verdict
    from worthit.training import Checkpoint, History

# Named curves, each as its steps and its values.
Curves = dict[str, tuple[list[int], list[float]]]
# The files in this folder, within a trial's own, go to its run.
ARTIFACTS = "artifacts"


class Stop(BaseException):
    """Ends a weak trial, past any `except Exception` in it."""


@dataclass(frozen=True)
class Trial:
    """A name, and an instance for each of its roles, such as `model` and `optimizer`: `trial["model"]`.

    An instance that is no plugin, such as an outside estimator, has `name`, `version` and `options` of its own,
    and `with_options` if those may be ranges.
    """

    name: str
    parts: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, name: str, **parts: Any) -> Trial:
        return cls(name, tuple((role, part) for role, part in parts.items() if part is not None))

    def __getitem__(self, role: str) -> Any:
        """None for a role that it does not have."""
        return dict(self.parts).get(role)

    @property
    def plugins(self) -> tuple[Any, ...]:
        return tuple(part for _, part in self.parts if is_plugin(part))

    @property
    def parameters(self) -> dict[str, Any]:
        """What a run records: each part's name under its role, and every option under `role.option`."""
        parameters: dict[str, Any] = {}
        for role, part in self.parts:
            options = options_of(part) if is_plugin(part) else {"version": part.version, **part.options}
            parameters |= {role: part.name} | {f"{role}.{key}": value for key, value in options.items()}
        return parameters

    @property
    def options(self) -> dict[str, Any]:
        """The same with bare names, except where two parts have an option of one name."""
        uses = Counter(key for _, part in self.parts for key in options_of(part))
        options = {role: part.name for role, part in self.parts}
        for role, part in self.parts:
            for key, value in options_of(part).items():
                options[f"{role}.{key}" if uses[key] > 1 or key in options else key] = value
        return options


@dataclass
class TrialContext:
    """What a trial is given besides its data.

    `folder` is the trial's own, and outlives an interruption; it is None on a worker that cannot see the workspace.
    Call `on_progress(fraction, history)` as often as is cheap: it moves the progress bar and MLflow's curves.
    Call `report(step, loss)` after each fold or step: it raises, to end the trial, if a search finds it weak.
    At `deadline`, which is a `time.time()`, a trial should stop learning and return what it has.
    """

    seed: int = 0
    executor: Any = None
    folder: Path | None = None
    on_progress: Callable[[float, History | None], None] = lambda fraction, history: None
    deadline: float = math.inf
    report: Callable[[int, float], None] = lambda step, loss: None
    curves: Curves = field(default_factory=dict)
    on_point: Callable[[int, Mapping[str, float]], None] = lambda step, values: None

    def add_point(self, step: int, values: Mapping[str, float]) -> None:
        """Extends named `curves`, which reach MLflow while the trial runs, and even if it fails."""
        for name, value in values.items():
            steps, numbers = self.curves.setdefault(name, ([], []))
            steps.append(step)
            numbers.append(value)
        self.on_point(step, values)

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.time(), 0.0)

    @property
    def should_stop(self) -> bool:
        return not self.seconds_left

    def share(self, parts: float) -> TrialContext:
        """For the next of this many equal parts of the work, such as folds: its deadline leaves time for the rest."""
        return replace(self, deadline=min(self.deadline, time.time() + self.seconds_left / parts))

    def checkpoint(self, name: str) -> Checkpoint | None:
        """Where one long fit of this trial saves its state."""
        from worthit.training import Checkpoint

        return Checkpoint(self.folder / f"{name}.npz") if self.folder else None


@dataclass(frozen=True)
class TrialResult:
    """`findings[0]` explains the verdict.

    `predictions` are for the task's held-out rows. A task without any puts its metric among the `metrics`, which
    always hold `seconds`. `model` is whatever the task needs later of a winner; it is not kept for the others, nor
    over an interruption.
    """

    history: History
    verdict: Verdict
    findings: tuple[Finding, ...]
    metrics: dict[str, float]
    predictions: np.ndarray | None = None
    model: Any = None
    # Further curves for MLflow.
    curves: Curves = field(default_factory=dict)
    # Trials that it ran itself, as a race does its candidates. Each gets a run beneath its own.
    children: tuple[tuple[Trial, TrialResult | Exception], ...] = ()
    # The stamp of each file that it may have read. If one changes, an interrupted run does not keep this result.
    inputs: dict[str, str] = field(default_factory=dict)
    # The path fills in the rest: what the trial reported on its way, and its seconds over all folds.
    losses: list[float] = field(default_factory=list)
    elapsed: float = 0.0
    stopped: bool = False

    @classmethod
    def stopped_for(cls, reason: str, seconds: float, history: History | None, curves: Curves) -> TrialResult:
        """Of a trial that was ended before it had a score."""
        from worthit.training import History

        metrics = {name: values[-1] for name, (_, values) in curves.items()} | {"seconds": seconds}
        findings = (Finding("stopped", reason),)
        return cls(history or History(), "improving", findings, metrics, curves=curves, stopped=True)


def is_plugin(part: object) -> bool:
    return isinstance(getattr(type(part), "name", None), str)


def labels_of(plugins: Iterable[Any]) -> dict[Any, str]:
    """Each plugin's SPEC, as a trial's name shows it. An option that is swept is named even at its default."""
    options = {plugin: registry.options_of(plugin) for plugin in plugins}
    values = defaultdict(set)
    for plugin, own in options.items():
        for key, value in own.items():
            values[plugin.name, key].add(value)
    labels = {}
    for plugin, own in options.items():
        changed = registry.parse_spec(registry.spec_of(plugin))[1][0]
        swept = [key for key, value in own.items() if value is not None and len(values[plugin.name, key]) > 1]
        labels[plugin] = registry.format_spec(
            plugin.name, {key: own[key] for key in own if key in changed or key in swept}
        )
    return labels


def options_of(part: Any) -> dict[str, Any]:
    """Those of a plugin instance, or those that an outside estimator was given."""
    return registry.options_of(part) if is_plugin(part) else dict(part.options)
