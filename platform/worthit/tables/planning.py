"""From the SPECs that a user gives to the trials that are run."""

import hashlib
import importlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from worthit import registry, training
from worthit.arguments import one_or_many
from worthit.data import Dataset
from worthit.errors import InputError
from worthit.experiments import Metric, Trial, is_plugin, labels_of
from worthit.external import ExternalModel, expand_models, is_estimator
from worthit.tables.learner import TableLearner
from worthit.tables.portfolio import Portfolio


def models_of(specs: Any) -> list[Any]:
    """The models of one SPEC, plugin or estimator, or of several. None gives none."""
    models: dict[Any, None] = {}
    for one in one_or_many(specs):
        if isinstance(one, ExternalModel) or is_estimator(one):
            models[one if isinstance(one, ExternalModel) else ExternalModel.of(one)] = None
        else:
            models |= dict.fromkeys(registry.gather("model", one, expand_models))
    return list(models)


def task_of(models: list[Any]) -> str | None:
    """ "regression" or "classification", if none of the models can do the other."""
    tasks = set()
    for model in models:
        can = [model.task] if isinstance(model, ExternalModel) else model.tasks
        tasks |= {"regression" if task == "regression" else "classification" for task in can}
    return tasks.pop() if len(tasks) == 1 else None


def class_weight_of(models: list[Any], class_weight: str | None = None) -> Any:
    """The class weights that all the models have, which then hold for the whole run. `class_weight` is the default."""
    own = [getattr(model, "class_weight", None) for model in models]
    first, *others = [class_weight if one is None else one for one in own] or [class_weight]
    return first if all(other == first for other in others) else None


def estimator_code(model: ExternalModel) -> str:
    """Changes with the estimator's release and with its module's source, which may be the user's own."""
    module = importlib.import_module(model.name.rpartition(".")[0])
    source = (
        Path(file).read_bytes()
        if (file := getattr(module, "__file__", None)) and Path(file).is_file()
        else b""
    )
    return f"{model.name} {model.version} {model.digest} {hashlib.sha256(source).hexdigest()[:16]}"


def optimizers_of(specs: Any, patience: int | None = None) -> list[Any]:
    """Like `models_of`. `patience` is for those that set none of their own."""
    optimizers = registry.gather("optimizer", specs)
    if patience is None:
        return optimizers
    return registry.gather(
        "optimizer", [replace(one, patience=one.patience or patience) for one in optimizers]
    )


def transforms_of(specs: Any) -> list[Any]:
    """Like `models_of`. None stands for no transform, which "none" also names."""
    given = one_or_many(specs)
    named = [spec for spec in given if spec not in (None, "none")]
    return [None] * (len(named) < len(given) or not named) + registry.gather("transform", named)


def plan_trials(
    models: list[Any],
    optimizers: list[Any],
    dataset: Dataset,
    class_weight: str | None = None,
    *,
    metric: Metric | None = None,
    epochs: int | None = None,
    patience: int | None = None,
    transforms: Sequence[Any] = (None,),
) -> list[Trial]:
    """Every pair, each named by what sets it apart. With no models, the linear one for the task.

    A model that can learn the `metric` does so. For a learner, `epochs` and `patience` count rounds.
    """
    models = models or [registry.create("model", training.default_model(len(dataset.classes)))]
    models = [_with_rounds(model, dataset, epochs, patience) for model in models]
    if metric is not None:
        models = _learning(metric, models)
    if class_weight is not None:
        models = [_class_weighted(model, class_weight, dataset) for model in models]
    if len(models) * len(optimizers) > registry.MAX_TRIALS:
        raise InputError(
            f"{len(models):,} models and {len(optimizers):,} optimizers make {len(models) * len(optimizers):,} "
            f"trials; the limit is {registry.MAX_TRIALS:,}."
        )
    labels = labels_of(list(filter(is_plugin, models))) | labels_of(optimizers)
    trials = []
    for model in models:
        if isinstance(model, ExternalModel):
            trials.append(Trial.of(_short(model, models), model=model))
            continue
        if isinstance(model, TableLearner | Portfolio):
            trials.append(Trial.of(labels[model], model=model))
            continue
        for optimizer in optimizers:
            shown = [labels[model]] * (len(models) > 1 or len(optimizers) == 1)
            shown += [labels[optimizer]] * (len(optimizers) > 1 or len(models) == 1)
            trials.append(Trial.of(" + ".join(shown), model=model, optimizer=optimizer))
    if len(trials) * len(transforms) > registry.MAX_TRIALS:
        raise InputError(
            f"With {len(transforms):,} transforms, these are more than {registry.MAX_TRIALS:,} trials."
        )
    labels = labels_of(filter(None, transforms))
    trials = [
        Trial.of(f"{labels[transform]} + {trial.name}", **dict(trial.parts), transform=transform)
        if transform
        else trial
        for trial in trials
        for transform in transforms
    ]
    # A portfolio takes all the time that is left.
    return sorted(trials, key=lambda trial: isinstance(trial["model"], Portfolio))


def _learning(metric: Metric, models: list[Any]) -> list[Any]:
    """A model stays as it is where its version for the metric is among them too."""
    chosen: list[Any] = []
    for model in models:
        version = model.for_metric(metric) if hasattr(model, "for_metric") else model
        chosen.append(model if version in (*models, *chosen) else version)
    return chosen


def _with_rounds(model: Any, dataset: Dataset, epochs: int | None, patience: int | None) -> Any:
    if isinstance(model, ExternalModel):
        return replace(model, patience=patience)
    if not isinstance(model, TableLearner):
        return model
    if dataset.task not in model.tasks:
        raise InputError(
            f"The model {model.name} is for {' and '.join(model.tasks)} tasks, but this is {dataset.task}."
        )
    rounds = model.rounds if epochs is None else epochs
    return models_of(replace(model, rounds=rounds, patience=model.patience or patience))[0]


def _class_weighted(model: Any, class_weight: str, dataset: Dataset) -> Any:
    """The model with the run's class weights as its option. One that lacks the option takes them from the rows."""
    options = registry.options_of(model) if is_plugin(model) else model.build().get_params(deep=False)
    has_own = getattr(model, "class_weight", None) is not None
    if has_own or ("class_weight" not in options and dataset.recipe.class_weight is not None):
        return model
    if isinstance(model, ExternalModel):
        weighted = replace(model, given=tuple((dict(model.given) | {"class_weight": class_weight}).items()))
        weighted.build()
        return weighted
    name, (given,) = registry.parse_spec(registry.spec_of(model))
    return models_of(registry.format_spec(name, given | {"class_weight": class_weight}))[0]


def _short(model: ExternalModel, models: list[Any]) -> str:
    """The class's name without its module, unless another module has one of that name too."""
    module, _, name = model.name.rpartition(".")
    namesakes = {other.name for other in models if other.name.rpartition(".")[2] == name}
    short = model.spec if len(namesakes) > 1 else model.spec.removeprefix(f"{module}.")
    if steps := getattr(model.instance, "steps", None):
        short = " → ".join(type(step).__name__ for _, step in steps)
    has_twin = sum(isinstance(other, ExternalModel) and other.spec == model.spec for other in models) > 1
    return f"{short} ({model.digest})" if has_twin and model.digest else short
