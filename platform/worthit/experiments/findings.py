"""What a set of trials has to tell its user, and why it failed if none succeeded."""

import math
import traceback
from dataclasses import replace

from worthit import analysis
from worthit.errors import InputError, WorthitError
from worthit.experiments.intervals import drift
from worthit.experiments.ranking import Entry, Ranking
from worthit.findings import Finding
from worthit.workspace import redact

# In a larger sweep, one trial stands for all those with its finding.
_FEW_TRIALS = 12
# The share of a score by which stretches of time must differ, beyond chance, to be worth a finding.
_SHIFT = 0.15


def findings_of(ranking: Ranking, chosen: Entry | None) -> list[Finding]:
    """All of the chosen trial's, the other trials' troubles, and what the sweep as a whole shows."""
    entries = ranking.entries
    if len(entries) == 1:
        return [*(entries[0].result.findings if entries[0].result else ()), *_shift(ranking, chosen)]
    by_code: dict[str, list[Finding]] = {}
    for entry in sorted(entries, key=lambda entry: entry is not chosen):
        found = entry.result.findings if entry.result else [Finding("trial-failed", cause_of(entry))]
        for finding in found:
            if entry is chosen or finding.code != "converged":
                named = replace(finding, message=f"{entry.trial.name}: {finding.message}")
                by_code.setdefault(finding.code, []).append(named)
    findings = _tie(ranking)
    for code, alike in by_code.items():
        # Each trial's verdict comes with advice of its own.
        listed = 3 if code in analysis.VERDICTS and len(entries) <= _FEW_TRIALS else 1
        if code == "trial-failed":
            # So does each cause of failure.
            causes = {one.message.partition(": ")[2]: one for one in reversed(alike)}
            alike.sort(key=lambda one: one not in causes.values())
            listed = min(len(causes), _FEW_TRIALS)
        findings += alike[:listed]
        if len(alike) > listed:
            name, _, message = findings[-1].message.partition(": ")
            more = f"{name} (and {len(alike) - listed:,} more): {message}"
            findings[-1] = replace(findings[-1], message=more)
    # The checks read a loss as a positive number.
    top = ranking.metric.bounds[1] if ranking.metric.higher_is_better else 0.0
    points = [
        analysis.SweepPoint(
            tuple(part for _, part in entry.trial.parts),
            ranking.loss(entry) + (top if math.isfinite(top) else 0.0),
            entry.result.verdict if entry.result else None,
        )
        for entry in entries
    ]
    return findings + analysis.judge_sweep(points) + _shift(ranking, chosen)


def failure_of(ranking: Ranking) -> Exception:
    """Why there is no model. If every trial refused its input, so does the flow."""
    entries = [entry for entry in ranking.entries if not entry.score]
    first = entries[0]
    refused = all(isinstance(entry.error, InputError) for entry in entries)
    if len(entries) == 1 and refused:
        return InputError(cause_of(first))
    count = f"None of the {len(entries):,} trials succeeded. " if len(entries) > 1 else ""
    return (InputError if refused else WorthitError)(
        f"{count}{first.trial.name} {first.status}: {cause_of(first)}"
    )


def cause_of(entry: Entry) -> str:
    """Why a trial has no score. A plugin's bug comes with the line at which it happened."""
    if entry.result:
        return str(entry.result.findings[0])
    assert entry.error
    return cause_of_error(entry.error)


def cause_of_error(error: Exception) -> str:
    if isinstance(error, WorthitError):
        return redact(str(error))
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return redact(f"{type(error).__name__}: {error}") + place


def _tie(ranking: Ranking) -> list[Finding]:
    if len(ranking.tied) < 2 or not (first := ranking.best):
        return []
    top, count = ranking.tied[0], len(ranking.tied)
    message = (
        f"{count:,} trials cannot be told apart by their {ranking.metric.title}, so the fastest comes first."
    )
    if 1.5 * first.seconds < top.seconds:
        message += (
            f" {first.trial.name} took {first.seconds:.2g} s, and {top.trial.name} {top.seconds:.2g} s."
        )
    evidence: dict[str, float | str] = {
        "trials": count,
        "quickest": first.trial.name,
        "seconds": first.seconds,
    }
    return [Finding("near-tie", message, evidence=evidence)]


def _shift(ranking: Ranking, chosen: Entry | None) -> list[Finding]:
    rows = ranking.held_out
    if not (chosen and chosen.score and chosen.score.value and rows and rows.ordered):
        return []
    spread = drift(chosen.score, rows) / abs(chosen.score.value)
    # On few rows a score moves by chance, about as much as the inverse root of their number.
    if spread < max(_SHIFT, 3 * math.sqrt(rows.n_folds / len(rows))):
        return []
    message = (
        f"The data shifts over time: the {ranking.metric.title} moves by about {spread:.0%} from one stretch to "
        "the next. The interval allows for that, but not for a period unlike any so far."
    )
    action = "Retrain often, and check the model on new rows with worthit evaluate."
    return [Finding("shifts-over-time", message, action, {"spread": spread})]
