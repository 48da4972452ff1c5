"""What a ceiling analysis found. Scores run from 0 to 1, and intervals are paired and 90%."""

from dataclasses import dataclass, field
from typing import Any

from worthit.findings import Finding
from worthit.reporting import Table


@dataclass(frozen=True)
class Fix:
    """An example that an oracle improved. `before` and `after` are from the pipeline's `show`."""

    example: str
    score_before: float
    score_after: float
    before: Any
    after: Any


@dataclass(frozen=True)
class StageGain:
    """One row of the cumulative table: the score once this stage, and all before it, are perfect.

    Neighbours that the labels cannot separate share a row, named `first+second`; `joint_because` says why.
    seconds: the real stage's mean time for one example.
    fixed, broke: the numbers of examples that the oracle made better, and worse.
    """

    name: str
    score: float
    gain: float
    low: float
    high: float
    seconds: float
    fixed: int
    broke: int
    joint_because: str = ""


@dataclass(frozen=True)
class Bypass:
    """The real pipeline's score without one stage, and the change from the baseline."""

    name: str
    score: float
    change: float
    low: float
    high: float


@dataclass(frozen=True)
class FailureCount:
    """How many examples something went wrong on, with the first of them and its cause."""

    name: str
    count: int
    example: str
    cause: str


@dataclass(kw_only=True)
class Analysis:
    """The cumulative table and what follows from it.

    work_on: the stage with the largest gain, then those that the data cannot tell from it; empty if none gains.
    seconds: each real stage's mean time for one example.
    failures: the stages that threw. lacking: the oracles that had no answer for a few examples.
    skipped: the examples that could not be opened, which no score counts.
    """

    examples: int
    baseline: float
    stages: list[StageGain]
    work_on: list[str]
    bypasses: list[Bypass]
    seconds: dict[str, float]
    failures: list[FailureCount]
    lacking: list[FailureCount]
    skipped: FailureCount | None
    findings: list[Finding] = field(default_factory=list)
    galleries: dict[str, list[Fix]] = field(default_factory=dict, repr=False)

    def summary(self) -> str:
        verdict = f"Work on {' or '.join(self.work_on)}." if self.work_on else "No stage clearly gains."
        return f"The pipeline scores {self.baseline:.1%} on {self.examples:,} examples. {verdict}"

    def table(self) -> Table:
        """Gains and changes are in points."""
        bypassed = {each.name: _with_interval(each.change, each.low, each.high) for each in self.bypasses}
        columns = ["Made perfect", "Score", "Gain (90% interval)", "ms per example", "If bypassed"]
        rows = [["nothing", f"{self.baseline:.1%}", "", _milliseconds(sum(self.seconds.values())), ""]]
        for row in self.stages:
            parts = [name for name in bypassed if f"+{name}+" in f"+{row.name}+"]
            without = "; ".join(
                bypassed[name] if name == row.name else f"{name} {bypassed[name]}" for name in parts
            )
            gain = _with_interval(row.gain, row.low, row.high)
            rows.append([row.name, f"{row.score:.1%}", gain, _milliseconds(row.seconds), without])
        shown = len(columns) - (not bypassed)
        best = [row[0] for row in rows].index(self.work_on[0], 1) if len(self.work_on) == 1 else None
        return Table(columns[:shown], [row[:shown] for row in rows], best)

    def __str__(self) -> str:
        table = self.table()
        rows = [[str(cell) for cell in row] for row in (table.columns, *table.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, *map(str, self.findings)])


def _with_interval(value: float, low: float, high: float) -> str:
    return f"{100 * value:+z.1f} ({100 * low:z.1f} to {100 * high:z.1f})"


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{0 if seconds >= 0.01 else 1 if seconds >= 0.001 else 3}f}"
