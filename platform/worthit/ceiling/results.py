"""What a ceiling analysis found. Scores run from 0 to 1, and intervals are paired and 90%."""

from dataclasses import dataclass, field
from typing import Any

from worthit.findings import Finding


@dataclass(frozen=True)
class Fix:
    """An example that an oracle improved. `before` and `after` are from the pipeline's `show`."""

    example: str
    score_before: float
    score_after: float
    before: Any
    after: Any


@dataclass(frozen=True)
class Gain:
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
class Trouble:
    """How many examples something went wrong on, with the first of them and its cause."""

    name: str
    count: int
    example: str
    cause: str


@dataclass(frozen=True)
class Analysis:
    """The cumulative table and what follows from it.

    work_on: the stage with the largest gain, then those that the data cannot tell from it; empty if none gains.
    seconds: each real stage's mean time for one example.
    failures: the stages that threw. lacking: the oracles that had no answer for a few examples.
    skipped: the examples that could not be opened, which no score counts.
    """

    examples: int
    baseline: float
    stages: list[Gain]
    work_on: list[str]
    bypasses: list[Bypass]
    seconds: dict[str, float]
    failures: list[Trouble]
    lacking: list[Trouble]
    skipped: Trouble | None
    findings: list[Finding] = field(default_factory=list)
    galleries: dict[str, list[Fix]] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        width = max(len("as it is"), *(len(row.name) for row in self.stages))
        rows = [
            f"{row.name:<{width}}  {row.score:6.1%}  {100 * row.gain:+5.1f} "
            f"({100 * row.low:.1f} to {100 * row.high:.1f})  {1000 * row.seconds:,.1f} ms"
            for row in self.stages
        ]
        return "\n".join([f"{'as it is':<{width}}  {self.baseline:6.1%}", *rows, *map(str, self.findings)])
