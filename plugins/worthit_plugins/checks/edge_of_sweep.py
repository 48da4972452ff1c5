"""Notices that a sweep ended where it was still getting better."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeGuard

from worthit import Finding, InputError, analysis, experiments, external, registry
from worthit_plugins.checks.specs import spec_with

# A smaller lead over the next value is a tie.
_LEAD = 1e-4


@dataclass(frozen=True)
class EdgeOfSweep:
    """The best trial has the smallest or largest value tried of an option, so a better one may lie beyond."""

    name: ClassVar[str] = "edge-of-sweep"
    reads: ClassVar[str] = "sweep"

    def check(self, sweep: analysis.SweepEvidence) -> Iterator[Finding]:
        sound = [point for point in sweep.points if math.isfinite(point.loss) and point.verdict != "diverged"]
        if not sound:
            return
        best = min(sound, key=lambda point: point.loss)
        for plugin in filter(None, best.plugins):
            for option, value in experiments.options_of(plugin).items():
                losses = _best_loss_by_value(sweep.points, plugin.name, option)
                if _is_number(value) and len(losses) > 1:
                    yield from _beyond(plugin, option, value, losses)


def _best_loss_by_value(points: Sequence[analysis.SweepPoint], name: str, option: str) -> dict[float, float]:
    losses: dict[float, float] = {}
    for point in points:
        loss = point.loss if math.isfinite(point.loss) and point.verdict != "diverged" else math.inf
        for plugin in filter(None, point.plugins):
            value = experiments.options_of(plugin).get(option)
            if plugin.name == name and _is_number(value):
                losses[value] = min(loss, losses.get(value, math.inf))
    return losses


def _beyond(plugin: Any, option: str, value: float, losses: dict[float, float]) -> Iterator[Finding]:
    tried = sorted(losses)
    if value not in (tried[0], tried[-1]) or value <= 0:
        return
    side, neighbour = ("smallest", tried[1]) if value == tried[0] else ("largest", tried[-2])
    if losses[neighbour] - losses[value] <= _LEAD * abs(losses[value]):
        return
    factor = value / neighbour if neighbour > 0 else 10
    further: list[float] = []
    for power in (1, 2):
        candidate = _next_value(plugin, option, value, factor**power)
        if candidate is not None and candidate != value and candidate not in further:
            further.append(candidate)
    if further:
        spec = spec_with(plugin, **{option: [value, *further]})
        yield Finding(
            "edge-of-sweep",
            f"The best {option} of {plugin.name}, {value:g}, is the {side} that was tried.",
            f"A better one may lie beyond it: try {spec}",
            {"option": option, "value": value, "try": spec},
        )


def _next_value(plugin: Any, option: str, value: float, factor: float) -> float | None:
    """The value a factor further on. If the option refuses that and is a share such as 0.9, one nearer to 1."""
    scaled = max(round(value * factor), 1) if isinstance(value, int) else float(f"{value * factor:.3g}")
    candidates = [scaled]
    if value < 1 < factor:
        candidates.append(float(f"{1 - (1 - value) / max(factor, 2):.4g}"))
    for candidate in candidates:
        try:
            _make(spec_with(plugin, **{option: candidate}), plugin)
        except InputError:
            continue
        return candidate
    return None


def _make(spec: str, plugin: Any) -> None:
    if isinstance(plugin, external.ExternalModel):
        external.expand_models(spec)
    else:
        registry.create(registry.describe(plugin).kind, spec)


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)
