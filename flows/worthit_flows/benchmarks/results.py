"""What `benchmark` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from worthit import registry
from worthit.reporting import Table, number
from worthit_flows.runtime import FlowResult

if TYPE_CHECKING:
    from worthit.benchmarking import Goal, Result, Standing


@dataclass(kw_only=True)
class Benchmark(FlowResult):
    """`optimizers` are ranked by their score, which counts `by` seconds or examples. `tables` are files."""

    DETAILS_NOTE: ClassVar[str] = (
        "Medians over the seeds, with 90% intervals or, under five seeds, their range. The seconds off the clock went "
        "on compiling, measuring the curves and timing the start again, in each run. The last column is the share of "
        "its tuning trials that reached the target."
    )

    optimizers: list[Standing]
    results: list[Result]
    problems: list[Goal]
    by: Any
    seeds: int
    trials: int
    tables: list[Path] = field(default_factory=list)

    @property
    def protocol(self) -> str:
        tuning = (
            f"had {self.trials} tuning trials, if it has anything to tune"
            if self.trials
            else "ran as it was given"
        )
        return (
            f"Each problem's column has the median {self.by} to its target, over {self.seeds} seeds. On each, every "
            f"optimizer {tuning}. A score of 1 is the least {self.by} everywhere, ten times the least costs a third, "
            "and a miss earns nothing."
        )

    def summary(self) -> str:
        best, tied = self.optimizers[0], [one.name for one in self.optimizers[1:] if one.tied]
        if not best.score:
            return "No optimizer reached a target."
        interval = "" if best.low is None else f" (90%: {best.low:.2f} to {best.high:.2f})"
        tie = f" It cannot be told from {', '.join(tied)}." if tied else ""
        return (
            f"Best of {len(self.optimizers)} by {self.by} to the target: {best.name}, with a score of {best.score:.2f}"
            f"{interval}. It reached {best.problems_reached} of {len(self.problems)} targets.{tie}"
        )

    def table(self) -> Table:
        by_pair = {(one.optimizer, one.problem): one for one in self.results}
        has_ties, rows = sum(one.tied for one in self.optimizers) > 1, []
        for rank, one in enumerate(self.optimizers, 1):
            results = [by_pair[one.name, goal.name] for goal in self.problems]
            efforts = [_short(getattr(each, f"{self.by}_to_target")) for each in results]
            cells = [
                each.status if effort is None else effort
                for each, effort in zip(results, efforts, strict=True)
            ]
            scores = [value and round(value, 3) for value in (one.score, one.low, one.high)]
            rows.append(["tied" if has_ties and one.tied else str(rank), one.name, *scores, *cells])
        names = [goal.name for goal in self.problems]
        return Table(
            ["#", "optimizer", "score", "90% from", "to", *names], rows, 0, ["to", "90% from", *names[::-1]]
        )

    def details(self) -> Table:
        rows = [
            [
                one.problem,
                one.optimizer,
                _tuned(one) or None,
                f"{one.seeds_reached} of {self.seeds}",
                *(_with_interval(one, effort) for effort in ("seconds", "examples")),
                _short(one.off_clock_seconds),
                None if one.tuning_reached is None else f"{one.tuning_reached:.0%}",
            ]
            for one in self._in_order()
        ]
        columns = [
            "problem",
            "optimizer",
            "tuned to",
            "seeds",
            "seconds",
            "examples",
            "off the clock",
            "tuning",
        ]
        return Table(columns, rows)

    def records(self) -> Table:
        """One row for each optimizer and problem, in plain numbers."""
        standing = {one.name: one for one in self.optimizers}
        rows = [
            {
                **{key: value for key, value in vars(one).items() if not isinstance(value, dict)},
                **{
                    f"{effort}_{end}": getattr(one, end)[effort]
                    for effort in one.low
                    for end in ("low", "high")
                },
                "tuned": _tuned(one),
                **{
                    f"score{suffix}": getattr(standing[one.optimizer], key) for suffix, key in _SCORES.items()
                },
            }
            for one in self._in_order()
        ]
        return Table(list(rows[0]), [list(row.values()) for row in rows])

    def goals(self) -> Table:
        rows = [[one.name, one.baseline_loss, one.target_loss, one.best_loss] for one in self.problems]
        return Table(["problem", "baseline loss", "target loss", "best loss"], rows)

    def _in_order(self) -> list[Result]:
        problems, names = ([one.name for one in some] for some in (self.problems, self.optimizers))
        return sorted(self.results, key=lambda one: (problems.index(one.problem), names.index(one.optimizer)))


_SCORES = {"": "score", "_low": "low", "_high": "high"}


def _tuned(result: Result) -> str:
    return registry.format_spec("", result.tuned).removeprefix(":")


def _short(value: float | None) -> float | None:
    """Three significant digits."""
    return value and type(value)(float(f"{value:.3g}"))


def _with_interval(result: Result, effort: str) -> str:
    if (value := getattr(result, f"{effort}_to_target")) is None:
        return result.status
    low, high = (
        "a miss" if end is None else number(_short(end)) for end in (result.low[effort], result.high[effort])
    )
    return number(_short(value)) + (f" ({low} to {high})" if low != high else "")
