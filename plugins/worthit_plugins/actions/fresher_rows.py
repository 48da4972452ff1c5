from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from worthit import advice, experiments, reporting, storage, workspace
from worthit.advice import Action, Advice

if TYPE_CHECKING:
    from worthit.reporting import Figure
    from worthit.training import Array

_FEWEST_PARTS, _MOST_PARTS = 4, 10
_HOUR, _DAY = experiments.TIME_UNITS["h"], experiments.TIME_UNITS["d"]


@dataclass(frozen=True)
class FresherRows(Action):
    """Retrain on a schedule: a model left alone for a whole fold, against one retrained ten times within it."""

    name: ClassVar[str] = "fresher-rows"
    order: ClassVar[float] = 55
    effort: ClassVar[float] = 6

    def applies(self, project: advice.TableProject) -> bool:
        return project.dataset.split.ordered

    def measure(self, project: advice.TableProject) -> Advice:
        import numpy as np

        dataset, fitted = project.dataset, project.fitted
        project.require(1.2 * (_FEWEST_PARTS - 1) / len(dataset.folds))
        # How the gain differs from fold to fold matters more than the last few retrainings do.
        passes = project.seconds_left / (1.2 * project.seconds)
        parts = int(np.clip(passes + 1, _FEWEST_PARTS, _MOST_PARTS))
        count = int(np.clip(passes * len(dataset.folds) / (parts - 1), 1, len(dataset.folds)))
        fresh, end, spans, gaps = fitted.estimates.copy(), len(fitted.predictions), [], []
        for fold in reversed(dataset.folds[-count:]):
            times, end = fold.units, end - len(fold.units)
            starts = np.unique(np.quantile(times, np.arange(parts) / parts, method="lower"))
            for start, stop in zip(starts[1:], [*starts[2:], np.inf], strict=False):
                due = (times >= start) & (times < stop)
                model = project.fit(fold, chosen=dataset.split.units < start)
                fresh[end + np.flatnonzero(due)] = model.estimates(fold.held_out.cells.filter(due))
            moments = np.unique(times)
            spans.append(np.ptp(moments) * len(moments) / max(len(moments) - 1, 1))
            gaps.append(spans[-1] / len(starts))
            if project.seconds_left <= 0:
                break
        if not max(spans):
            raise advice.NotMeasuredError(
                f"Each fold has one value of {dataset.split.column!r}, so none can be cut."
            )
        kept = np.arange(end, len(fresh))
        rows, stale, fresh = project.rows.take(kept), fitted.predictions[kept], project.decided(fresh)[kept]
        gain, column = project.gain(fresh, stale, rows), str(dataset.split.column)
        is_date = any(one.name == column and one.kind == "date" for one in dataset.recipe.plan.columns)
        span, gap = float(np.mean(spans)), float(np.mean(gaps))
        often, alone = (_spoken(one) if is_date else f"{one:.3g} of {column!r}" for one in (gap, span))
        evidence = f"Retraining every {often}, against leaving the model alone for {alone}, "
        evidence += f"takes {project.change(gain.value)}." if gain.value > 0 else "does not help."
        # A scheduled run trains only if the data has changed, so looking daily is safe whatever the unit.
        interval = f"{round(gap / _DAY)}d" if gap >= _DAY else f"{max(round(gap / _HOUR), 1)}h"
        file = _write_schedule(project, interval if is_date else "1d")
        return Advice(
            evidence,
            gain,
            advice.quoted("worthit", "serve", file),
            "Keep adding new rows to the data, and serve this schedule",
            {"interval": gap},
            file,
            partial(_figure, project, rows, stale, fresh, column, is_date),
        )


def _spoken(seconds: float) -> str:
    count, unit = (seconds / _DAY, "day") if seconds >= _DAY else (seconds / _HOUR, "hour")
    return f"{round(count):,} {unit}s" if count >= 1.5 else f"1 {unit}"


def _write_schedule(project: advice.TableProject, interval: str) -> Path:
    options, file = project.command.options, project.file("retrain.toml")
    name = options.get("name") or workspace.file_name(Path(project.command.data).name.partition(".")[0])
    plugins = [str(Path(plugin).absolute()) for plugin in options.get("plugin", ())]
    storage.write_text(
        file, project.command.experiment("train", {"interval": interval}, name=name, plugin=plugins)
    )
    return file


def _figure(
    project: advice.TableProject,
    rows: experiments.HeldOut,
    stale: Array,
    fresh: Array,
    column: str,
    is_date: bool,
) -> Figure:
    import numpy as np

    metric = project.learning.metric
    assert rows.units is not None
    blocks = [rows.blocks == block for block in range(rows.blocks.max() + 1)]
    times = np.array([rows.units[block].mean() for block in blocks])
    curves = [
        reporting.Curve(
            label, times, [metric.score(rows.truth[block], predictions[block]) for block in blocks]
        )
        for label, predictions in (("retrained", fresh), ("left alone", stale))
    ]
    x = reporting.Axis(column, unit="dates" if is_date else "")
    return reporting.Chart("Retraining", x, reporting.Axis(f"held-out {metric.title}"), curves)
