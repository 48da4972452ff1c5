"""`train` and `compare`: read the data, run one task for each trial, register the best, and report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from worthit import data as datasets
from worthit import experiments, tables
from worthit_flows import path
from worthit_flows.runtime import current, flow, on_executor
from worthit_flows.tables.options import TableOptions, Validation
from worthit_flows.tables.reports import report
from worthit_flows.tables.results import Comparison

# What `compare` tries when it is given nothing to compare.
USUAL_OPTIMIZERS = ("batch", "sgd", "minibatch", "adam", "lbfgs")


@flow("train")
def train(
    data: Any,
    target: str | int,
    *,
    model: Any = None,
    optimizer: Any = "auto",
    transform: Any = None,
    executor: Any = None,
    drop: Sequence[str] = (),
    epochs: int | None = None,
    validation: Validation = "auto",
    split: Any = "auto",
    folds: int | None = None,
    metric: Any = None,
    refit: bool = True,
    task: str | None = None,
    weight: str | None = None,
    class_weight: str | None = None,
    patience: int | None = None,
    read: Any = None,
    seed: int = 0,
    budget: Any = None,
    search: Any = None,
    name: str | None = None,
) -> Comparison:
    """Trains one model on a file, glob, folder or data frame. Plugins are SPECs or instances."""
    options = TableOptions.of(locals())
    options.require_one_trial("train")
    return _sweep(options, executor, 1, refit, budget, search)


@flow("compare")
def compare(
    data: Any,
    target: str | int,
    *,
    model: Any = None,
    optimizer: Any = None,
    transform: Any = None,
    executor: Any = None,
    drop: Sequence[str] = (),
    epochs: int | None = None,
    validation: Validation = "auto",
    split: Any = "auto",
    folds: int | None = None,
    metric: Any = None,
    refit: bool = True,
    task: str | None = None,
    weight: str | None = None,
    class_weight: str | None = None,
    patience: int | None = None,
    read: Any = None,
    seed: int = 0,
    seeds: int = 1,
    budget: Any = None,
    search: Any = None,
    name: str | None = None,
) -> Comparison:
    """Trains every model with every optimizer on the same rows, and ranks them. Both take lists, and commas sweep."""
    options = TableOptions.of(locals())
    is_searched = any(
        experiments.is_searched(experiments.Trial.of("", part=one))
        for one in (*options.models, *options.transforms)
    )
    if not optimizer and len(options.models) <= 1 and len(options.transforms) == 1 and not is_searched:
        options = replace(options, optimizer=USUAL_OPTIMIZERS)
    return _sweep(options, executor, seeds, refit, budget, search)


def _sweep(
    options: TableOptions, executor: Any, seeds: int, refit: bool, time: Any, search: Any
) -> Comparison:
    is_named = current().name is not None
    with on_executor(executor, options.plugins) as cluster:
        for model in options.models:
            if isinstance(model, tables.Portfolio):
                model.warm_up()
        # Start-up is not charged to it.
        budget = experiments.Budget.of(time)

        def load() -> "tables.TableTask":
            dataset = datasets.load_dataset(**options.loading, map=cluster.map if cluster else map)
            # Training on a streamed table twice is only worth its time for a model that will be used.
            wanted = refit and (is_named or not dataset.streamed)
            if options.is_race and options.folds is None:
                dataset = tables.with_fewer_folds(dataset)
            learning = tables.TableTask(dataset, options.metric, options.epochs, wanted)
            # A race keeps the time for its refit in hand by itself.
            learning.refit_cost *= not options.is_race
            return learning

        learning = path.read_data(load)
        trials = options.trials(learning.dataset)
        return report(
            learning,
            path.select(
                learning,
                trials,
                executor=executor,
                seed=options.seed,
                seeds=seeds,
                budget=budget,
                search=search,
            ),
            probe=not options.models and len(trials) == 1,
        )
