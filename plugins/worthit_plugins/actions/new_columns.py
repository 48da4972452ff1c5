from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from worthit import advice, tables
from worthit.advice import Action, Advice


@dataclass(frozen=True)
class NewColumns(Action):
    """Find out what the table does not say. That has no measurable gain, so it names where the model does worst."""

    name: ClassVar[str] = "new-columns"
    order: ClassVar[float] = 5
    effort: ClassVar[float] = 0

    def measure(self, project: advice.TableProject) -> Advice:
        segments = tables.worst_segments(
            project.dataset, project.rows, project.predictions, project.learning.metric
        )
        if not segments:
            return Advice(
                "The errors are spread evenly over the rows, so no column points to what is missing."
            )
        first, *others = segments
        evidence = (
            f"Ask what sets apart the {first.rows:,} rows where {first.column!r} is {first.value}: their loss is "
            f"{first.ratio:.1f} times the others'."
        )
        for segment in others[:1]:
            evidence += f" Next is {segment.column!r} {segment.value}, at {segment.ratio:.1f} times."
        ratios = {f"{one.column}: {one.value}": one.ratio for one in segments}
        plot = partial(
            advice.bars, "Where the model does worst", "loss, as a multiple of the other rows'", ratios
        )
        return Advice(evidence, numbers={"column": first.column, "value": first.value}, plot=plot)
