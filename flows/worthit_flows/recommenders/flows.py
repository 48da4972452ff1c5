"""`recommender fit`, `compare` and `learning-curve`."""

from collections.abc import Sequence
from typing import Any

from worthit import analysis, experiments, recommending
from worthit.errors import InputError
from worthit_flows import curves, path
from worthit_flows.recommenders.options import ColumnName, RatingsOptions
from worthit_flows.recommenders.results import RecommenderResult, report
from worthit_flows.runtime import current, flow, on_executor, task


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
    split: Any = "auto",
    metric: Any = None,
    top: int = 10,
    liked: float | None = None,
    refit: bool = True,
    budget: Any = None,
    search: Any = None,
    user_column: ColumnName = None,
    item_column: ColumnName = None,
    rating_column: ColumnName = None,
    time_column: ColumnName = None,
    read: Any = None,
    seed: int = 0,
    name: str | None = None,
) -> RecommenderResult:
    """Scores one recommender beside the baselines on held-out ratings, then trains it on all of them."""
    return _select(RatingsOptions.of(locals()), executor, experiments.Budget.of(budget), search, sweep=False)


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
    split: Any = "auto",
    metric: Any = None,
    top: int = 10,
    liked: float | None = None,
    refit: bool = True,
    budget: Any = None,
    search: Any = None,
    user_column: ColumnName = None,
    item_column: ColumnName = None,
    rating_column: ColumnName = None,
    time_column: ColumnName = None,
    read: Any = None,
    seed: int = 0,
    name: str | None = None,
) -> RecommenderResult:
    """Ranks recommenders on the same held-out ratings. Under a name, the best then learns from all of them."""
    return _select(RatingsOptions.of(locals()), executor, experiments.Budget.of(budget), search, sweep=True)


@flow("recommender-learning-curve")
def recommender_learning_curve(
    data: Any,
    *,
    items: Any = None,
    recommender: Any = None,
    optimizer: Any = None,
    epochs: int | None = None,
    validation: Any = 0.2,
    split: Any = "auto",
    forecast: Sequence[int] = (),
    wanted_loss: float | None = None,
    cost_per_example: float | None = None,
    repeats: int = 2,
    user_column: ColumnName = None,
    item_column: ColumnName = None,
    rating_column: ColumnName = None,
    time_column: ColumnName = None,
    read: Any = None,
    seed: int = 0,
    name: str | None = None,
) -> curves.CurveResult:
    """Says whether more ratings, by the same users of the same items, are worth collecting."""
    options = RatingsOptions.of(locals())
    question = analysis.Question(forecast, wanted_loss, cost_per_example)
    learning = path.read_data(lambda: options.load(lists=False))
    problem = learning.problem
    [trial] = options.trials(problem)
    sizes = analysis.subset_sizes(len(problem.train))
    question.require_within(sizes[0])
    estimate, _ = curves.train_on_all(learning, trial, seed, keep_model=False)
    result = curves.record_curve(
        f"Would more ratings help {trial.name} on {problem.name}?",
        curves.measure_curve(train_subset, sizes, repeats, learning, trial, seed),
        question,
        baseline_loss=float(((learning.held_out.truth - learning.held_out.baseline) ** 2).mean() / 2),
        rows=len(problem.whole),
        sampled=False,
        unit="ratings",
        loss_name="mean squared error / 2",
    )
    result.split, result.estimate = problem.split.to_json(), estimate
    return result


@task
def train_subset(
    subset: curves.Subset, learning: "recommending.RatingsTask", trial: "experiments.Trial", seed: int
) -> tuple[float, float]:
    """One point of a learning curve."""
    return learning.subset_losses(trial, subset.rows, seed + subset.repeat)


def _select(
    options: RatingsOptions, executor: Any, budget: "experiments.Budget", search: Any, sweep: bool
) -> RecommenderResult:
    learning = path.read_data(options.load)
    if sweep and learning.problem.validation is None:
        raise InputError(
            "A comparison needs held-out ratings. Give --validation a larger fraction, or a file."
        )
    trials = options.trials(learning.problem, sweep)
    learning.baselines = [trial for trial in learning.baselines if trial not in trials]
    learning.baseline_may_win = sweep
    plugins = {type(plugin): plugin for trial in trials + learning.baselines for plugin in trial.plugins}
    with on_executor(executor, plugins.values()):
        keep_model = not sweep or current().name is not None
        selection = path.select(
            learning,
            trials,
            baselines=learning.baselines,
            executor=executor,
            seed=options.seed,
            budget=budget,
            search=search,
            keep_model=keep_model,
        )
    return report(learning, selection)
