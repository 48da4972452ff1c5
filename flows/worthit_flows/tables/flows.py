"""`train` and `compare`: read the data, run one task for each trial, register the best, and report."""

import os
from collections.abc import Sequence
from typing import Any

from worthit import tables
from worthit.errors import InputError
from worthit_flows.runtime import current, flow, on_executor
from worthit_flows.tables import steps
from worthit_flows.tables.results import Comparison

# What `compare` tries when it is given nothing to compare.
USUAL_OPTIMIZERS = ("batch", "sgd", "minibatch", "adam", "lbfgs")

Validation = float | str | os.PathLike[str]


@flow("train")
def train(
    data: Any,
    target: str | int,
    *,
    model: Any = None,
    optimizer: Any = "auto",
    executor: Any = None,
    drop: Sequence[str] = (),
    epochs: int | None = None,
    validation: Validation = 0.2,
    task: str | None = None,
    weight: str | None = None,
    class_weight: str | None = None,
    patience: int | None = None,
    read: Any = None,
    seed: int = 0,
    name: str | None = None,
) -> Comparison:
    """Trains one model on a file, glob, folder or data frame. Plugins are SPECs or instances."""
    models, optimizers = tables.models_of(model), tables.optimizers_of(optimizer or "auto", patience)
    if len(models) > 1 or len(optimizers) > 1:
        raise InputError("train takes one model and one optimizer. To sweep several, use compare.")
    table = steps.TableOptions(
        data,
        target,
        drop,
        validation,
        task or tables.task_of(models),
        weight,
        read,
        seed,
        tables.class_weight_of(models, class_weight),
    )
    return _sweep(table, models, optimizers, tables.Settings(executor, epochs, seed), class_weight)


@flow("compare")
def compare(
    data: Any,
    target: str | int,
    *,
    model: Any = None,
    optimizer: Any = None,
    executor: Any = None,
    drop: Sequence[str] = (),
    epochs: int | None = None,
    validation: Validation = 0.2,
    task: str | None = None,
    weight: str | None = None,
    class_weight: str | None = None,
    patience: int | None = None,
    read: Any = None,
    seed: int = 0,
    name: str | None = None,
) -> Comparison:
    """Trains every model with every optimizer on the same rows, and ranks them. Both take lists, and commas sweep."""
    models = tables.models_of(model)
    optimizers = tables.optimizers_of(
        optimizer or ("auto" if len(models) > 1 else USUAL_OPTIMIZERS), patience
    )
    table = steps.TableOptions(
        data,
        target,
        drop,
        validation,
        task or tables.task_of(models),
        weight,
        read,
        seed,
        tables.class_weight_of(models, class_weight),
    )
    return _sweep(table, models, optimizers, tables.Settings(executor, epochs, seed), class_weight)


def _sweep(
    table: steps.TableOptions,
    models: list[Any],
    optimizers: list[Any],
    settings: tables.Settings,
    class_weight: str | None,
) -> Comparison:
    session = current()
    with on_executor(settings.executor, [*filter(tables.is_plugin, models), *optimizers]) as cluster:
        dataset = steps.read_data(table, cluster)
        trials = tables.plan_trials(models, optimizers, dataset, class_weight)
        key = steps.record_inputs(dataset, trials, settings)
        with tables.SweepFolder.claimed(session.workspace, key) as folder:
            ranking = steps.run_trials(trials, dataset, settings, folder)
            best = steps.register_best(ranking, dataset)
            return steps.report(ranking, dataset, best)
