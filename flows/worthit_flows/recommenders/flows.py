"""`recommender fit`, `compare` and `learning-curve`."""

from worthit import analysis, experiments, recommending
from worthit.errors import InputError
from worthit_flows import path
from worthit_flows.options import (
    RecommenderCompareOptions,
    RecommenderFitOptions,
    RecommenderLearningCurveOptions,
    flow_for,
)
from worthit_flows.recommenders.results import RecommenderResult, report
from worthit_flows.runtime import current, on_executor


@flow_for(RecommenderFitOptions)
def recommender_fit(options: RecommenderFitOptions) -> RecommenderResult:
    """Scores one recommender beside the baselines on held-out ratings, then trains it on all of them."""
    return _select(options, sweep=False)


@flow_for(RecommenderCompareOptions)
def recommender_compare(options: RecommenderCompareOptions) -> RecommenderResult:
    """Ranks recommenders on the same held-out ratings. Under a name, the best then learns from all of them."""
    return _select(options, sweep=True)


@flow_for(RecommenderLearningCurveOptions)
def recommender_learning_curve(options: RecommenderLearningCurveOptions) -> path.CurveResult:
    """Says whether more ratings, by the same users of the same items, are worth collecting."""
    question, seed = options.question(), options.seed
    learning = path.read_data(lambda: recommending.RatingsTask(options.problem(), lists=False))
    problem = learning.problem
    [trial] = options.trials(problem)
    sizes = analysis.subset_sizes(len(problem.train))
    question.require_within(sizes[0])
    selection = path.train_on_all(learning, trial, seed, keep_model=False)
    return path.record_curve(
        f"Would more ratings help {trial.name} on {problem.name}?",
        "mean squared error / 2",
        path.measure_curve(
            lambda rows, repeat: learning.subset_losses(trial, rows, seed + repeat),
            sizes,
            options.repeats,
            selection.key,
        ),
        question,
        selection,
        baseline_loss=float(((learning.held_out.truth - learning.held_out.baseline) ** 2).mean() / 2),
        rows=len(problem.whole),
        sampled=False,
        unit="ratings",
    )


def _select(options: RecommenderFitOptions, sweep: bool) -> RecommenderResult:
    budget = experiments.Budget.of(options.budget)
    learning = path.read_data(lambda: options.load(options.refit))
    if sweep and learning.problem.validation is None:
        raise InputError(
            "A comparison needs held-out ratings. Give --validation a larger fraction, or a file."
        )
    trials = options.trials(learning.problem, sweep)
    learning.baselines = [trial for trial in learning.baselines if trial not in trials]
    learning.baseline_may_win = sweep
    plugins = {type(plugin): plugin for trial in trials + learning.baselines for plugin in trial.plugins}
    with on_executor(options.executor, plugins.values()):
        keep_model = not sweep or current().name is not None
        selection = path.select(
            learning,
            trials,
            baselines=learning.baselines,
            executor=options.executor,
            seed=options.seed,
            budget=budget,
            search=options.search,
            keep_model=keep_model,
        )
    return report(learning, selection)
