"""What `train` and `compare` return."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from worthit.reporting import rounded
from worthit_flows.path import Ranked

if TYPE_CHECKING:
    from worthit.tables import Importance, Segment


@dataclass(kw_only=True)
class Comparison(Ranked):
    """`coefficients` are the stored model's, if it is linear. `candidates` are those of a race, the heaviest first."""

    task: str
    rows: dict[str, int]
    baseline_loss: float
    coefficients: dict[str, float | dict[str, float]] | None = None
    threshold: float | None = None
    importance: "list[Importance]" = field(default_factory=list)
    segments: "list[Segment]" = field(default_factory=list)
    candidates: list[dict[str, Any]] = field(default_factory=list)

    def other_columns(self) -> dict[str, str]:
        return {"r2": "R²", "accuracy": "accuracy", "auc": "AUC", "rmse": "RMSE", "mae": "MAE"}

    def summary(self) -> str:
        if self.best is None or self.baseline is None:
            return super().summary()
        guess = "the mean" if self.task == "regression" else "the shares of the classes"
        text = f"{super().summary()} Guessing {guess} gives {rounded(self.baseline)}."
        if any(finding.code == "trees-better" for finding in self.findings):
            text += " A quick probe finds trees clearly better: try --model boosted."
        return text
