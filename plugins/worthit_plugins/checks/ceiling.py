"""Turns the numbers of a ceiling analysis into findings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from worthit import Finding
from worthit.ceiling import Analysis, StageGain


@dataclass(frozen=True)
class Ceiling:
    """Says which stage of a pipeline to work on, and what limits that answer."""

    name: ClassVar[str] = "ceiling"
    reads: ClassVar[str] = "ceiling"

    def check(self, analysis: Analysis) -> list[Finding]:
        return [_verdict(analysis), *_on_bypasses(analysis), *_on_oracles(analysis), *_on_errors(analysis)]


def _verdict(analysis: Analysis) -> Finding:
    rows = {row.name: row for row in analysis.stages}
    leaders = [rows[name] for name in analysis.work_on]
    if not leaders:
        return Finding(
            "ceiling-no-gain",
            f"No stage's oracle clearly raises the score of {analysis.baseline:.1%} on these "
            f"{analysis.examples:,} examples.",
            "Analyse more examples, or harder ones.",
        )
    best = leaders[0]
    evidence: dict[str, float | str] = {
        "stage": best.name,
        "gain": best.gain,
        "low": best.low,
        "high": best.high,
    }
    if len(leaders) == 1:
        return Finding(
            "ceiling-work-on",
            f"Making {best.name} perfect would gain {_points(best)}, the most of any stage.",
            f"Work on {best.name}.",
            evidence,
        )
    return Finding(
        "ceiling-cannot-tell",
        f"These {analysis.examples:,} examples cannot tell which gains most: "
        f"{', or '.join(f'{row.name}, {_points(row)}' for row in leaders)}.",
        "Work on whichever is cheapest to improve, or label more examples.",
        evidence,
    )


def _on_bypasses(analysis: Analysis) -> Iterator[Finding]:
    for bypass in analysis.bypasses:
        if bypass.low > 0:
            yield Finding(
                "ceiling-stage-hurts",
                f"The pipeline scores {100 * bypass.change:.1f} points more without {bypass.name} "
                f"({100 * bypass.low:.1f} to {100 * bypass.high:.1f}).",
                f"Mend {bypass.name}, or leave it out.",
                {"stage": bypass.name, "change": bypass.change},
            )


def _on_oracles(analysis: Analysis) -> Iterator[Finding]:
    for row in analysis.stages:
        if row.joint_because:
            yield Finding(
                "ceiling-joint",
                f"{row.name} is one row, for want of the right answer between them ({row.joint_because}).",
                "To tell them apart, label that answer and give the stage an oracle.",
                {"stage": row.name},
            )
        if row.high < 0:
            yield Finding(
                "ceiling-oracle-hurts",
                f"The oracle of {row.name} lowers the score by {-100 * row.gain:.1f} points.",
                "Check its labels, and that the next stage can use what it returns.",
                {"stage": row.name, "gain": row.gain},
            )
    for each in analysis.lacking:
        yield Finding(
            "ceiling-partial-labels",
            f"The oracle of {each.name} had no answer for {each.count:,} of {analysis.examples:,} examples, "
            f"such as {each.example} ({each.cause}). On those, its gain counts toward the next stage.",
            "Complete their labels.",
            {"stage": each.name, "examples": each.count},
        )
    top = analysis.stages[-1].score
    if top < 0.995:
        yield Finding(
            "ceiling-below-perfect",
            f"With every stage perfect, the score is still only {top:.1%}.",
            "Check that the last oracle returns what the score expects.",
            {"score": top},
        )


def _on_errors(analysis: Analysis) -> Iterator[Finding]:
    for each in analysis.failures:
        yield Finding(
            "ceiling-stage-threw",
            f"On {each.count:,} of {analysis.examples:,} examples {each.name} threw, which scores as a miss. "
            f"The first was {each.example} ({each.cause}).",
            "Mend it, unless an earlier stage had already spoilt its input.",
            {"stage": each.name, "examples": each.count},
        )
    if skipped := analysis.skipped:
        yield Finding(
            "ceiling-skipped",
            f"No score counts the {skipped.count:,} example(s) that could not be opened. "
            f"The first was {skipped.example} ({skipped.cause}).",
            "Repair or remove them.",
            {"examples": skipped.count},
        )


def _points(row: StageGain) -> str:
    return f"{100 * row.gain:.1f} points ({100 * row.low:.1f} to {100 * row.high:.1f})"
