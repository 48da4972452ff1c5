"""What `recommender fit` and `compare` return."""

from dataclasses import dataclass

from worthit.reporting import Table
from worthit_flows.ranking import TrialRun
from worthit_flows.runtime import FlowResult

_TITLES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "ndcg": "NDCG@{}",
    "recall": "recall@{}",
    "coverage": "coverage",
    "seconds": "seconds",
}


@dataclass(kw_only=True)
class RecommenderResult(FlowResult):
    """`runs` are ranked by `metric`. `best` is the id of the first, or after `fit`, of the one asked for."""

    best: str | None
    runs: list[TrialRun]
    metric: str
    top: int
    data: str
    columns: dict[str, str]
    rows: dict[str, int]

    def summary(self) -> str:
        chosen = next((run for run in self.runs if run.run_id == self.best), None)
        if chosen is None:
            return "No trial gave a model to keep."
        if self.metric not in chosen.metrics:
            return f"{chosen.name}, {chosen.verdict}, with nothing held out. {self.data}"
        title = _TITLES[self.metric].format(self.top)
        rivals = [
            run for run in self.runs if run.name == "popular" != chosen.name and self.metric in run.metrics
        ]
        against = f", against {rivals[0].metrics[self.metric]:.4g} for popular" if rivals else ""
        return f"{chosen.name}, {chosen.verdict}: {title} {chosen.metrics[self.metric]:.4g}{against}. {self.data}"

    def table(self) -> Table:
        keys = [key for key in _TITLES if any(key in run.metrics for run in self.runs)]
        rows = [
            [
                run.name,
                run.verdict or "failed",
                *(round(run.metrics[key], 4) if key in run.metrics else None for key in keys),
            ]
            for run in self.runs
        ]
        best = next((index for index, run in enumerate(self.runs) if run.run_id == self.best), None)
        return Table(["recommender", "verdict", *(_TITLES[key].format(self.top) for key in keys)], rows, best)
