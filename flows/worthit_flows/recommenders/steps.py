"""The steps of the recommender flows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from worthit import recommending
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.reporting import Report, add_convergence_plots, number
from worthit_flows.curves import Subset
from worthit_flows.ranking import Entry, Ranking
from worthit_flows.recommenders.results import RecommenderResult
from worthit_flows.runtime import current, map_trials, progress, task

if TYPE_CHECKING:
    from worthit.recommending import (
        Columns,
        Groundwork,
        Problem,
        RecommenderModel,
        Settings,
        Trial,
        TrialResult,
    )


@task
def read_data(
    data: Any, items: Any, columns: Columns, validation: Any, split: str, read: Any, seed: int
) -> Problem:
    """Reads the ratings and items, and holds some ratings out."""
    with progress("Reading the ratings"):
        problem = recommending.load_problem(data, items, columns, validation, split, read, seed)
    current().note(problem.findings)
    return problem


def usual_recommenders(problem: Problem) -> list[str]:
    """The first is the default of `fit`."""
    if not problem.whole.rated:
        return ["neighbours"]
    return ["bayesian", "als", "joint"] + ["content"] * bool(problem.items and problem.items.features.size)


def only_trial(recommender: Any, optimizer: Any, epochs: int | None, problem: Problem) -> Trial:
    default = "joint" if optimizer else usual_recommenders(problem)[0]
    trials = recommending.plan_trials(recommender or default, optimizer, epochs, problem.whole)
    if len(trials) > 1:
        raise InputError(
            f"This takes one recommender, but got {len(trials)}. To sweep, use recommender compare."
        )
    return trials[0]


def settings_of(
    problem: Problem, metric: str | None, top: int, liked: float | None, executor: Any, seed: int
) -> Settings:
    rated = problem.whole.rated
    settings = recommending.Settings(metric or ("rmse" if rated else "ndcg"), top, liked, executor, seed)
    settings.check(rated)
    return settings


def run_trials(
    trials: list[Trial], problem: Problem, settings: Settings, keep: Trial | None
) -> tuple[Ranking, Entry | None]:
    """Returns every trial, and the one to keep: that which was asked for, or else the best. None if it failed."""
    session = current()
    shared = {"seed": settings.seed, "data": problem.name, "top": settings.top}
    ranking = Ranking(session.run, shared, {"prefect.flow_run_id": session.flow_run_id})
    groundwork = prepare(problem)
    kept = None
    # The baseline goes apart, so that a lone trial spreads its gradient over a cluster rather than itself.
    *others, last = trials
    for group in filter(None, (others, [last])):
        for trial, outcome in map_trials(
            run_trial, group, groundwork, problem, settings, label=lambda one: one.name
        ):
            entry = ranking.add(trial, outcome)
            if trial == keep:
                if isinstance(outcome, Exception):
                    raise outcome
                # The ranking keeps only the best trial's model.
                kept = replace(entry, result=outcome)
    session.note(kept.result.findings if kept and kept.result else ranking.findings())
    # The baseline must not win because all that was asked for has failed.
    succeeded = [entry for entry in ranking.entries if entry.loss < float("inf")]
    return ranking, (kept or ranking.best) if len(succeeded) > bool(others) else None


@task
def prepare(problem: Problem) -> Groundwork:
    """Learns what all trials share: the damped means, the content model, and which items go together."""
    groundwork = recommending.Groundwork(problem.train, problem.items)
    with progress("Finding the items that go together"):
        groundwork.blank  # noqa: B018
    return groundwork


@task
def run_trial(trial: Trial, groundwork: Groundwork, problem: Problem, settings: Settings) -> TrialResult:
    """Trains one recommender, scores it, and judges how it went."""
    with progress(trial.name, 1) as bar:
        return recommending.run_trial(trial, groundwork, problem, settings, bar.update)


@task
def train_subset(subset: Subset, problem: Problem, trial: Trial, seed: int) -> tuple[float, float]:
    """One point of a learning curve."""
    return recommending.subset_losses(problem, trial.recommender, subset.rows, seed + subset.repeat)


@task
def learn_from_all(chosen: Entry, problem: Problem, settings: Settings) -> RecommenderModel:
    """Trains the chosen recommender again, now with the held-out ratings too."""
    result: Any = chosen.result
    model = result.predictor
    if model is None:
        with progress("Learning from all the ratings", 1) as bar:
            model = recommending.refit(chosen.trial, result, problem, settings, bar.update)
    return replace(
        model, held_out=result.held_out, columns=(problem.columns["user"], problem.columns["item"])
    )


@task
def register(
    model: RecommenderModel, chosen: Entry, ranking: Ranking, problem: Problem, settings: Settings
) -> None:
    """Stores the model. Under a name, it then challenges the champion."""
    popular = getattr(_baseline(ranking).result, "held_out", None)
    with progress("Storing the model"):
        current().register(
            model,
            lambda champion: recommending.contest(model, champion, popular, problem, settings.top),
            chosen.run,
        )


@task
def report(ranking: Ranking, chosen: Entry | None, problem: Problem, settings: Settings) -> RecommenderResult:
    """Draws the curves and writes the report. If there is no model to keep, the flow fails after that."""
    session = current()
    result = RecommenderResult(
        best=chosen.run.id if chosen else None,
        runs=[entry.summary() for entry in ranking.entries],
        metric=settings.metric,
        top=settings.top,
        data=problem.description(),
        columns=problem.columns,
        rows={
            "train": len(problem.train),
            "validation": len(problem.validation or ()),
            "all": len(problem.whole),
        },
    )
    if chosen and chosen.result:
        tags = {"worthit.best": chosen.run.id, "worthit.verdict": chosen.result.verdict}
        session.run.log(metrics=chosen.result.metrics, tags=tags)
        session.note(_against_baseline(chosen, ranking))
    session.run.log(params={f"rows.{side}": count for side, count in result.rows.items()})
    page = Report(f"Recommending from {problem.name}", result.summary())
    liked = "in a log, every one is" if not problem.whole.rated else f"rated {_liked(problem, settings)}"
    note = (
        f"{result.rows['train']:,} trained and {result.rows['validation']:,} were held out. NDCG and recall look for "
        f"each user's liked held-out items ({liked}) among the top {settings.top} of all unseen ones. Coverage is "
        "the share of items that anyone was offered."
    )
    page.add_table("Ranking", result.table(), note)
    page.add_findings(session.findings)
    histories = {entry.trial.name: entry.result.history for entry in ranking.entries if entry.result}
    add_convergence_plots(page, {name: history for name, history in histories.items() if history.epochs > 1})
    with progress("Writing the report"):
        session.publish(page)
    if chosen is None:
        raise replace(
            ranking, entries=[entry for entry in ranking.entries if entry.loss == float("inf")]
        ).failure()
    return result


def _liked(problem: Problem, settings: Settings) -> str:
    if settings.liked is None:
        return f"above the mean, {number(float(problem.train.values.mean()))}"
    return f"{settings.liked:g} or more"


def _baseline(ranking: Ranking) -> Entry:
    return next(entry for entry in ranking.entries if entry.trial.name == recommending.BASELINE)


def _against_baseline(chosen: Entry, ranking: Ranking) -> list[Finding]:
    ours, theirs = chosen.summary().metrics, _baseline(ranking).summary().metrics
    lost = [
        f"{name.upper()} {ours[name]:.4g} against {theirs[name]:.4g}"
        for name, sign in (("rmse", 1), ("ndcg", -1))
        if name in ours and name in theirs and sign * (ours[name] - theirs[name]) > 0
    ]
    message = (
        f"{chosen.trial.name} did worse than the baseline, {recommending.BASELINE}: {' and '.join(lost)}."
    )
    action = "With few ratings this may be chance. Check the columns, or run recommender learning-curve."
    return [Finding("below-baseline", message, action)] if lost else []
