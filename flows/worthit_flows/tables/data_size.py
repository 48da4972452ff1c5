"""`learning-curve`: train on growing subsets of a table, and say whether more data is worth it."""

from worthit import analysis, experiments, tables
from worthit import data as datasets
from worthit_flows import curves, path
from worthit_flows.options import LearningCurveOptions, flow_for
from worthit_flows.runtime import current, on_executor, task


@flow_for(LearningCurveOptions)
def learning_curve(options: LearningCurveOptions) -> curves.CurveResult:
    """Forecasts the validation loss with more rows. Of a table past `sample` rows, it reads a fair sample."""
    options.require_one_trial()
    question = options.question()
    pools: list[datasets.Pool] = []

    def load() -> "tables.TableTask":
        most = datasets.SAMPLE_ROWS if options.sample is None else options.sample
        dataset, pool = datasets.load_pool(**options.loading, sample=most, refit=options.refit)
        pools.append(pool)
        return tables.TableTask(dataset, options.metric, options.epochs, options.refit)

    learning = path.read_data(load)
    [pool], [trial] = pools, options.trials(learning.dataset)
    sizes = analysis.subset_sizes(pool.size)
    question.require_within(sizes[0])
    estimate, trained = curves.train_on_all(
        learning, trial, options.seed, keep_model=current().name is not None
    )
    with on_executor(options.executor, trial.plugins):
        measurements = curves.measure_curve(train_subset, sizes, options.repeats, trial, pool, options.epochs)
    result = curves.record_curve(
        f"Learning curve of {pool.dataset.target.name}: {trial.name}",
        measurements,
        question,
        rows=pool.total,
        sampled=pool.sampled,
        level=experiments.level_of(experiments.UsualLoss(), learning.weighted, learning.chances(trained)),
        baseline_loss=learning.baseline_loss,
        loss_name="log-loss" if pool.dataset.classes else "half the mean squared error",
    )
    result.split, result.estimate = pool.dataset.split.to_json(), estimate
    return result


@task
def train_subset(
    subset: curves.Subset, trial: "experiments.Trial", pool: "datasets.Pool", epochs: int | None
) -> tuple[float, float]:
    """Fits the features and the model on one subset."""
    return tables.subset_losses(trial, pool, epochs, subset.rows, subset.repeat)
