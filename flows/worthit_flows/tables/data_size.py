"""`learning-curve`: train on growing subsets of a table, and say whether more data is worth it."""

from collections.abc import Sequence
from typing import Any

from worthit import analysis, data, tables
from worthit.errors import InputError
from worthit_flows import curves
from worthit_flows.runtime import current, flow, on_executor, progress, task
from worthit_flows.tables import steps
from worthit_flows.tables.flows import Validation


@flow("learning-curve")
def learning_curve(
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
    forecast: Sequence[int] | int = (),
    wanted_loss: float | None = None,
    cost_per_example: float | None = None,
    repeats: int = 5,
    sample: int | None = None,
    name: str | None = None,
) -> curves.CurveResult:
    """Forecasts the validation loss with more rows. Of a table past `sample` rows, it reads a fair sample."""
    question = analysis.Question(
        [forecast] if isinstance(forecast, int | float) else forecast, wanted_loss, cost_per_example
    )
    models, optimizers = tables.models_of(model), tables.optimizers_of(optimizer or "auto", patience)
    if len(models) > 1 or len(optimizers) > 1:
        raise InputError(
            "learning-curve takes one model and one optimizer. To choose between several, use compare."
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
    settings = tables.Settings(executor, epochs, seed)

    dataset, pool = read_sample(table, sample)
    sizes = analysis.subset_sizes(pool.size)
    question.require_within(sizes[0])
    [trial] = tables.plan_trials(models, optimizers, dataset, class_weight)
    steps.record_inputs(dataset, [trial], settings)
    _train_on_all(trial, dataset, tables.Settings(None, epochs, seed))
    with on_executor(executor, trial.plugins):
        measurements = curves.measure_curve(train_subset, sizes, repeats, trial, pool, settings)
    return curves.record_curve(
        f"Learning curve of {dataset.target.name}: {trial.name}",
        measurements,
        question,
        rows=pool.total,
        baseline_loss=tables.pool_baseline(pool, repeats),
        loss_name="log-loss" if dataset.classes else "half the mean squared error",
    )


@task
def read_sample(table: steps.TableOptions, sample: int | None) -> tuple[data.Dataset, data.Pool]:
    """Reads the table, or a fair sample of a large one."""
    with progress("Reading the data"):
        dataset, pool = data.load_pool(**vars(table), sample=data.SAMPLE_ROWS if sample is None else sample)
    current().note(dataset.findings)
    return dataset, pool


@task
def train_subset(
    subset: curves.Subset, trial: tables.Trial, pool: data.Pool, settings: tables.Settings
) -> tuple[float, float]:
    """Fits the features and the model on one subset."""
    return tables.subset_losses(trial, pool, settings, subset.rows, subset.repeat)


def _train_on_all(trial: tables.Trial, dataset: data.Dataset, settings: tables.Settings) -> None:
    """The run that `train` would make. If it does not converge, the curve is the optimizer's and not the data's."""
    ranking = steps.run_trials([trial], dataset, settings, tables.SweepFolder())
    if ranking.best is None:
        raise ranking.failure()
    session = current()
    session.findings = [
        finding for finding in session.findings if finding.code not in ("converged", "overfitting")
    ]
    if session.name is not None:
        steps.register_best(ranking, dataset)
