"""A searcher for worthit. It proposes the next trial of a SPEC's ranges, from the trials so far."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from worthit import hookimpl, option
from worthit.experiments import Searcher, Tried
from worthit.registry import Range

WORTHIT_API = 1


@dataclass(frozen=True, kw_only=True)
class MyPlugin(Searcher):
    """Takes the best trial so far, and draws some of its values anew."""

    name: ClassVar[str] = "my-plugin"

    share: float = option(0.5, "The chance that a value is drawn anew.", above=0, at_most=1)

    def propose(self, space: Mapping[str, Range], tried: Sequence[Tried], seed: int) -> Mapping[str, float]:
        chance = random.Random(f"{seed} {len(tried)}")
        ended = [(one.loss, index) for index, one in enumerate(tried) if one.loss is not None]
        best = tried[min(ended)[1]].values if ended else None
        return {
            key: best[key] if best and chance.random() > self.share else span.at(chance.random())
            for key, span in space.items()
        }


@hookimpl
def register_searchers() -> list[type]:
    return [MyPlugin]
