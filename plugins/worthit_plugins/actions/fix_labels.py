from __future__ import annotations

import importlib
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from worthit import advice, data, experiments, reporting
from worthit.advice import Action, Advice
from worthit.reporting import rounded

if TYPE_CHECKING:
    from worthit.reporting import Figure
    from worthit.training import Array
    from worthit_plugins.actions.label_noise import Noise

_FEWEST_ROWS = 100
# About how much of the loss goes for each share of the labels that is mended.
_GAIN_PER_SHARE = 1.5


@dataclass(frozen=True)
class FixLabels(Action):
    """Find the wrong labels, and train without them. The gain is that on rightly labelled rows."""

    name: ClassVar[str] = "fix-labels"
    order: ClassVar[float] = 20
    effort: ClassVar[float] = 3

    def prepare(self, project: advice.TableProject) -> None:
        for module in ("lightgbm", "worthit_plugins.actions.label_noise"):
            importlib.import_module(module)

    def measure(self, project: advice.TableProject) -> Advice:
        import numpy as np

        from worthit_plugins.actions.label_noise import label_noise

        dataset = project.dataset
        if dataset.rows < _FEWEST_ROWS:
            raise advice.NotMeasuredError(
                f"It takes {_FEWEST_ROWS} rows to tell a wrong label from a hard one."
            )
        noise, target = (
            label_noise(project.all_rows(), project.seed, project.seconds_left),
            dataset.target.name,
        )
        if not (suspects := int(np.count_nonzero(noise.chances > 0.5))):
            hidden = float(noise.most.mean())
            evidence = f"No sign of wrong labels in {target!r}"
            evidence += f", though in so hard a task up to {hidden:.0%} could hide." if hidden > 0.1 else "."
            return Advice(evidence, experiments.Gain(0.0, 0.0, _GAIN_PER_SHARE * hidden))
        if project.pool.sampled:
            raise advice.NotMeasuredError(
                f"About {noise.chances.mean():.0%} of {target!r} looks wrong. To list those rows, raise --sample."
            )
        # To leave out just the suspects would also rid the model of every true exception, and make it too sure.
        order = np.argsort(-noise.chances, kind="stable")
        left_out = (np.diff(np.floor(np.cumsum(noise.chances[order]) + 0.5), prepend=0) > 0)[order.argsort()]
        project.require(1)
        after = project.predict([project.fit(fold, fold.chosen & ~left_out) for fold in dataset.folds])
        gain, *ends = (
            _gain(project, chances, after) for chances in (noise.chances, noise.fewest, noise.most)
        )
        # The doubt about how many labels are wrong joins that about the rows.
        down, up = (max(0.0, *(side * (one.value - gain.value) for one in ends)) for side in (-1, 1))
        low, high = (
            gain.value - math.hypot(gain.value - gain.low, down),
            gain.value + math.hypot(gain.high - gain.value, up),
        )
        gain = replace(gain, low=low, high=min(high, max(gain.high, 0.99)))
        listed, cleaned = _write_files(project, noise, order[:suspects], left_out)
        evidence = (
            f"About {noise.chances.mean():.1%} of {target!r} looks wrong; {listed} lists {suspects:,} suspects. "
            "Training without such rows "
        )
        evidence += (
            f"gains {gain.value:.0%} on rightly labelled ones." if gain.value > 0 else "does not help."
        )
        numbers: dict[str, float | str] = {"suspects": suspects, "wrong_share": float(noise.chances.mean())}
        cost, worth = project.prices.cost_per_label, project.prices.point_worth
        if cost and worth:
            values = (
                worth
                * project.points(max(gain.value, 0))
                * noise.chances[order[:suspects]]
                / noise.chances.sum()
            )
            numbers["buy"] = count = int(np.count_nonzero(values > cost))
            evidence += (
                f" At {rounded(cost)} each, have {f'the first {count:,}' if count else 'none'} checked."
            )
        elif cost:
            evidence += f" Checking them would cost {rounded(cost * suspects)}."
        # The new file is typed, so only the options on columns and their values still apply.
        read = [
            one
            for one in project.command.options.get("read", ())
            if one.startswith(("category=", "text=", "case=", "na="))
        ]
        plot = partial(_figure, noise.chances[order], target)
        return Advice(
            evidence, gain, project.line(cleaned, read=read, target=target), "", numbers, listed, plot
        )


def _gain(project: advice.TableProject, chances: Array, after: Array) -> experiments.Gain:
    """A held-out row counts by the chance that its label is right. Those of a validation file count in full."""
    import numpy as np

    rows, before = project.rows, project.fitted.predictions
    if (places := project.held_out_places()) is not None:
        rows = replace(
            rows,
            weights=np.maximum(1 - chances[places], 1e-9) * (1 if rows.weights is None else rows.weights),
        )
    return project.gain(after, before, rows)


def _write_files(
    project: advice.TableProject, noise: Noise, suspects: Array, left_out: Array
) -> tuple[Any, Any]:
    """The suspects as the user wrote them, likeliest first, and the table without the rows that were left out."""
    import polars as pl

    written, typed, places = project.source_rows()
    classes, expected = project.dataset.classes, noise.expected[suspects]
    notes = {
        "where": places.gather(suspects),
        "chance_wrong": noise.chances[suspects].round(3),
        "expected": [classes[index] for index in expected] if classes else expected,
    }
    notes = {name + "_" * (name in written.columns): values for name, values in notes.items()}
    listed, cleaned = project.file("suspects.csv"), project.file("cleaned.parquet")
    data.write_table(pl.DataFrame(notes).hstack(written[suspects]), listed)
    data.write_table(typed.filter(~left_out), cleaned)
    return listed, cleaned


def _figure(chances: Array, target: str) -> Figure:
    x, y = reporting.Axis("rows, most suspect first"), reporting.Axis("chance of being wrong", 0, 1, unit="%")
    even = reporting.Curve("", [0, len(chances)], [0.5, 0.5])
    curve = reporting.Curve("", range(1, len(chances) + 1), chances)
    return reporting.Chart(f"Suspect labels of {target}", x, y, [curve], [even])
