"""One trial: the plugins that make it, what it is given, and what comes of it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from worthit import registry
from worthit.findings import Finding

if TYPE_CHECKING:
    import numpy as np

    from worthit.analysis import Verdict
    from worthit.training import Checkpoint, History


@dataclass(frozen=True)
class Trial:
    """A name, and an instance for each of its roles, such as `model` and `optimizer`: `trial["model"]`.

    An instance that is no plugin, such as an outside estimator, has `name`, `version` and `options` of its own.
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
        parameters = {}
        for role, part in self.parts:
            options = _options_of(part) if is_plugin(part) else {"version": part.version, **part.options}
            parameters |= {role: part.name} | {f"{role}.{key}": value for key, value in options.items()}
        return parameters

    @property
    def options(self) -> dict[str, Any]:
        """The same with bare names, except where two parts have an option of one name."""
        uses = Counter(key for _, part in self.parts for key in _options_of(part))
        options = {role: part.name for role, part in self.parts}
        for role, part in self.parts:
            for key, value in _options_of(part).items():
                options[f"{role}.{key}" if uses[key] > 1 or key in options else key] = value
        return options


@dataclass
class TrialContext:
    """What a trial is given besides its data.

    `folder` is the trial's own, and outlives an interruption; it is None on a worker that cannot see the workspace.
    Call `on_progress(fraction, history)` as often as is cheap: it moves the progress bar and MLflow's curves.
    """

    seed: int = 0
    executor: Any = None
    folder: Path | None = None
    on_progress: Callable[[float, History | None], None] = lambda fraction, history: None

    def checkpoint(self, name: str) -> Checkpoint | None:
        """Where one long fit of this trial saves its state."""
        from worthit.training import Checkpoint

        return Checkpoint(self.folder / f"{name}.npz") if self.folder else None


@dataclass(frozen=True)
class TrialResult:
    """`findings[0]` explains the verdict.

    `predictions` are for the task's held-out rows. A task without any puts its metric among the `metrics`, which
    always hold `seconds`. `model` is whatever the task needs later of a winner; it is not kept for the others, nor
    over an interruption. Files in the folder `artifacts` go to the trial's run.
    """

    history: History
    verdict: Verdict
    findings: tuple[Finding, ...]
    metrics: dict[str, float]
    predictions: np.ndarray | None = None
    model: Any = None
    artifacts: Path | None = None
    # Further curves for MLflow, each as (steps, values).
    curves: dict[str, tuple[list[int], list[float]]] = field(default_factory=dict)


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


def _options_of(part: Any) -> dict[str, Any]:
    return registry.options_of(part) if is_plugin(part) else dict(part.options)
