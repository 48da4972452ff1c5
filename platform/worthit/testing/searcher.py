"""What every searcher has to do."""

import math
from collections.abc import Callable, Mapping

from worthit.experiments import Searcher, Tried
from worthit.registry import Range
from worthit.testing.kit import require

_SPACE = {"lr": Range(1e-4, 1), "shift": Range(-2, 2), "depth": Range(1, 12, whole=True)}


def proposes_within_the_ranges(searcher: Searcher) -> None:
    tried = _search(searcher, _SPACE, _bowl)
    require(tried, "it proposes nothing")
    for one in tried:
        require(one.values.keys() == _SPACE.keys(), f"it proposed {list(one.values)}, not {list(_SPACE)}")
        for key, span in _SPACE.items():
            require(span.low <= one.values[key] <= span.high, f"{key}={one.values[key]} lies outside {span}")


def same_trials_give_the_same_proposal(searcher: Searcher) -> None:
    """Or a search could not resume."""
    tried = _search(searcher, _SPACE, _bowl)
    for count in reversed(range(len(tried))):
        again = searcher.propose(_SPACE, tried[:count], 0)
        require(again == tried[count].values, "it keeps state between calls, or does not use its seed")


def moves_on_while_trials_are_running(searcher: Searcher) -> None:
    """On a cluster it is asked for several trials before any has ended."""
    tried = _search(searcher, _SPACE, lambda values: None)
    require(len({tuple(one.values.values()) for one in tried}) > len(tried) / 2, "it repeats running trials")


def copes_with_failed_and_stopped_trials(searcher: Searcher) -> None:
    tried = [
        Tried(one.values, math.inf, [math.nan][: index % 2], stopped=index % 3 == 0)
        for index, one in enumerate(_search(searcher, _SPACE, _bowl))
    ]
    values = searcher.propose(_SPACE, tried, 0)
    require(values is None or all(map(math.isfinite, values.values())), f"it proposed {values}")
    searcher.bars(tried)


def finds_the_good_half(searcher: Searcher) -> None:
    for low, sign in ((0.0, 1.0), (1.0, -1.0)):
        tried = _search(searcher, {"x": Range(0, 1)}, lambda values, sign=sign: sign * values["x"])  # type: ignore[misc]
        require(min(abs(one.values["x"] - low) for one in tried) < 0.5, "it never tries one half of a range")


def _bowl(values: Mapping[str, float]) -> float:
    return (math.log10(values["lr"]) + 2) ** 2 + values["shift"] ** 2 + abs(values["depth"] - 5) - 3


def _search(
    searcher: Searcher, space: Mapping[str, Range], loss: Callable[[Mapping[str, float]], float | None]
) -> list[Tried]:
    tried: list[Tried] = []
    while len(tried) < 16 and (values := searcher.propose(space, tuple(tried), 0)) is not None:
        tried.append(Tried(values, loss(values)))
    return tried
