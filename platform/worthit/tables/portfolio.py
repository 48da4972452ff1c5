"""The contract of `auto`: the candidates that plugins offer, and the model that races them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from worthit import registry
from worthit.errors import InputError
from worthit.experiments import seconds_of
from worthit.registry import option
from worthit.tables.learner import TableLearner, TableRows

if TYPE_CHECKING:
    from worthit.experiments import Metric, Trial

_USUAL_SECONDS = 30.0


@dataclass(frozen=True)
class Candidate:
    """One entry in the race, as SPECs or instances. Those with a lower `order` start first, and time may run out.

    Any model's class offers some with `@classmethod def candidates(cls, rows, seconds)`. It is given one fold's
    training rows, and about how many seconds of one core a fit on them may take.
    """

    model: Any
    order: float = 50
    transform: Any = None
    optimizer: Any = "auto"
    epochs: int | None = None


@dataclass(frozen=True)
class Portfolio:
    """A `model` plugin that races candidates, and blends the best."""

    name: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = ("regression", "binary", "multiclass")

    budget: str | None = option(
        None, "The time that it may take, such as 15s. By default --budget, or else 30s."
    )
    class_weight: Literal["balanced"] | None = option(
        None, "balanced makes every class count the same in training."
    )

    def __post_init__(self) -> None:
        if self.budget is not None:
            seconds_of(self.budget, "budget")

    def warm_up(self) -> None:
        """Imports what its candidates need. That is start-up, so it is called before a budget begins."""

    @property
    def seconds(self) -> float:
        return _USUAL_SECONDS if self.budget is None else seconds_of(self.budget)


def entrants(
    trial: Trial, rows: TableRows, seconds: float, task: str, metric: Metric
) -> list[tuple[Trial, int | None]]:
    """Every plugin's candidates that suit the task, in order, each as a trial and its epochs.

    The portfolio's own transform is for those that have none.
    """
    portfolio: Portfolio = trial["model"]
    offering = [plugin.cls for plugin in registry.available("model") if hasattr(plugin.cls, "candidates")]
    offered: Iterable[Candidate] = (one for cls in offering for one in cls.candidates(rows, seconds))
    trials: dict[Trial, int | None] = {}
    for candidate in sorted(offered, key=lambda candidate: candidate.order):
        if isinstance(candidate.model, str) and _is_switched_off(candidate.model):
            continue
        model = registry.create("model", candidate.model)
        if task not in model.tasks:
            continue
        model = model.for_metric(metric) if hasattr(model, "for_metric") else model
        if portfolio.class_weight and "class_weight" in registry.options_of(model):
            model = replace(model, class_weight=portfolio.class_weight)
        trials.setdefault(
            _trial(model, replace(candidate, transform=candidate.transform or trial["transform"])),
            candidate.epochs,
        )
    if not trials:
        raise InputError(f"No model plugin offers {portfolio.name} a candidate for this task.")
    return list(trials.items())


def _trial(model: Any, candidate: Candidate) -> Trial:
    from worthit.experiments import Trial

    transform = candidate.transform and registry.create("transform", candidate.transform)
    optimizer = None if isinstance(model, TableLearner) else registry.create("optimizer", candidate.optimizer)
    name = " + ".join(registry.spec_of(part) for part in (transform, model) if part)
    return Trial.of(name, model=model, optimizer=optimizer, transform=transform)


def _is_switched_off(spec: str) -> bool:
    claims = registry.named(registry.parse_spec(spec)[0], "model")
    return bool(claims) and not any(plugin in claims for plugin in registry.available("model"))
