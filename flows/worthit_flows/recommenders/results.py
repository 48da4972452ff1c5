"""The result and the HTML report of `recommender fit` and `compare`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

from worthit.findings import Finding
from worthit.reporting import Report, Table, number, rounded
from worthit_flows import path
from worthit_flows.runtime import current

if TYPE_CHECKING:
    from worthit.recommending import RatingsTask

_LISTS = {
    "ndcg": "new items",
    "ndcg_short_history": "new items, short histories",
    "ndcg_long_history": "new items, long histories",
    "ndcg_new_users": "users without a history",
    "ndcg_repeats": "with repeats",
}


@dataclass(kw_only=True)
class RecommenderResult(path.Ranked):
    """After `fit`, `best` is the recommender that was asked for. `baselines` names the runs that stand beside it."""

    top: int
    data: str
    columns: dict[str, str]
    rows: dict[str, int]
    baselines: list[str]

    def other_columns(self) -> dict[str, str]:
        is_log = not any("rmse" in run.metrics for run in self.runs)
        histories = {"ndcg_short_history": "short history", "ndcg_long_history": "long history"}
        return {
            "rmse": "RMSE",
            "ndcg": f"NDCG@{self.top}",
            "ndcg_repeats": "with repeats",
            **(histories if is_log else {"mae": "MAE"}),
            "recall": f"recall@{self.top}",
            "coverage": "coverage",
        }

    def summary(self) -> str:
        chosen = self.chosen
        if chosen and not chosen.estimate:
            return f"{chosen.name}, {chosen.verdict}, with nothing held out. {self.data}"
        told = super().summary()
        if chosen is None:
            return told
        if rival := next((run for run in self.rivals() if run.estimate), None):
            told += f" The baseline {rival.name} gives {rounded(rival.metrics[self.metric])}."
        if (
            "ndcg_repeats" in chosen.metrics
            and self.metric == "ndcg"
            and (rival := self.rival("ndcg_repeats"))
        ):
            ours, theirs = (rounded(run.metrics["ndcg_repeats"]) for run in (chosen, rival))
            told += f" With repeats it is {ours}, against {theirs} for {rival.name}."
        return f"{told} {self.data}"

    def rivals(self) -> list[path.TrialRun]:
        """The other baselines that were scored, in their order in the ranking."""
        others = [run for run in self.runs if run.name in self.baselines and run is not self.chosen]
        return [run for run in others if run.status == "completed"]

    def rival(self, key: str) -> path.TrialRun | None:
        """The baseline with the best lists by this NDCG."""
        scored = [run for run in self.rivals() if key in run.metrics]
        return max(scored, key=lambda run: run.metrics[key], default=None)


def report(learning: RatingsTask, selection: path.Selection) -> RecommenderResult:
    problem, scorer, session = learning.problem, learning.scorer, current()
    sides = {"train": problem.train, "validation": problem.validation, "all": problem.whole}
    rows = {side: len(ratings or ()) for side, ratings in sides.items()}
    result = selection.result(
        RecommenderResult,
        top=scorer.n,
        data=problem.description(),
        columns=problem.columns,
        rows=rows,
        baselines=[trial.name for trial in learning.baselines],
    )
    if "ranking" in learning.metric.tasks:
        name, space, rest = result.metric_title.partition(" ")
        result.metric_title = f"{name}@{scorer.n}{space}{rest}"
    if problem.validation is None:
        # A score on the training rows only served to order the trials.
        for run in result.runs:
            run.metrics.pop(result.metric, None)
    session.run.log(params={f"rows.{side}": count for side, count in rows.items()})
    session.note(_against_baselines(result))
    note = (
        f"{rows['train']:,} pairs trained and {rows['validation']:,} were held out. {problem.split.reason} NDCG and "
        f"recall look for each known user's {_relevant(learning)} among the top {scorer.n} of all that are new to "
        "them. Coverage is the share of items that anyone was offered."
    )
    title = f"Recommending from {PurePath(problem.name).name}"
    return path.report(title, result, selection, note, lambda page: _add_lists(page, result))


def _relevant(learning: RatingsTask) -> str:
    mean, liked = learning.scorer.mean, learning.scorer.liked
    if mean is None:
        return "held-out items"
    return "held-out items rated " + (
        f"above the mean, {number(mean)}," if liked is None else f"{liked:g} or more"
    )


def _add_lists(page: Report, result: RecommenderResult) -> None:
    runs = [*filter(None, [result.chosen]), *result.rivals()]
    rows = [
        [title, run.name, *(run.metrics.get(key + end) for end in ("", "_low", "_high"))]
        for key, title in _LISTS.items()
        for run in runs
        if key in run.metrics
    ]
    if rows:
        note = "A short history is one of at most the median length among the known users who were scored."
        page.add_table("Lists", Table(["lists", "trial", f"NDCG@{result.top}", "90% from", "to"], rows), note)


def _against_baselines(result: RecommenderResult) -> list[Finding]:
    if not (chosen := result.chosen) or not chosen.estimate:
        return []
    lost = [
        f"{title} {rounded(ours)} against {rounded(theirs)} for {run.name}"
        for key, title, sign in (
            ("rmse", "RMSE", 1),
            ("ndcg", "NDCG", -1),
            ("ndcg_repeats", "NDCG with repeats", -1),
        )
        if key in chosen.metrics and (run := result.rival(key))
        if sign * ((ours := chosen.metrics[key]) - (theirs := run.metrics[key])) > 0
    ]
    action = "With few ratings this may be chance. Check the columns, or run recommender learning-curve."
    message = f"{chosen.name} did worse than a baseline: {' and '.join(lost)}."
    return [Finding("below-baseline", message, action)] if lost else []
