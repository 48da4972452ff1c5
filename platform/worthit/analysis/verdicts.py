"""The evidence of a trial and of a sweep, and the calls that turn it into a verdict and findings."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

from worthit.analysis.checking import run_checks
from worthit.findings import Finding

if TYPE_CHECKING:
    from worthit.training import History

Verdict = Literal["converged", "improving", "noisy", "stalled", "diverged"]
# From best to worst.
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


@dataclass(frozen=True)
class TrialEvidence:
    """One training run. `optimizer` and `model` are the plugin instances, so that advice can name their options.

    Where they are known, `baseline` is the objective of the model that ignores the features, and `reachable` one
    that other weights reach on the same rows: the optimum, unless it `is_approximate`, as on streamed data.
    """

    history: "History"
    optimizer: Any = None
    model: Any = None
    baseline: float | None = None
    reachable: float | None = None
    n_features: int | None = None
    is_approximate: bool = False
    # Whether the validation rows come after the training rows, so that drift parts the two losses too.
    validates_later: bool = False


@dataclass(frozen=True)
class SweepPoint:
    """One trial of a sweep: the plugin instances that made it, and the loss by which it is ranked."""

    plugins: tuple[Any, ...]
    loss: float
    verdict: Verdict | None = None


@dataclass(frozen=True)
class SweepEvidence:
    """Every trial of a comparison. One that failed has an infinite loss."""

    points: Sequence[SweepPoint]


@dataclass(frozen=True)
class Judgement:
    """A verdict, and the findings behind it. The first finding has the verdict as its code."""

    verdict: Verdict
    findings: tuple[Finding, ...]


def judge(
    history: "History",
    optimizer: Any = None,
    model: Any = None,
    *,
    train: Any = None,
    parameters: Any = None,
    validates_later: bool = False,
) -> Judgement:
    """Runs the trial checks. When several give a verdict, the worst one stands.

    Given the training source and the trained parameters, a linear model is judged against its optimum.
    """
    n_features = None if train is None else train.n_features
    evidence = TrialEvidence(
        history, optimizer, model, n_features=n_features, validates_later=validates_later
    )
    if train is not None and parameters is not None:
        from worthit.analysis.probe import landmarks

        # The history alone still gives a verdict, so nothing that goes wrong here may cost the run.
        with contextlib.suppress(Exception):
            evidence = replace(evidence, **vars(landmarks(history, optimizer, model, train, parameters)))
    findings = run_checks("trial", evidence)
    if not any(finding.code in VERDICTS for finding in findings):
        findings.append(_unjudged(history))
    findings.sort(key=lambda finding: -VERDICTS.index(finding.code) if finding.code in VERDICTS else 1)
    return Judgement(next(verdict for verdict in VERDICTS if verdict == findings[0].code), tuple(findings))


def judge_sweep(points: Sequence[SweepPoint]) -> list[Finding]:
    """Runs the sweep checks."""
    return run_checks("sweep", SweepEvidence(points))


def _unjudged(history: "History") -> Finding:
    """With the convergence check switched off, a run that blew up must still never be ranked as sound."""
    losses = history.train_loss
    if len(losses) and not (math.isfinite(losses[-1]) and losses[-1] <= losses[0]):
        return Finding("diverged", "The run ended worse than it began.")
    return Finding("improving", "No check gave a verdict, so the run is not known to have converged.")
