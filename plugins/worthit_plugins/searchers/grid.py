import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from worthit import option, registry
from worthit.experiments import Searcher, Tried


@dataclass(frozen=True, kw_only=True)
class Grid(Searcher):
    """Every combination of evenly spaced values, with both ends of each range."""

    name: ClassVar[str] = "grid"
    starts_at_defaults: ClassVar[bool] = False

    points: int = option(5, "How many values to try of each range.", at_least=2, at_most=registry.MAX_TRIALS)
    prune: bool = option(False, "Stop weak trials after their first folds or steps.")

    def limit(self, has_budget: bool) -> int:
        return self.trials or registry.MAX_TRIALS

    def propose(
        self, space: Mapping[str, registry.Range], tried: Sequence[Tried], seed: int
    ) -> Mapping[str, float] | None:
        shares = [index / (self.points - 1) for index in range(self.points)]
        axes = [dict.fromkeys(map(span.at, shares)) for span in space.values()]
        seen = {tuple(one.values[key] for key in space) for one in tried}
        point = next((point for point in itertools.product(*axes) if point not in seen), None)
        return dict(zip(space, point, strict=True)) if point else None
