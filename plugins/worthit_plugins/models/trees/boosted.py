from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, ClassVar

from worthit import WorthitError, option
from worthit.tables import Round, State, TableRows
from worthit_plugins.models.trees.base import Trees

if TYPE_CHECKING:
    from worthit.training import Array
    from worthit_plugins.models.trees.problem import BoostingProblem, Side

# Predicting fewer rows than this is not worth waking a thread.
_LEAST_THREADED_ROWS = 20_000


def load_lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise WorthitError(
            "LightGBM needs the OpenMP library, and cannot load it. On macOS, run `brew install libomp`; on Windows, "
            "install the Visual C++ Redistributable; on Debian, libgomp1. The model `symmetric` needs none."
        ) from error
    return lightgbm


@dataclass(frozen=True)
class Boosted(Trees):
    """Gradient-boosted trees, grown by LightGBM.

    Each round adds a tree that is fitted to the slope of the loss. It stops when rows set aside stop gaining.
    """

    name: ClassVar[str] = "boosted"
    gives_way: ClassVar[bool] = True

    lr: float | None = option(
        None, "The share of each tree that is added: 0.05, or 0.1 past 100,000 rows.", above=0, at_most=1
    )
    leaves: int | None = option(
        None, "The most leaves of a tree: from 31 to 127, as the rows grow.", at_least=2, at_most=4096
    )
    min_leaf: int = option(10, "The fewest rows in a leaf.", at_least=1)
    row_share: float = option(0.8, "The share of the rows that a tree sees.", above=0, at_most=1)
    column_share: float = option(
        0.5, "The share of the columns that a split chooses from.", above=0, at_most=1
    )
    l2: float = option(1.0, "λ in the penalty on the values of the leaves.", at_least=0)
    smoothing: float = option(0.0, "In rows: how strongly a leaf is drawn to its parent's value.", at_least=0)
    random_splits: bool = option(False, "Try one random threshold a column, which smooths the model.")
    native: int = option(
        1000, "A column with more categories is given as the target's mean in each.", at_least=0
    )

    def most_native(self, train: TableRows) -> int:
        return self.native

    def grow(
        self, problem: BoostingProblem, watched: Sequence[Side], seed: int, threads: int
    ) -> Iterator[Round]:
        import numpy as np

        lightgbm = load_lightgbm()
        settings = self._settings(problem, seed, threads)
        width, native = problem.side.matrix.shape[1], problem.frame.inputs.n_native
        make = partial(
            lightgbm.Dataset, params=settings, categorical_feature=list(range(width - native, width))
        )
        train = make(
            _inputs(problem.side), problem.y, weight=problem.weights, init_score=_start(problem.side)
        )
        booster = lightgbm.Booster(settings, train)
        for index, side in enumerate(watched):
            unknown = np.ones(len(side.start))
            booster.add_valid(
                make(_inputs(side), unknown, reference=train, init_score=_start(side)), str(index)
            )

        def predictions() -> list[Array]:
            found = []

            def note(predicted: Array, rows: Any) -> list[Any]:
                found.append(predicted.reshape(len(predicted), -1).copy())
                return []

            booster.eval_valid(note)
            return found

        def state(rounds: int) -> State:
            return {"trees": np.frombuffer(booster.model_to_string(rounds).encode(), np.uint8)}

        for _ in count():
            booster.update()
            yield Round(predictions, partial(state, max(booster.current_iteration(), 1)))

    def scorer(self, state: State) -> Callable[[Side], Array]:
        from worthit.training import usable_cores

        booster = load_lightgbm().Booster(model_str=state["trees"].tobytes().decode())

        def scores(side: Side) -> Array:
            threads = usable_cores() if len(side.start) >= _LEAST_THREADED_ROWS else 1
            raw: Any = booster.predict(_inputs(side), raw_score=True, num_threads=threads)
            return raw.reshape(side.start.shape)

        return scores

    def _settings(self, problem: BoostingProblem, seed: int, threads: int) -> dict[str, Any]:
        rows = len(problem.y)
        return {
            "objective": "regression" if problem.loss == "squared" else problem.loss,
            "num_class": problem.side.start.shape[1],
            "alpha": self.quantile,
            "poisson_max_delta_step": 0.1,
            "metric": "none",
            "boost_from_average": False,
            "learning_rate": self.lr or (0.05 if rows <= 100_000 else 0.1),
            "num_leaves": self.leaves or usual_leaves(rows),
            "min_data_in_leaf": min(self.min_leaf, max(rows // 10, 1)),
            "min_data_in_bin": 1 if rows < 1000 else 3,
            "bagging_fraction": self.row_share,
            "bagging_freq": int(rows >= 30),
            "feature_fraction_bynode": self.column_share,
            "lambda_l2": self.l2,
            "path_smooth": self.smoothing,
            "extra_trees": self.random_splits,
            "min_data_per_group": min(30, max(rows // 20, 1)),
            "cat_smooth": min(10, rows / 50),
            "max_cat_to_onehot": 8,
            "feature_pre_filter": False,
            "seed": seed % 2**31,
            "num_threads": threads,
            "deterministic": True,
            "force_row_wise" if rows > 100_000 else "force_col_wise": True,
            "verbosity": -1,
        }


def usual_leaves(rows: int) -> int:
    return min(max(int(rows**0.5 / 4), 31), 127)


def _start(side: Side) -> Array:
    return side.start if side.start.shape[1] > 1 else side.start[:, 0]


def _inputs(side: Side) -> Any:
    from scipy import sparse

    return side.matrix if side.words is None else sparse.hstack([side.matrix, side.words], format="csr")
