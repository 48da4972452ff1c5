"""The verdict on a training run, its evidence, and what to try next."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from worthit import Finding, analysis, experiments, external, tables
from worthit.reporting import rounded
from worthit_plugins.checks.next_try import next_try
from worthit_plugins.checks.wording import percent

if TYPE_CHECKING:
    from worthit_plugins.checks.descent_reading import Reading


@dataclass(frozen=True)
class Convergence:
    """Says converged, improving, noisy, stalled or diverged, and which step size or epochs to try."""

    name: ClassVar[str] = "convergence"
    reads: ClassVar[str] = "trial"

    def check(self, trial: analysis.TrialEvidence) -> Iterator[Finding]:
        from worthit_plugins.checks.descent_reading import read

        if (
            isinstance(trial.model, external.ExternalModel | tables.TableLearner | experiments.Experiment)
            or not trial.history.train_loss
        ):
            return
        reading = read(trial)
        evidence: dict[str, float | str] = {"start": reading.start, "end": reading.end}
        if reading.possible > 0:
            evidence |= {
                "share_left": reading.left / reading.possible,
                "from": "optimum" if reading.is_exact else "curve",
            }
        if trial.history.lr is not None:
            evidence["lr"] = trial.history.lr
        if reading.verdict == "converged":
            yield Finding("converged", _message(trial, reading), "", evidence)
            return
        advice = next_try(trial, reading.verdict)
        yield Finding(reading.verdict, _message(trial, reading), advice.sentence, evidence | advice.evidence)


def _message(trial: analysis.TrialEvidence, reading: Reading) -> str:
    history = trial.history
    start, end = rounded(reading.start), rounded(reading.end)
    at = "" if history.lr is None else f" at lr={history.lr:.3g}"
    if reading.verdict == "diverged":
        fate = (
            f"rose from {start} to {end}" if math.isfinite(reading.end) else f"went from {start} to overflow"
        )
        stop = f", so the run was stopped after {history.examples[-1]:,} examples" * (
            history.stopped == "diverged"
        )
        return f"Diverged{at}: the objective {fate}{stop}."
    if reading.verdict == "converged" and history.stopped == "early":
        return f"Converged: the validation loss stopped improving; the best of {history.epochs:,} epochs was kept."
    if reading.end > reading.start:
        return f"Noisy{at}: the objective ended at {end}, a little above the {start} at which it began."

    course = f"the objective went from {start} to {end}"
    if reading.is_exact:
        share = reading.left / reading.possible if reading.possible > 0 else 0.0
        optimum = rounded(reading.end - reading.left)
        course += (
            ", the optimum"
            if share < 1e-4
            else f", with {percent(share)} of the possible fall left to the optimum, {optimum}"
        )
    if reading.verdict == "converged":
        return f"Converged: {course}{'' if reading.is_exact else ' and has levelled off'}."
    if reading.verdict == "noisy":
        return f"Noisy{at}: {course}. The steps are too large to settle."
    recent = max(reading.recent, 0.0)
    fall = percent(recent / (abs(reading.end) + recent or 1.0))
    if reading.verdict == "improving":
        return f"Still improving{at}: {course}. It fell by {fall} over the second half of the run."
    return f"Stalled{at}: {course}. It fell by {fall} over the second half of the run, too slowly to arrive."
