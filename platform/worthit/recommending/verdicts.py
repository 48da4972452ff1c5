"""Whether a recommender's training converged. The checks read a descent, and some recommenders solve or sample."""

from typing import cast

from worthit import analysis
from worthit.findings import Finding
from worthit.recommending.training import Training
from worthit.training import History

# A sampler has settled when its second half adds this share of the whole gain.
_SETTLED = 0.03
_FEWEST_SWEEPS = 10


def judged(training: Training) -> analysis.Judgement:
    """A recommender that solves or samples keeps only those findings of the checks that are no verdict."""
    history = training.history
    judgement = analysis.judge(history, training.optimizer) if history.train_loss else None
    is_solved = history.stopped == "converged" and training.optimizer is None
    if judgement and (history.stopped == "diverged" or not (is_solved or training.is_sampling)):
        return judgement
    if is_solved:
        verdict = Finding("converged", "Converged: it is solved in one pass.")
    elif history.stopped == "diverged":
        verdict = Finding("diverged", "Diverged: its scores are not finite.")
    else:
        verdict = _sampling_verdict(history)
    unfitting = {*analysis.VERDICTS, "overfitting"} if training.is_sampling else set(analysis.VERDICTS)
    others = [finding for finding in judgement.findings if finding.code not in unfitting] if judgement else []
    return analysis.Judgement(cast(analysis.Verdict, verdict.code), (verdict, *others))


def _sampling_verdict(history: History) -> Finding:
    # On few held-out ratings their curve wanders by chance, and the training curve is the steadier witness.
    for side, curve in {"validation": history.validation_loss, "training": history.train_loss}.items():
        if len(curve) > _FEWEST_SWEEPS and _has_settled(curve):
            change = f"from {curve[len(curve) // 2]:.4g} to {curve[-1]:.4g}"
            return Finding(
                "converged", f"Converged: the second half of the draws moved the {side} loss only {change}."
            )
    epochs = 4 * history.epochs
    message = f"After {history.epochs:,} passes, the loss is not known to have settled."
    return Finding("improving", message, f"Try --epochs {epochs}", {"try_epochs": epochs})


def _has_settled(curve: list[float]) -> bool:
    """The error of an average halves as the draws double, so what is left equals the second half's gain."""
    start, half, end = curve[0], curve[len(curve) // 2], curve[-1]
    return abs(half - end) <= max(_SETTLED * (start - end), 0.002 * end)
