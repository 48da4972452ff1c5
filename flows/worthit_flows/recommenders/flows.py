"""`recommender fit`, `compare` and `learning-curve`."""

from collections.abc import Sequence
from typing import Any

from worthit import analysis, recommending
from worthit.errors import InputError
from worthit_flows.curves import CurveResult, measure_curve, record_curve
from worthit_flows.recommenders import steps
from worthit_flows.recommenders.results import RecommenderResult
from worthit_flows.runtime import current, flow, on_executor

Column = str | int | None


@flow("recommender-fit")
def recommender_fit(
    data: Any,
    *,
    items: Any = None,
    recommender: Any = None,
    optimizer: Any = None,
    executor: Any = None,
    epochs: int | None = None,
    validation: Any = 0.1,
    split: str = "random",
    top: int = 10,
    liked: float | None = None,
    user_column: Column = None,
    item_column: Column = None,
    rating_column: Column = None,
    time_column: Column = None,
    read: Any = None,
    seed: int = 0,
    name: str | None = None,
) -> RecommenderResult:
    """Scores one recommender beside the baseline on held-out ratings, then trains it on all of them."""
    columns = recommending.Columns(user_column, item_column, rating_column, time_column)
    problem = steps.read_data(data, items, columns, validation, split, read, seed)
    trial = steps.only_trial(recommender, optimizer, epochs, problem)
    return _sweep([trial], problem, steps.settings_of(problem, None, top, liked, executor, seed), keep=trial)


@flow("recommender-compare")
def recommender_compare(
    data: Any,
    *,
    items: Any = None,
    recommender: Any = None,
    optimizer: Any = None,
    executor: Any = None,
    epochs: int | None = None,
    validation: Any = 0.1,
    split: str = "random",
    metric: str | None = None,
    top: int = 10,
    liked: float | None = None,
    user_column: Column = None,
    item_column: Column = None,
    rating_column: Column = None,
    time_column: Column = None,
    read: Any = None,
    seed: int = 0,
    name: str | None = None,
) -> RecommenderResult:
    """Ranks recommenders on the same held-out ratings. Under a name, the best then learns from all of them."""
    columns = recommending.Columns(user_column, item_column, rating_column, time_column)
    problem = steps.read_data(data, items, columns, validation, split, read, seed)
    if problem.validation is None:
        raise InputError(
            "A comparison needs held-out ratings. Give --validation a larger fraction, or a file."
        )
    usual = "joint" if optimizer else steps.usual_recommenders(problem)
    trials = recommending.plan_trials(recommender or usual, optimizer, epochs, problem.whole)
    return _sweep(trials, problem, steps.settings_of(problem, metric, top, liked, executor, seed))


@flow("recommender-learning-curve")
def recommender_learning_curve(
    data: Any,
    *,
    items: Any = None,
    recommender: Any = None,
    optimizer: Any = None,
    epochs: int | None = None,
    validation: Any = 0.2,
    split: str = "random",
    forecast: Sequence[int] = (),
    wanted_loss: float | None = None,
    cost_per_example: float | None = None,
    repeats: int = 2,
    user_column: Column = None,
    item_column: Column = None,
    rating_column: Column = None,
    time_column: Column = None,
    read: Any = None,
    seed: int = 0,
    name: str | None = None,
) -> CurveResult:
    """Says whether more ratings, by the same users of the same items, are worth collecting."""
    question = analysis.Question(forecast, wanted_loss, cost_per_example)
    columns = recommending.Columns(user_column, item_column, rating_column, time_column)
    problem = steps.read_data(data, items, columns, validation, split, read, seed)
    if problem.validation is None or not problem.whole.rated:
        raise InputError(
            "A learning curve measures the error of predicted ratings, so it needs held-out ratings."
        )
    trial = steps.only_trial(recommender, optimizer, epochs, problem)
    current().inputs(problem.fingerprints, trial.plugins)
    sizes = analysis.subset_sizes(len(problem.train))
    measurements = measure_curve(steps.train_subset, sizes, repeats, problem, trial, seed)
    guessing = float(((problem.validation.values - problem.train.values.mean()) ** 2).mean() / 2)
    title = f"Would more ratings help {trial.name} on {problem.name}?"
    loss = "mean squared error / 2"
    return record_curve(title, measurements, question, baseline_loss=guessing, unit="ratings", loss_name=loss)


def _sweep(
    trials: "list[recommending.Trial]",
    problem: "recommending.Problem",
    settings: "recommending.Settings",
    keep: "recommending.Trial | None" = None,
) -> RecommenderResult:
    baseline = recommending.plan_trials(recommending.BASELINE, None, None, problem.whole)
    trials = list(dict.fromkeys([*trials, *baseline]))
    plugins = {type(plugin): plugin for trial in trials for plugin in trial.plugins}.values()
    current().inputs(problem.fingerprints, plugins)
    with on_executor(settings.executor, plugins):
        ranking, chosen = steps.run_trials(trials, problem, settings, keep)
        if chosen and (keep or current().name):
            model = steps.learn_from_all(chosen, problem, settings)
            steps.register(model, chosen, ranking, problem, settings)
    return steps.report(ranking, chosen, problem, settings)
