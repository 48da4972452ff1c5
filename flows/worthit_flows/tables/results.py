"""What `train` and `compare` return."""

from dataclasses import dataclass

from worthit.reporting import Table, number
from worthit_flows.ranking import TrialRun
from worthit_flows.runtime import FlowResult

_COLUMNS = {
    "validation_loss": "validation loss",
    "train_loss": "training loss",
    "rmse": "RMSE",
    "r2": "R²",
    "accuracy": "accuracy",
    "auc": "AUC",
    "seconds": "seconds",
}
_ROUNDED = {"r2": 4, "accuracy": 4, "auc": 4, "seconds": 3}


@dataclass(kw_only=True)
class Comparison(FlowResult):
    """`runs` are ranked, and `best` is the id of the first. `coefficients` are the best's, if it is linear."""

    best: str | None
    runs: list[TrialRun]
    task: str
    rows: dict[str, int]
    baseline_loss: float
    coefficients: dict[str, float | dict[str, float]] | None = None

    def summary(self) -> str:
        first = self.runs[0]
        if self.best is None:
            return "No trial succeeded."
        key = "validation_loss" if "validation_loss" in first.metrics else "train_loss"
        lead = f"Best of {len(self.runs):,}: {first.name}" if len(self.runs) > 1 else first.name
        guess = "the mean" if self.task == "regression" else "the shares of the classes"
        return (
            f"{lead}, {first.verdict}, with a {_COLUMNS[key]} of {number(first.metrics[key])}. "
            f"Guessing {guess} gives {number(self.baseline_loss)}."
        )

    def table(self) -> Table:
        keys = [key for key in _COLUMNS if any(key in run.metrics for run in self.runs)]
        rows = [
            [
                rank if run.status == "completed" else None,
                run.name,
                run.verdict or "failed",
                *_cells(run, keys),
            ]
            for rank, run in enumerate(self.runs, 1)
        ]
        columns = ["#", "trial", "verdict", *map(_COLUMNS.__getitem__, keys)]
        spare = ["training loss"] * ("validation_loss" in keys) + ["RMSE", "AUC"]
        return Table(columns, rows, 0 if self.best else None, spare)


def _cells(run: TrialRun, keys: list[str]) -> list[float | None]:
    values = [run.metrics.get(key) for key in keys]
    return [
        round(x, _ROUNDED[key]) if x and key in _ROUNDED else x for key, x in zip(keys, values, strict=True)
    ]
