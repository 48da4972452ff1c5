from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from worthit import advice, experiments, reporting, storage, tables, workspace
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

        # A fit that is told its rounds takes half the time.
        cost = 0.5 if isinstance(project.fitted.trial["model"], tables.TableLearner) else 1.2
        # How the gain differs from fold to fold matters more than the last few retrainings do.
        project = project.affording(cost * (_FEWEST_PARTS - 1))
        passes = project.workers * project.seconds_left / (cost * project.seconds)
        parts = int(np.clip(passes + 1, _FEWEST_PARTS, _MOST_PARTS))
        dataset, fresh, spans, gaps = project.dataset, list[np.ndarray](), [], []
        for fold, today in zip(dataset.folds, project.fitted.models, strict=True):
            starts = np.unique(np.quantile(fold.units, np.arange(parts) / parts, method="lower"))
            known = [dataset.split.units < start for start in starts[1:]]
            models = [today, *project.each(partial(project.fit, fold, same_rounds=True), known)]
            each = np.stack([model.estimates(fold.held_out.cells) for model in models])
            fresh.append(each[starts.searchsorted(fold.units, "right") - 1, np.arange(len(fold.units))])
            moments = np.unique(fold.units)
            spans.append(np.ptp(moments) * len(moments) / max(len(moments) - 1, 1))
            gaps.append(spans[-1] / len(starts))
        if not max(spans):
            raise advice.NotMeasuredError(
                f"Each fold has one value of {dataset.split.column!r}, so none can be cut."
            )
        stale, retrained = project.fitted.predictions, project.decided(np.concatenate(fresh))
        gain, column = project.gain(retrained, stale), str(dataset.split.column)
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
            partial(_figure, project, project.rows, stale, retrained, column, is_date),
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
