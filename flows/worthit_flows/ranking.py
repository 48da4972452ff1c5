"""Records trials in MLflow as they end, and keeps them in order of merit."""

import traceback
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from worthit import analysis, tracking
from worthit.errors import InputError, WorthitError
from worthit.findings import Finding
from worthit.reporting import COLOURS
from worthit.workspace import redact
from worthit_flows.runtime import describe

Status = Literal["completed", "diverged", "failed"]

# In a larger sweep, one trial stands for all those with its finding.
_FEW_TRIALS = 12
# Losses this close to the best are a tie.
_TIE = 0.001


@dataclass(frozen=True)
class TrialRun:
    """One trial, as MLflow has it. One that failed has an `error` and no verdict."""

    run_id: str
    name: str
    status: Status
    verdict: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    error: str | None = None


@dataclass
class Entry:
    """A trial and its result, as in `worthit.tables`; those of recommenders have the same attributes."""

    trial: Any
    run: "tracking.Run"
    result: Any = None
    error: Exception | None = None

    @property
    def loss(self) -> float:
        return self.result.loss if self.result else float("inf")

    def summary(self) -> TrialRun:
        if self.result is None:
            return TrialRun(self.run.id, self.trial.name, "failed", error=_located(self.error))
        result = self.result
        status: Status = "completed" if self.loss < float("inf") else "diverged"
        return TrialRun(self.run.id, self.trial.name, status, result.verdict, result.metrics, result.findings)


@dataclass
class Ranking:
    """`shared` are the parameters and `tags` the tags that every trial's run repeats."""

    parent: "tracking.Run"
    shared: dict[str, object]
    tags: dict[str, object]
    entries: list[Entry] = field(default_factory=list)

    @property
    def best(self) -> Entry | None:
        return self.entries[0] if self.entries and self.entries[0].loss < float("inf") else None

    def add(self, trial: Any, outcome: Any) -> Entry:
        """Records a result or an exception. Only the best keeps its model, so that a long sweep fits in memory."""
        result, error = (None, outcome) if isinstance(outcome, Exception) else (outcome, None)
        # MLflow would pick colours by chance, and often gives two of a few curves the same.
        colour = COLOURS[len(self.entries) % len(COLOURS)]
        tags = {**self.tags, **tracking.plugin_tags(trial.plugins), "mlflow.runColor": colour}
        entry = Entry(
            trial,
            self.parent.child(trial.name, tags, result.metrics["seconds"] if result else 0),
            result,
            error,
        )
        self._log(entry)
        former = self.best
        self.entries.append(entry)
        self.entries.sort(key=lambda one: (one.loss, one.result is None))
        for other in (former, entry):
            if other and other.result and other is not self.best:
                other.result = replace(other.result, predictor=None)
        return entry

    def findings(self) -> list[Finding]:
        """All of the best trial's, the other trials' troubles, and what the sweep as a whole shows."""
        if len(self.entries) == 1:
            return list(result.findings) if (result := self.entries[0].result) else []
        by_code: dict[str, list[Finding]] = {}
        for entry in self.entries:
            found = (
                entry.result.findings if entry.result else [Finding("trial-failed", _located(entry.error))]
            )
            for finding in found:
                if entry is self.best or finding.code != "converged":
                    named = replace(finding, message=f"{entry.trial.name}: {finding.message}")
                    by_code.setdefault(finding.code, []).append(named)
        findings = self._quickest_of_the_tied()
        for code, alike in by_code.items():
            # Each trial's verdict comes with advice of its own.
            listed = 3 if code in analysis.VERDICTS and len(self.entries) <= _FEW_TRIALS else 1
            findings += alike[:listed]
            if len(alike) > listed:
                name, _, message = findings[-1].message.partition(": ")
                findings[-1] = replace(
                    findings[-1], message=f"{name} (and {len(alike) - listed:,} more): {message}"
                )
        points = [
            analysis.SweepPoint(
                one.trial.plugins or (one.trial.model,), one.loss, one.result and one.result.verdict
            )
            for one in self.entries
        ]
        return findings + analysis.judge_sweep(points)

    def failure(self) -> Exception:
        """Why there is no best. If every trial refused its input, so does the flow."""
        first = self.entries[0]
        cause = str(first.result.findings[0]) if first.result else _located(first.error)
        refused = all(isinstance(entry.error, InputError) for entry in self.entries)
        if len(self.entries) == 1 and refused:
            return InputError(cause)
        count = f"None of the {len(self.entries):,} trials succeeded. " if len(self.entries) > 1 else ""
        what = "diverged" if first.result else "failed"
        return (InputError if refused else WorthitError)(f"{count}{first.trial.name} {what}: {cause}")

    def _quickest_of_the_tied(self) -> list[Finding]:
        """Optimizers that converge end at one loss, and then speed is what sets them apart."""
        best = self.best
        tied = [entry for entry in self.entries if best and entry.loss <= best.loss * (1 + _TIE)]
        if best is None or len(tied) < 2:
            return []
        quickest = min(tied, key=lambda entry: entry.result.metrics["seconds"])
        seconds, usual = (entry.result.metrics["seconds"] for entry in (quickest, best))
        message = f"{len(tied):,} trials end within {_TIE:.1%} of the best loss, so their order means little."
        action = f"{quickest.trial.name} took {seconds:.2g} s, against the best's {usual:.2g} s."
        evidence = {"trials": len(tied), "quickest": quickest.trial.name, "seconds": seconds}
        return [Finding("near-tie", message, action if 1.5 * seconds < usual else "", evidence)]

    def _log(self, entry: Entry) -> None:
        run, result = entry.run, entry.result
        params = {**self.shared, **entry.trial.parameters}
        if result is None:
            run.log(params=params, tags={"worthit.error": _located(entry.error)})
            run.log_text("traceback.txt", redact("".join(traceback.format_exception(entry.error))))
            run.end("FAILED")
            return
        history = result.history
        used = {
            "used.optimizer": history.optimizer or None,
            "used.lr": history.lr,
            "used.epochs": history.epochs,
        }
        tags = {"worthit.verdict": result.verdict, "worthit.action": result.findings[0].action or None}
        tags |= tracking.description_tag(result.findings)
        run.log(
            params=params | used, metrics=result.metrics, tags=tags | tracking.finding_tags(result.findings)
        )
        run.log_history(history)
        run.end()


def _located(error: Exception | None) -> str:
    """A plugin's bug comes with the line at which it happened."""
    assert error
    frames = [] if isinstance(error, WorthitError) else traceback.extract_tb(error.__traceback__)
    return describe(error) + (f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else "")
