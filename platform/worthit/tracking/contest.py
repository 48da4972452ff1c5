"""The rule for who is champion, the same for every kind of model."""

import math
from dataclasses import dataclass, field

import numpy as np

from worthit.reporting import number

# Differences are paired, row by row, and measured in standard errors.
_CLEARLY_BETTER = 2.0
_CLEARLY_WORSE = 1.645
# Shares of the rival's loss: a smaller difference is a tie, and a larger one counts however few the rows are.
_TIE = 0.001
_TOO_MUCH = 0.05


@dataclass(frozen=True)
class Contest:
    """The loss on each of the same rows, on which neither model trained.

    `champion` is None where there is none, or where it cannot score these rows; `obstacle` then says why not.
    """

    challenger: np.ndarray
    baseline: np.ndarray
    champion: np.ndarray | None = None
    obstacle: str = ""


@dataclass(frozen=True)
class Decision:
    """Whether the challenger takes over, the sentence that says why, and the numbers behind it."""

    promote: bool
    reason: str
    numbers: dict[str, float] = field(default_factory=dict)


def decide(contest: Contest, has_champion: bool = True) -> Decision:
    """A challenger must clearly beat the trivial baseline, and be no worse than the champion."""
    rows = len(contest.challenger)
    if rows < 2:
        return Decision(False, contest.obstacle or "there are no held-out rows on which to judge it")
    ours, trivial = float(np.mean(contest.challenger)), float(np.mean(contest.baseline))
    numbers = {"rows": rows, "challenger_loss": ours, "baseline_loss": trivial}
    if contest.champion is not None:
        numbers["champion_loss"] = float(np.mean(contest.champion))
    held_out = f"on {rows:,} held-out rows, its loss of {number(ours)}"
    margin = max(_CLEARLY_BETTER * _standard_error(contest.baseline, contest.challenger), _TIE * trivial)
    if not trivial - ours > margin:
        return Decision(
            False, f"{held_out} does not clearly beat the trivial baseline's {number(trivial)}", numbers
        )
    if not has_champion:
        return Decision(True, f"{held_out} beats the trivial baseline's {number(trivial)}", numbers)
    if contest.champion is None:
        return Decision(False, contest.obstacle or "the champion cannot score the same rows", numbers)
    theirs = numbers["champion_loss"]
    noise = _CLEARLY_WORSE * _standard_error(contest.challenger, contest.champion)
    if ours - theirs > min(max(noise, _TIE * theirs), _TOO_MUCH * theirs):
        return Decision(False, f"{held_out} is worse than the champion's {number(theirs)}", numbers)
    return Decision(True, f"{held_out} is no worse than the last champion's {number(theirs)}", numbers)


def _standard_error(first: np.ndarray, second: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        return float(np.std(first - second, ddof=1)) / math.sqrt(len(first))
