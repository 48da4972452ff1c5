from __future__ import annotations

from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from worthit import InputError, advice, analysis, data, experiments
from worthit.advice import Action, Advice
from worthit_plugins.actions.trials import no_gain

if TYPE_CHECKING:
    import polars as pl

    from worthit.training import Array

_LEAST_SHARE, _LARGE_SHARE, _FEWEST_KNOWN = 0.02, 0.25, 30
_MOST_GAPS, _MOST_RETRAINED = 30, 3
# Columns are filled in together if this share of their gaps is common to both.
_TOGETHER = 0.9
_NEGLIGIBLE = 0.005


@dataclass(frozen=True, eq=False)
class Gap:
    """Columns that are missing together. `known` marks the held-out rows that have them."""

    columns: list[str]
    known: Array

    @property
    def share(self) -> float:
        return float(1 - self.known.mean())


@dataclass(frozen=True)
class FillMissing(Action):
    """Fill in a column: the loss on the rows that have it, against the same rows with it masked."""

    name: ClassVar[str] = "fill-missing"
    order: ClassVar[float] = 10
    effort: ClassVar[float] = 4

    def measure(self, project: advice.TableProject) -> Advice:
        if not (gaps := _gaps(project)):
            return Advice("No column has gaps enough to matter.", no_gain())
        # Masking takes no training, but a model leans on a column even where others could stand in for it.
        screened = {
            gap: _masking_gain(project, gap) for gap in gaps if gap is gaps[0] or project.seconds_left
        }
        gains: dict[Gap, experiments.Gain] = {}
        for gap in sorted(screened, key=lambda gap: -screened[gap].value)[:_MOST_RETRAINED]:
            best = max([_NEGLIGIBLE, *(gain.value for gain in gains.values())])
            if gains and (screened[gap].value < best or project.seconds_left < project.seconds):
                break
            is_promising = screened[gap].value > analysis.WORTHWHILE_GAIN or gap.share > _LARGE_SHARE
            gains[gap] = _retraining_gain(project, gap, screened[gap]) if is_promising else screened[gap]
        gap = max(gains, key=lambda gap: gains[gap].value)
        gain, named = gains[gap], data.listed(gap.columns)
        evidence = (
            f"{named} {'is' if len(gap.columns) == 1 else 'are'} missing in {gap.share:.0%} of the rows"
        )
        if gain.value < _NEGLIGIBLE:
            evidence += ", but the rows that have a value are predicted as well without it."
        else:
            evidence += f". If those values exist, having them should take {project.change(gain.value)}."
        shown = {", ".join(one.columns): 100 * max(gains[one].value, 0) for one in gains}
        return Advice(
            evidence,
            gain,
            first=f"Fill in {named}, also in the rows to predict, then",
            numbers={"columns": ", ".join(gap.columns), "missing": gap.share},
            plot=partial(advice.bars, "Filling a column in", f"gain, in % of {project.loss_name}", shown),
        )


def _gaps(project: advice.TableProject) -> list[Gap]:
    """The largest first."""
    cells, gaps = project.dataset.held_out.cells, list[Gap]()
    for name in sorted(project.dataset.features.inputs, key=lambda name: -cells[name].null_count()):
        known = cells[name].is_not_null().to_numpy()
        if known.mean() > 1 - _LEAST_SHARE or len(gaps) == _MOST_GAPS:
            break
        alike = (
            gap for gap in gaps if (~known & ~gap.known).sum() >= _TOGETHER * (~known | ~gap.known).sum()
        )
        if gap := next(alike, None):
            gap.columns.append(name)
        elif known.sum() >= _FEWEST_KNOWN:
            gaps.append(Gap([name], known))
    return gaps


def _masks(project: advice.TableProject, gap: Gap) -> list[pl.Expr]:
    import polars as pl

    return [pl.lit(None, project.dataset.cells.schema[name]).alias(name) for name in gap.columns]


def _masking_gain(project: advice.TableProject, gap: Gap) -> experiments.Gain:
    """By today's models. The rows that have the column count twice: as they are, and masked, in today's shares."""
    import numpy as np

    given, known = project.fitted.predictions, np.flatnonzero(gap.known)
    masked = project.predict(project.fitted.models, *_masks(project, gap))
    twice, shares = project.rows.take(np.tile(known, 2)), np.repeat([1 - gap.share, gap.share], len(known))
    twice = replace(twice, weights=shares if twice.weights is None else shares * twice.weights)
    return project.gain(given[np.tile(known, 2)], np.concatenate([given[known], masked[known]]), twice)


def _retraining_gain(project: advice.TableProject, gap: Gap, masking: experiments.Gain) -> experiments.Gain:
    """What the whole column is worth, on the rows that have it, less what today's model gets from it already."""
    import numpy as np

    project = project.affording(2.2)
    dataset, rows, metric, masks = project.dataset, project.rows, project.metric, _masks(project, gap)
    has, masked = dataset.cells[gap.columns[0]].is_not_null().to_numpy(), dataset.cells.with_columns(masks)
    is_known, today = gap.known[-len(rows) :], project.fitted.predictions
    known, missing = np.flatnonzero(is_known), np.flatnonzero(~is_known)
    if not (known.size and missing.size):
        return masking
    try:
        few_with = project.predict(project.retrained(has))
        few_without, without = (
            project.predict(project.retrained(kept, masked), *masks) for kept in (has, True)
        )
    except InputError:
        # Some fold has too few rows with the column, or there is no other column.
        return masking
    whole = experiments.gain_of(metric, rows.take(known), few_without[known], few_with[known])
    had = experiments.gain_of(metric, rows, without, today).value
    value, low, high = (1 - (1 - one) / (1 - had) for one in astuple(whole))

    # A value that does not exist, such as the age of a house's missing garage, leaves its row no harder to predict.
    blind, seeing, lacking = (
        experiments.level_of(metric, rows.take(kept), predictions[kept])
        for kept, predictions in ((known, without), (known, today), (missing, today))
    )
    filled = blind.loss * (1 - whole.value)
    now = (1 - gap.share) * seeing.loss + gap.share * lacking.loss
    most = 1 - (filled - gap.share * np.hypot(lacking.loss * lacking.margin, filled * blind.margin)) / (
        now or np.inf
    )
    if most < value:
        value, low = float(most), min(low, float(most), 0.0)
    return project.tempered(experiments.Gain(value, low, high))
