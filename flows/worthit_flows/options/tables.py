"""The options of the flows on a table, and the trials that they make."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import click

from worthit import data as datasets
from worthit import experiments, registry, tables
from worthit.errors import InputError
from worthit_flows.options import shared
from worthit_flows.options.declaring import REQUIRED, FlowOptions, argument, option

_MODEL = "A plugin such as boosted or auto, or an estimator's import path. By default, linear."
_OPTIMIZER = "Such as minibatch:batch_size=10:lr=0.1."
_TRANSFORM = "Adds columns that are fitted inside each fold, such as splines."
_SAMPLE = option(None, "ROWS", "Of a larger file, read a fair sample this large.  [default: 100000]")


class TableOptions(FlowOptions):
    data: Any = argument()
    target: str | int = option(REQUIRED, "COLUMN", shared.TARGET_HELP, positional=True)
    model: Any = option(None, "SPEC", _MODEL)
    optimizer: Any = option("auto", "SPEC", _OPTIMIZER)
    transform: Any = option(None, "SPEC", _TRANSFORM)
    drop: Sequence[str] = shared.DROP
    epochs: int | None = option(
        None, None, "Passes over the data. By default the optimizer's own.", between=shared.POSITIVE
    )
    validation: float | str | os.PathLike[str] = option(
        "auto",
        "FRACTION|FILE",
        "Score on one holdout of this share, or on this file, not on folds; 0 trains on all.",
    )
    split: Any = option(
        "auto", "SPEC", "How rows are held out: random, time:column=COLUMN or group:column=COLUMN."
    )
    folds: int | None = option(None, "K", "By default 5, or 1 for a large table.", between=shared.POSITIVE)
    metric: Any = option(None, "SPEC", "What ranks the trials; see `worthit plugins list --kind metric`.")
    task: str | None = shared.TASK
    weight: str | None = option(None, "COLUMN", "A column that says how much each row counts.")
    class_weight: str | None = option(
        None, None, "Make every class count the same.", type=click.Choice(["balanced"])
    )
    patience: int | None = option(
        None,
        "EPOCHS",
        "Stop early after this many epochs without a better validation loss, and keep the best.",
        between=shared.POSITIVE,
    )
    read: Any = shared.READ
    seed: int = shared.SEED

    @cached_property
    def models(self) -> list[Any]:
        return tables.models_of(self.model)

    @cached_property
    def optimizers(self) -> list[Any]:
        return tables.optimizers_of(self.optimizer or "auto", self.patience)

    @cached_property
    def transforms(self) -> list[Any]:
        return tables.transforms_of(self.transform)

    @property
    def is_race(self) -> bool:
        """Whether every model is one such as `auto`."""
        return bool(self.models) and all(isinstance(model, tables.Portfolio) for model in self.models)

    @property
    def plugins(self) -> list[Any]:
        return [*filter(experiments.is_plugin, self.models), *self.optimizers, *filter(None, self.transforms)]

    @property
    def loading(self) -> dict[str, Any]:
        """The arguments of `load_dataset`."""
        names = ("data", "target", "drop", "validation", "split", "folds", "weight", "read", "seed")
        return {name: getattr(self, name) for name in names} | {
            "task": self.task or tables.task_of(self.models),
            "class_weight": tables.class_weight_of(self.models, self.class_weight),
        }

    def require_one_trial(self) -> None:
        flow = self.flow_name()
        if len(self.models) > 1 or len(self.optimizers) > 1:
            raise InputError(f"{flow} takes one model and one optimizer. To sweep several, use compare.")
        if len(self.transforms) > 1:
            raise InputError(f"{flow} takes one transform. To sweep several, use compare.")
        if self.is_race and flow == "learning-curve":
            raise InputError(
                f"{flow} trains many times, and {self.models[0].name} would spend a budget on each. Use boosted."
            )

    def trials(self, dataset: "datasets.Dataset") -> "list[experiments.Trial]":
        return tables.plan_trials(
            self.models,
            self.optimizers,
            dataset,
            self.class_weight,
            metric=self.metric and registry.create("metric", self.metric),
            epochs=self.epochs,
            patience=self.patience,
            transforms=self.transforms,
        )


class TrainOptions(shared.SearchOptions, TableOptions):
    """Train one model on a table, and say whether it converged.

    DATA is a file, a glob or a folder. A SPEC is name:option=value:option=value; see `worthit plugins list`.
    """

    executor: Any = shared.EXECUTOR
    refit: bool = shared.REFIT
    name: str | None = shared.NAME


class CompareOptions(TrainOptions):
    """Train with several optimizers or models, and rank them.

    DATA is a file, a glob or a folder. A SPEC is name:option=value:option=value; see `worthit plugins list`.
    """

    model: Any = option(None, "SPEC", _MODEL + shared.SWEPT, multiple=True)
    optimizer: Any = option(None, "SPEC", _OPTIMIZER + shared.SWEPT, multiple=True)
    transform: Any = option(None, "SPEC", _TRANSFORM + shared.SWEPT, multiple=True)
    seeds: int = shared.SEEDS


class LearningCurveOptions(shared.CurveOptions, TableOptions):
    """Learn whether more data is worth it.

    Trains on growing subsets of DATA, and forecasts the validation loss with more rows.
    """

    repeats: int = option(5, "N", "How often each size is trained.", between=(1, 100))
    sample: int | None = _SAMPLE
    executor: Any = shared.EXECUTOR
    refit: bool = shared.REFIT
    name: str | None = shared.NAME


class AdviseOptions(shared.AdviceOptions, TableOptions):
    """Learn what is worth doing next, ranked by what it would gain.

    Tries or forecasts a better model, tuning, longer training, more rows, fresher rows, filling a gap and fixing
    labels, all on the same folds of DATA.
    """

    target: Any = option(None, "COLUMN", f"{shared.TARGET_HELP} By default the champion's.", positional=True)
    cost_per_label: float | None = option(None, "COST", "The price of having one label checked.")
    sample: int | None = _SAMPLE
    pipeline: Any = option(None, "SPEC", "Advise on this pipeline's stages, with DATA as its examples.")
