"""What `train` and `compare` return."""

from dataclasses import dataclass

from worthit.reporting import rounded
from worthit_flows.path import Ranked


@dataclass(kw_only=True)
class Comparison(Ranked):
    """`coefficients` are the stored model's, if it is linear."""

    task: str
    rows: dict[str, int]
    baseline_loss: float
    coefficients: dict[str, float | dict[str, float]] | None = None

    def other_columns(self) -> dict[str, str]:
        return {"r2": "R²", "accuracy": "accuracy", "auc": "AUC", "rmse": "RMSE", "mae": "MAE"}

    def summary(self) -> str:
        if self.best is None or self.baseline is None:
            return super().summary()
        guess = "the mean" if self.task == "regression" else "the shares of the classes"
        return f"{super().summary()} Guessing {guess} gives {rounded(self.baseline)}."
