from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from worthit import option
from worthit.tables import Round, State, TableRows
from worthit_plugins.models.trees.base import Trees

if TYPE_CHECKING:
    from worthit.training import Array
    from worthit_plugins.models.trees.problem import BoostingProblem, Side


@dataclass(frozen=True)
class Symmetric(Trees):
    """Gradient-boosted symmetric trees, which ask every node of a level the same question.

    That restraint suits small and noisy tables. Categories are given as the target's mean in each.
    """

    name: ClassVar[str] = "symmetric"
    gives_way: ClassVar[bool] = True

    lr: float = option(0.05, "The share of each tree that is added.", above=0, at_most=1)
    depth: int = option(6, "The levels of a tree.", at_least=1, at_most=10)
    column_share: float = option(
        0.4, "The share of the columns that a level chooses from.", above=0, at_most=1
    )
    l2: float = option(3.0, "λ in the penalty on the values of the leaves.", above=0)
    noise: float = option(1.0, "How much chance is added to the merit of each split.", at_least=0)
    bins: int = option(64, "The most ranges into which a column is cut.", at_least=2, at_most=256)

    def most_native(self, train: TableRows) -> int:
        return 3

    def grow(
        self, problem: BoostingProblem, watched: Sequence[Side], seed: int, threads: int
    ) -> Iterator[Round]:
        from worthit_plugins.models.trees.symmetric_growing import grow

        return grow(self, problem, watched, seed)

    def scorer(self, state: State) -> Callable[[Side], Array]:
        from worthit_plugins.models.trees.symmetric_growing import scores_of

        return lambda side: scores_of(state, side)
