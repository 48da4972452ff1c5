from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from worthit import advice, data, experiments
from worthit.advice import Action, Advice
from worthit_plugins.actions.trials import no_gain

if TYPE_CHECKING:
    from worthit.training import Array

_LEAST_SHARE, _FEWEST_KNOWN = 0.02, 30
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
    effort: ClassVar[float] = 3

    def measure(self, project: advice.TableProject) -> Advice:
        import polars as pl

        if not (gaps := _gaps(project)):
            return Advice("No column has gaps enough to matter.", no_gain())
        fitted, cells = project.fitted, project.dataset.cells
        masks = {gap: [pl.lit(None, cells.schema[name]).alias(name) for name in gap.columns] for gap in gaps}
        gains: dict[Gap, experiments.Gain] = {}
        for gap in gaps:
            if not gains or project.seconds_left:
                gains[gap] = _gain(
                    project, gap, fitted.predictions, project.predict(fitted.models, *masks[gap])
                )
        # A model leans on a column even where others could stand in for it, so it is trained again without.
        confirmed: list[Gap] = []
        while len(confirmed) < _MOST_RETRAINED:
            gap = max(gains, key=lambda gap: gains[gap].value)
            if (
                gap in confirmed
                or gains[gap].value < _NEGLIGIBLE
                or (confirmed and project.seconds_left < project.seconds)
            ):
                break
            project.require(1)
            without = [
                project.fit(fold, cells=cells.with_columns(masks[gap])) for fold in project.dataset.folds
            ]
            retrained = _gain(project, gap, fitted.predictions, project.predict(without, *masks[gap]))
            lower = min(retrained, gains[gap], key=lambda gain: gain.value)
            gains[gap] = _capped(project, gap, replace(lower, high=max(lower.high, gains[gap].high)))
            confirmed.append(gap)
        gap = max(confirmed or gains, key=lambda gap: gains[gap].value)
        gain, named = gains[gap], data.listed(gap.columns)
        evidence = (
            f"{named} {'is' if len(gap.columns) == 1 else 'are'} missing in {gap.share:.0%} of the rows"
        )
        if gain.value < _NEGLIGIBLE:
            evidence += ", but the rows that have a value are predicted as well without it."
        else:
            evidence += f". If those values exist, having them should take {project.change(gain.value)}."
        shown = {", ".join(one.columns): 100 * max(gains[one].value, 0) for one in confirmed or [gap]}
        return Advice(
            evidence,
            gain,
            first=f"Fill in {named}, also in the rows to predict, then",
            numbers={"columns": ", ".join(gap.columns), "missing": gap.share},
            plot=partial(
                advice.bars, "Filling a column in", f"% of {project.loss_name} that would go", shown
            ),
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


def _gain(project: advice.TableProject, gap: Gap, given: Array, masked: Array) -> experiments.Gain:
    """The rows that have the column count twice: as they are, and masked, in the shares that the table has today."""
    import numpy as np

    known = np.flatnonzero(gap.known)
    rows = (
        project.rows if project.rows.units is not None else replace(project.rows, units=np.arange(len(given)))
    )
    twice = rows.take(np.tile(known, 2))
    shares = np.repeat([1 - gap.share, gap.share], len(known))
    twice = replace(twice, weights=shares if twice.weights is None else shares * twice.weights)
    return project.gain(given[np.tile(known, 2)], np.concatenate([given[known], masked[known]]), twice)


def _capped(project: advice.TableProject, gap: Gap, gain: experiments.Gain) -> experiments.Gain:
    """A value that does not exist, such as the age of a house's missing garage, leaves its row no harder to predict."""
    import numpy as np

    known, missing = (
        experiments.level_of(project.metric, project.rows.take(rows), project.fitted.predictions[rows])
        for rows in (np.flatnonzero(gap.known), np.flatnonzero(~gap.known))
    )
    whole = (1 - gap.share) * known.loss + gap.share * missing.loss
    excess = missing.loss - known.loss + np.hypot(missing.loss * missing.margin, known.loss * known.margin)
    most = max(project.scale * gap.share * excess / whole, 0.0) if whole else 0.0
    return experiments.Gain(most, min(gain.low, 0.0), gain.high) if most < gain.value else gain
