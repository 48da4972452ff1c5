"""`learning-curve`: train on growing subsets of a table, and say whether more data is worth it."""

from functools import partial

from worthit import analysis, experiments, tables
from worthit import data as datasets
from worthit_flows import path
from worthit_flows.options import LearningCurveOptions, flow_for
from worthit_flows.runtime import current, on_executor, progress, task


@flow_for(LearningCurveOptions)
def learning_curve(options: LearningCurveOptions) -> path.CurveResult:
    """Forecasts the validation loss with more rows. Of a table past `sample` rows, it reads a fair sample."""
    options.require_one_trial()
    question = options.question()
    learning, pool = read_data(options)
    [trial], sizes = options.trials(learning.dataset), analysis.subset_sizes(pool.size)
    question.require_within(sizes[0])
    selection = path.train_on_all(learning, trial, options.seed, keep_model=current().name is not None)
    with on_executor(options.executor, trial.plugins):
        losses = partial(tables.subset_losses, trial, pool, options.epochs)
        measurements = path.measure_curve(losses, sizes, options.repeats, selection.key)
    chances = learning.chances(selection.chosen_result)
    return path.record_curve(
        f"Learning curve of {pool.dataset.target.name}: {trial.name}",
        "log-loss" if pool.dataset.classes else "half the mean squared error",
        measurements,
        question,
        selection,
        rows=pool.total,
        sampled=pool.sampled,
        level=experiments.level_of(experiments.UsualLoss(), learning.weighted, chances),
        baseline_loss=learning.baseline_loss,
    )


@task
def read_data(options: LearningCurveOptions) -> "tuple[tables.TableTask, datasets.Pool]":
    """Reads the data, and the rows from which subsets are drawn."""
    most = datasets.SAMPLE_ROWS if options.sample is None else options.sample
    with progress("Reading the data"):
        dataset, pool = datasets.load_pool(**options.loading, sample=most, refit=options.refit)
        learning = tables.TableTask(dataset, options.metric, options.epochs, options.refit)
    path.note_sources(learning)
    return learning, pool
