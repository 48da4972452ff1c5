from __future__ import annotations

import importlib
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from worthit import advice, analysis, data, experiments, reporting
from worthit.advice import Action, Advice
from worthit.reporting import rounded

if TYPE_CHECKING:
    from worthit.experiments import Gain
    from worthit.reporting import Figure
    from worthit.training import Array
    from worthit_plugins.actions.label_noise import Noise

_FEWEST_ROWS = 100
# About how much of the loss goes for each share of the labels that is mended.
_GAIN_PER_SHARE = 1.5
# Stray labels are not worth a fit without them if they bear less than this share of the loss.
_HARMLESS = 0.1


@dataclass(frozen=True)
class FixLabels(Action):
    """Find the wrong labels, and mend them or train without them. The gain is that on rightly labelled rows."""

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
        listed, cleaned = _write_files(project, noise, order[:suspects], left_out)
        found = f"About {noise.chances.mean():.0%} of" if noise.rate else "Some of"
        evidence = f"{found} {target!r} looks wrong; {listed} lists {data.counted(suspects, 'suspect')}. "
        dropping, gain = _gains(project, noise, left_out)
        if gain.value <= 0:
            evidence += "The model is no worse for them."
        elif gain.value > 1.2 * dropping.value:
            evidence += (
                f"Having them put right should gain {gain.value:.0%} on rightly labelled rows, and leaving such rows "
                f"out, as the command does, {max(dropping.value, 0):.0%}."
            )
        else:
            evidence += f"Training without such rows gains {dropping.value:.0%} on rightly labelled ones."
        dilution = _dilution(project, noise) if noise.rate and gain.value >= analysis.WORTHWHILE_GAIN else 1.0
        evidence += " The other gains are for such rows too." * (dilution > 1)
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
        command = project.line(cleaned, read=read, target=target)
        return Advice(evidence, gain, command, "", numbers, listed, plot, dilution)


def _gains(project: advice.TableProject, noise: Noise, left_out: Array) -> tuple[Gain, Gain]:
    """That of leaving these rows out, and that of mending every label. The second's interval holds them both."""
    import numpy as np
    import polars as pl

    if not noise.rate:
        # A few stray numbers can do little more harm than the errors on them show.
        losses = (project.all_rows().y - noise.expected) ** 2
        if (share := float(losses[left_out].sum() / losses.sum())) < _HARMLESS:
            return (experiments.Gain(0.0, 0.0, share),) * 2
    project = project.affording(2 if noise.rate else 1)
    today, after = project.fitted.predictions, project.predict(project.retrained(~left_out))
    dropping, *others = (
        project.gain(after, today, _trusted(project, one))
        for one in (noise.chances, noise.fewest, noise.most)
    )
    mending = dropping
    if noise.rate:
        # Leaving rows out also loses what right labels would have taught. To see the whole harm, do it again.
        label, struck = pl.col(project.dataset.target.name), np.random.default_rng(0).random(len(left_out))
        donors = np.where(struck < noise.rate, noise.donors, np.arange(len(left_out)))
        spoilt = project.retrained(~left_out, project.dataset.cells.with_columns(label.gather(donors)))
        again = project.gain(after, project.predict(spoilt), _trusted(project, noise.chances))
        mending = max(dropping, again, key=lambda gain: gain.value)
    # The doubt about how many labels are wrong joins that about the rows.
    down, up = (max(0.0, *(side * (one.value - dropping.value) for one in others)) for side in (-1, 1))
    low = dropping.value - math.hypot(dropping.value - dropping.low, down)
    high = mending.value + math.hypot(mending.high - mending.value, up)
    return dropping, experiments.Gain(mending.value, low, min(high, max(mending.high, 0.99)))


def _dilution(project: advice.TableProject, noise: Noise) -> float:
    every, right = (
        experiments.level_of(project.metric, rows, project.predictions).loss
        for rows in (project.rows, _trusted(project, noise.chances))
    )
    return max(every / right, 1.0) if right else 1.0


def _trusted(project: advice.TableProject, chances: Array) -> experiments.HeldOut:
    """A held-out row counts by the chance that its label is right. Those of a validation file count in full."""
    rows, places = project.rows, project.held_out_places()
    if places is None:
        return rows
    return replace(
        rows, weights=(1 - chances[places]).clip(1e-9) * (1 if rows.weights is None else rows.weights)
    )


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
