"""Trains one classifier of a pipeline, and records it as a child run."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from worthit import analysis, registry
from worthit.errors import InputError
from worthit.ocr import OcrClassifier
from worthit.training import ArraySource, Batch, Checkpoint, History, Progress, Source, fit
from worthit_flows.runtime import current, progress

# Fine-tuning repeats a small set until about this many rows have been seen.
_TUNING_ROWS, _MOST_TUNING_EPOCHS = 5000, 12


@dataclass(frozen=True)
class Taught:
    """How one part's training went."""

    part: str
    run_id: str
    optimizer: str
    rows: int
    epochs: int
    seconds: float
    train_loss: float
    validation_loss: float | None
    verdict: str
    history: History = field(repr=False)
    parameters: np.ndarray = field(repr=False)


def tuning_epochs(rows: int) -> int:
    return min(math.ceil(_TUNING_ROWS / rows), _MOST_TUNING_EPOCHS)


def teach(
    part: str,
    classifier: OcrClassifier,
    optimizer: Any,
    source: Source,
    held_out: Batch | None,
    *,
    checkpoint: Checkpoint | None = None,
    **settings: Any,
) -> Taught:
    """`settings` go to `fit`. A run that diverges is refused, since its weights read nothing."""
    run = current().run.child(part)
    run.log(
        params={"model": classifier.name, "optimizer": registry.spec_of(optimizer), "rows": source.n_rows}
    )
    validation = None if held_out is None else ArraySource(held_out)
    with progress(f"Training the {part}", 1) as bar:

        def report(now: Progress) -> None:
            bar.update(now.fraction)
            if checkpoint:
                checkpoint.save(now)

        state = checkpoint.load() if checkpoint else None
        # Without `curves` the training loss is the running cost, which takes no extra passes.
        settings |= {"state": state, "on_progress": report, "curves": False}
        fitted = fit(classifier, optimizer, source, validation, **settings)
    history = fitted.history
    judgement = analysis.judge(history, optimizer, classifier)
    run.log_history(history)
    run.log(tags={"verdict": judgement.verdict})
    if history.stopped == "diverged" or not np.abs(fitted.parameters).max() < np.finfo(np.float16).max:
        run.end("FAILED")
        raise InputError(
            f"Training the {part} with {history.optimizer} diverged. Give the optimizer a lower lr."
        )
    run.end()
    current().note(fitted.findings)
    return Taught(
        part,
        run.id,
        history.optimizer,
        history.rows,
        history.epochs,
        history.seconds[-1],
        history.train_loss[history.kept],
        history.validation_loss[history.kept] if history.validation_loss else None,
        judgement.verdict,
        history,
        classifier.finished(fitted.parameters),
    )
