import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

from worthit import WorthitError
from worthit.tables import Candidate, Portfolio, TableRows
from worthit.training import default_model
from worthit_plugins.models.trees.boosted import load_lightgbm, usual_leaves
from worthit_plugins.models.trees.symmetric import Symmetric

# Boosting has mostly arrived once its rounds times its learning rate reach this.
_STEPS = 20
_LARGE = 50_000
_MOST_SPLINE_CELLS, _WIDEST_NETWORK = 20_000_000, 1500


@dataclass(frozen=True)
class Auto(Portfolio):
    """The best model that the budget buys: trees, linear and spline models and a network, raced and blended."""

    name: ClassVar[str] = "auto"
    gives_way: ClassVar[bool] = True

    def warm_up(self) -> None:
        # Where LightGBM cannot be loaded, the other candidates still run.
        with contextlib.suppress(WorthitError):
            load_lightgbm()

    @classmethod
    def candidates(cls, rows: TableRows, seconds: float) -> Iterator[Candidate]:
        yield Candidate(default_model(rows.n_classes), 0)
        yield from _trees(rows, seconds)
        yield from _smooth(rows, seconds)


def _trees(rows: TableRows, seconds: float) -> Iterator[Candidate]:
    """Where time is short for its rounds, a candidate takes longer steps."""
    count, columns, scores = len(rows), len(rows.kinds), rows.n_classes if rows.n_classes > 2 else 1

    time = other_time = ""
    if rows.time:
        from worthit_plugins.models.trees.trend import time_helps

        time, other_time = (":time=trend", ":time=ignore")[
            :: 1 if time_helps(Symmetric(depth=5), rows) else -1
        ]

    def lr(least: float, seconds_a_round: float) -> float:
        return round(min(max(least, _STEPS * scores * seconds_a_round / max(seconds, 1e-9)), 0.3), 2)

    def boosted(
        options: str, leaves: int = usual_leaves(count), least: float = 0.04, time: str = time
    ) -> str:
        # A cell costs more once the table has outgrown the processor's cache.
        cost = columns * (leaves * 0.7e-6 + count * (2e-9 if count <= 2 * _LARGE else 6e-9)) + count * 3e-8
        return f"boosted:lr={lr(least, cost)}:leaves={leaves}{options}{time}"

    def symmetric(depth: int, least: float) -> str:
        cost = 1e-4 + (columns + 15) * depth * count * 0.6e-9
        return f"symmetric:lr={lr(least, 2 * cost)}:depth={depth}:rounds=2500{time}"

    yield Candidate(boosted(""), 10)
    yield Candidate(symmetric(6, 0.06), 20 if count <= _LARGE else 70)
    yield Candidate(boosted(":random_splits=true:native=3:column_share=0.7", least=0.06), 40)
    yield Candidate(boosted(":native=0:column_share=0.8:min_leaf=5"), 45)
    yield Candidate(symmetric(4, 0.06), 60)
    yield Candidate(boosted(":native=3:column_share=0.3:min_leaf=20", 8, 0.06), 65)
    yield Candidate(boosted(":min_leaf=3:column_share=0.7:l2=0.1", 3 * usual_leaves(count)), 80)
    yield Candidate(symmetric(8, 0.05), 85)
    if rows.time:
        yield Candidate(boosted(":half_life=0.3"), 15)
        yield Candidate(boosted("", time=other_time), 35)
        yield Candidate(boosted(":half_life=0.15", time=":time=level"), 55)
    if not rows.n_classes and rows.y.min() > 0:
        yield Candidate(boosted(":loss=gamma:native=3", least=0.06), 62)


def _smooth(rows: TableRows, seconds: float) -> Iterator[Candidate]:
    count, width, linear = len(rows), rows.features.width, default_model(rows.n_classes)
    bent = width + 5 * len(rows.features.numeric.kept)
    can_bend = count * (bent - width) <= _MOST_SPLINE_CELLS

    def network(widths: str, l2: float, transform: str, order: float) -> Iterator[Candidate]:
        sizes = [bent if transform == "splines" else width, *map(int, widths.split("x"))]
        epochs = int(seconds / (count * sum(one * other for one, other in pairwise(sizes)) * 0.4e-9))
        if sizes[0] <= _WIDEST_NETWORK and epochs >= 2 and (can_bend or transform != "splines"):
            optimizer = f"adam:batch_size={64 if count <= 10_000 else 256}"
            yield Candidate(f"mlp:widths={widths}:l2={l2}", order, transform, optimizer, min(epochs, 30))

    yield Candidate(f"{linear}:l2=30", 26, "ranks")
    if can_bend:
        yield Candidate(f"{linear}:l2=100", 25, "splines")
        if not rows.n_classes and rows.y.min() >= 0:
            # The Poisson loss grows with the target's size, and so must its penalty.
            yield Candidate(f"poisson:l2={30 * rows.y.var() / rows.y.mean():.2g}", 50, "splines")
    yield from network("64x64", 20, "splines", 22)
    yield from network("128", 30, "ranks", 32)
    yield from network("64x64", 8, "ranks", 42)
    yield from network("64", 12, "ranks", 68)
    yield from network("64x64", 3, "ranks", 72)
    yield from network("128", 50, "splines", 78)
