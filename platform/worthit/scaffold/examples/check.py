"""A check for worthit. It reads each trial's evidence, and its findings reach the terminal, report and MLflow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from worthit import Finding, hookimpl
from worthit.analysis import TrialEvidence

WORTHIT_API = 1


@dataclass(frozen=True)
class MyPlugin:
    """Notices a run that had made nearly all of its progress within the first half."""

    name: ClassVar[str] = "my-plugin"
    reads: ClassVar[str] = "trial"

    def check(self, trial: TrialEvidence) -> Iterator[Finding]:
        history = trial.history
        losses = history.validation_loss or history.train_loss
        # The losses of a run that diverged may be NaN, which fails this test too.
        if not losses[-1] < losses[0] or not history.rows:
            return
        enough = losses[-1] + 0.001 * (losses[0] - losses[-1])
        examples = next(seen for seen, loss in zip(history.examples, losses, strict=True) if loss <= enough)
        epochs = -(-examples // history.rows)
        if 2 * epochs <= history.epochs:
            yield Finding(
                "epochs-to-spare",
                f"The run had made 99.9% of its progress after {epochs} of {history.epochs} epochs.",
                f"Try --epochs {epochs}",
                {"epochs": epochs},
            )


@hookimpl
def register_checks() -> list[type]:
    return [MyPlugin]
