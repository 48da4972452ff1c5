"""One model, trained by one optimizer on one dataset, scored and judged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from worthit import analysis, registry, training
from worthit.data import Dataset
from worthit.findings import Finding
from worthit.tables.metrics import quality
from worthit.tables.model import Predictor, Weights
from worthit.training import Checkpoint, History, Progress


@dataclass(frozen=True)
class Trial:
    """Plugin instances. An estimator named by import path brings its own optimizer, and has None."""

    name: str
    model: Any
    optimizer: Any

    @property
    def plugins(self) -> tuple[Any, ...]:
        return () if self.optimizer is None else (self.model, self.optimizer)

    @property
    def parameters(self) -> dict[str, Any]:
        """Every option, defaults included."""
        if self.optimizer is None:
            options = {f"model.{key}": value for key, value in self.model.options.items()}
            return {"model": self.model.name, "model.version": self.model.version, **options}
        return registry.parameters_of("model", self.model) | registry.parameters_of(
            "optimizer", self.optimizer
        )


@dataclass(frozen=True)
class Settings:
    """What all the trials of a comparison share."""

    executor: Any = None
    epochs: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class TrialResult:
    """`findings[0]` explains the verdict. `predictor` is dropped once a better trial is known."""

    history: History
    verdict: analysis.Verdict
    findings: tuple[Finding, ...]
    metrics: dict[str, float]
    predictor: Predictor | None

    @property
    def loss(self) -> float:
        """What trials are ranked by: validation loss, or training loss where there is none."""
        loss = self.metrics.get("validation_loss", self.metrics["train_loss"])
        return loss if self.verdict != "diverged" and loss < float("inf") else float("inf")


def run_trial(
    trial: Trial,
    dataset: Dataset,
    settings: Settings,
    checkpoint: Checkpoint | None = None,
    on_progress: Callable[[float], None] | None = None,
) -> TrialResult:
    """Trains, scores and judges. A run that diverges is a result, not an error. Progress goes from 0 to 1."""
    predictor: Predictor
    if trial.optimizer is None:
        predictor = external = trial.model.fit(
            dataset.train, dataset.validation, seed=settings.seed, labels=dataset.classes
        )
        history, findings = external.history, external.findings
        judgement = analysis.judge(history, None, trial.model)
    else:

        def report(progress: Progress) -> None:
            if checkpoint:
                checkpoint.save(progress)
            if on_progress:
                on_progress(progress.fraction)

        state = checkpoint.load() if checkpoint else None
        fitted = training.fit(
            trial.model,
            trial.optimizer,
            dataset.train,
            validation=dataset.validation,
            executor=settings.executor,
            epochs=settings.epochs,
            seed=settings.seed,
            state=state,
            on_progress=report,
        )
        predictor, history, findings = (
            Weights.of(trial.model, fitted.parameters, dataset.train),
            fitted.history,
            fitted.findings,
        )
        if state:
            findings += (Finding("resumed", "Training went on from the checkpoint of an interrupted run."),)
        judgement = analysis.judge(
            history, trial.optimizer, trial.model, train=dataset.train, parameters=fitted.parameters
        )
    metrics = {"train_loss": history.train_loss[history.kept]}
    if history.validation_loss:
        metrics["validation_loss"] = history.validation_loss[history.kept]
    if judgement.verdict != "diverged":
        metrics |= quality(predictor, dataset.validation or dataset.train)
    metrics |= {"seconds": history.seconds[-1], "examples": history.examples[-1]}
    return TrialResult(history, judgement.verdict, (*judgement.findings, *findings), metrics, predictor)
