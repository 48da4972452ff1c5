"""`learning-curve`: train on growing subsets of a table, and say whether more data is worth it."""

from collections.abc import Sequence
from typing import Any

from worthit import analysis, experiments, tables
from worthit import data as datasets
from worthit_flows import curves, path
from worthit_flows.runtime import current, flow, on_executor, task
from worthit_flows.tables.options import TableOptions, Validation


@flow("learning-curve")
def learning_curve(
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
    forecast: Sequence[int] | int = (),
    wanted_loss: float | None = None,
    cost_per_example: float | None = None,
    repeats: int = 5,
    sample: int | None = None,
    name: str | None = None,
) -> curves.CurveResult:
    """Forecasts the validation loss with more rows. Of a table past `sample` rows, it reads a fair sample."""
    options = TableOptions.of(locals())
    options.require_one_trial("learning-curve")
    question = analysis.Question(
        [forecast] if isinstance(forecast, int | float) else forecast, wanted_loss, cost_per_example
    )
    pools: list[datasets.Pool] = []

    def load() -> "tables.TableTask":
        dataset, pool = datasets.load_pool(
            **options.loading, sample=datasets.SAMPLE_ROWS if sample is None else sample, refit=refit
        )
        pools.append(pool)
        return tables.TableTask(dataset, metric, epochs, refit)

    learning = path.read_data(load)
    [pool], [trial] = pools, options.trials(learning.dataset)
    sizes = analysis.subset_sizes(pool.size)
    question.require_within(sizes[0])
    estimate, trained = curves.train_on_all(learning, trial, seed, keep_model=current().name is not None)
    with on_executor(executor, trial.plugins):
        measurements = curves.measure_curve(train_subset, sizes, repeats, trial, pool, epochs)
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
