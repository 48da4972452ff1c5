from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from worthit.online import MAX_CLASSES, MAX_FEATURES, Learner
from worthit_plugins.online.trends import TREND_RATES


@dataclass(frozen=True)
class LinearLearner(Learner):
    """Logistic, softmax or least-squares regression on hashed features, which tunes its own steps.

    s = Σᵢ wᵢ xᵢ + Σⱼ gainⱼ trendⱼ
    score = log(class's share) + (1 + a) s + b Σᵢ (w̄ᵢ − wᵢ) xᵢ

    The rule's steps lower the loss of s. `trend` holds running means of the latest errors, whose gains stay near 0
    unless errors come in runs. w̄ is a weight's average over its latest steps, which has less of their noise. a and b
    are fitted by online Newton steps, so a model with no signal shrinks to the classes' shares.
    """

    name: ClassVar[str] = "linear"
    # w̄ − w, and the share of it that outlasts the next step.
    extra_columns: ClassVar[int] = 2
    extra_rows: ClassVar[int] = len(TREND_RATES)
    learned: ClassVar[list[tuple[Any, ...]]] = [
        *((name, "f8") for name in ("recent_loss", "usual_loss", "loss_variance", "boost")),
        *((name, "f8") for name in ("log_step", "pull_variance", "uses_shares")),
        ("blend", "f8", 2),
        ("curvature", "f8", 3),
        ("trend", "f8", (MAX_CLASSES, len(TREND_RATES))),
        *((name, "i8") for name in ("run_label", "run_length", "deferred_size")),
        *((name, "f8") for name in ("run_level", "run_odds")),
        ("deferred_keys", "u8", MAX_FEATURES),
        ("deferred_values", "f4", MAX_FEATURES),
    ]
    scratch: ClassVar[list[tuple[Any, ...]]] = [
        (name, "f8", MAX_CLASSES) for name in ("score", "lag", "plain")
    ]

    def start(self, state: Any) -> None:
        state.learned.uses_shares = state.adapts
        state.learned.blend[:] = (-0.25, 0.4) if state.adapts else 0

    def functions(self, apply: Callable[..., None]) -> tuple[Callable[..., None], Callable[..., None]]:
        from worthit_plugins.online.scores import predict
        from worthit_plugins.online.steps import update_with

        return predict, update_with(apply)
