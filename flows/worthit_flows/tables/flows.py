"""`train` and `compare`: read the data, run one task for each trial, register the best, and report."""

from dataclasses import replace

from worthit import data as datasets
from worthit import experiments, tables
from worthit_flows import path
from worthit_flows.options import CompareOptions, TrainOptions, flow_for
from worthit_flows.runtime import current, on_executor
from worthit_flows.tables.reports import report
from worthit_flows.tables.results import Comparison

# What `compare` tries when it is given nothing to compare.
USUAL_OPTIMIZERS = ("batch", "sgd", "minibatch", "adam", "lbfgs")


@flow_for(TrainOptions)
def train(options: TrainOptions) -> Comparison:
    """Trains one model on a file, glob, folder or data frame. Plugins are SPECs or instances."""
    options.require_one_trial()
    return _sweep(options)


@flow_for(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    """Trains every model with every optimizer on the same rows, and ranks them. Both take lists, and commas sweep."""
    is_searched = any(
        experiments.is_searched(experiments.Trial.of("", part=one))
        for one in (*options.models, *options.transforms)
    )
    if (
        not options.optimizer
        and len(options.models) <= 1
        and len(options.transforms) == 1
        and not is_searched
    ):
        options = replace(options, optimizer=USUAL_OPTIMIZERS)
    return _sweep(options, options.seeds)


def _sweep(options: TrainOptions, seeds: int = 1) -> Comparison:
    is_named = current().name is not None
    with on_executor(options.executor, options.plugins) as cluster:
        for model in options.models:
            if isinstance(model, tables.Portfolio):
                model.warm_up()
        # Start-up is not charged to it.
        budget = experiments.Budget.of(options.budget)

        def load() -> "tables.TableTask":
            dataset = datasets.load_dataset(**options.loading, map=cluster.map if cluster else map)
            # Training on a streamed table twice is only worth its time for a model that will be used.
            wanted = options.refit and (is_named or not dataset.streamed)
            if options.is_race and options.folds is None:
                dataset = tables.with_fewer_folds(dataset)
            learning = tables.TableTask(dataset, options.metric, options.epochs, wanted)
            # A race keeps the time for its refit in hand by itself.
            learning.refit_cost *= not options.is_race
            return learning

        learning = path.read_data(load)
        trials = options.trials(learning.dataset)
        selection = path.select(
            learning,
            trials,
            executor=options.executor,
            seed=options.seed,
            seeds=seeds,
            budget=budget,
            search=options.search,
        )
        return report(learning, selection, probe=not options.models and len(trials) == 1)
