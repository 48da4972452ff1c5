"""The options that every flow on a table shares, and the task and trials that they make."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self, TypeAlias

from worthit import data as datasets
from worthit import experiments, registry, tables
from worthit.errors import InputError

Validation: TypeAlias = float | str | os.PathLike[str]


@dataclass(frozen=True)
class TableOptions:
    data: Any
    target: str | int
    model: Any
    optimizer: Any
    transform: Any
    drop: Sequence[str]
    epochs: int | None
    validation: Any
    split: Any
    folds: int | None
    metric: Any
    task: str | None
    weight: str | None
    class_weight: str | None
    patience: int | None
    read: Any
    seed: int

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> Self:
        """From a flow's own arguments."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})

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

    def require_one_trial(self, flow: str) -> None:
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
