"""Trains one network of an OCR pipeline, within a trial."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from worthit import analysis
from worthit.experiments import TrialContext, TrialResult
from worthit.findings import Finding
from worthit.ocr import OcrClassifier
from worthit.training import ArraySource, Batch, Progress, Source, fit

# Fine-tuning repeats a small set until about this many rows have been seen.
_TUNING_ROWS, _MOST_TUNING_EPOCHS = 5000, 12


def tuning_epochs(rows: int) -> int:
    return min(math.ceil(_TUNING_ROWS / rows), _MOST_TUNING_EPOCHS)


def fit_network(
    classifier: OcrClassifier,
    optimizer: Any,
    source: Source,
    held_out: Batch | None,
    context: TrialContext,
    *,
    epochs: int,
    initial: np.ndarray | None,
) -> TrialResult:
    """Goes on from the trial's checkpoint, if it has one. The result's model is the parameters."""
    checkpoint = context.checkpoint(classifier.name)

    def on_progress(now: Progress) -> None:
        context.on_progress(now.fraction, None)
        if checkpoint:
            checkpoint.save(now)

    fitted = fit(
        classifier,
        optimizer,
        source,
        None if held_out is None else ArraySource(held_out),
        epochs=epochs,
        initial=initial,
        seed=context.seed,
        executor=context.executor,
        state=checkpoint.load() if checkpoint else None,
        on_progress=on_progress,
        # The training loss is then the running cost, which takes no extra passes.
        curves=False,
    )
    judgement = analysis.judge(fitted.history, optimizer, classifier)
    # Weights are stored as 16-bit floats.
    if judgement.verdict != "diverged" and not np.abs(fitted.parameters).max() < np.finfo(np.float16).max:
        finding = Finding(
            "diverged", "Diverged: the weights grew too large.", "Give the optimizer a lower lr."
        )
        judgement = analysis.Judgement("diverged", (finding,))
    findings = (*judgement.findings, *fitted.findings)
    if initial is not None and judgement.verdict == "stalled":
        # Fine-tuning is meant to move little, and the larger lr that a stall calls for would undo the weights.
        findings = (replace(findings[0], action="Try more --epochs, or more labelled images."), *findings[1:])
    history = fitted.history
    metrics = {"train_loss": history.train_loss[history.kept], "seconds": history.seconds[-1]}
    return TrialResult(
        history, judgement.verdict, findings, metrics, model=classifier.finished(fitted.parameters)
    )
