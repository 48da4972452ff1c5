"""Chooses among candidate splits, and the character between each pair, by beam search.

score = Σ w·log p(character | column) + Σ log-odds of the splits used + λ·Σ log p(character | those before)
"""

from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from worthit_plugins.ocr.classic import character_model
from worthit_plugins.ocr.classic.columns import COLUMN_WEIGHT, ColumnScores
from worthit_plugins.ocr.classic.strips import SYMBOLS

_MOST_SKIPPED = 4
_SLACK = 5.5  # Language rarely makes up for more than this.
_STEPS_PER_EDGE = 4


class Hypothesis(NamedTuple):
    """`text[i]`, a space where there is no character, lies between `splits[i]` and `splits[i + 1]` (in columns)."""

    score: float
    text: str
    splits: tuple[float, ...]


# The search's own paths and steps are plain tuples, which are made several times faster than named ones.
_Path = tuple[float, str, tuple[float, ...], character_model.State]
# One character, or none, from one edge to a later one: the two edges, the symbol, and its gain.
_Step = tuple[int, int, str, float]


def search(
    columns: ColumnScores, positions: np.ndarray, probabilities: np.ndarray, beam: int, language: float
) -> list[Hypothesis]:
    """The best readings, best first."""
    edges = np.concatenate([[0], positions.clip(0, len(columns)), [len(columns)]])
    probability = np.concatenate([[0.5], probabilities.clip(1e-4, 1 - 1e-9), [0.5]])
    follow, places = character_model.follow, edges.tolist()
    arriving: list[list[_Path]] = [[(0.0, "", (0.0,), character_model.START)], *([] for _ in places[1:])]
    for start, steps in groupby(_promising_steps(columns, edges, probability), itemgetter(0)):
        paths = _best(arriving[start], beam)
        for _, end, symbol, gain in steps:
            edge, arrived = (places[end],), arriving[end]
            for score, text, splits, state in paths:
                expected, after = follow(state, symbol)
                arrived.append((score + (gain + language * expected), text + symbol, splits + edge, after))
    ends = [
        (score + language * follow(state, " ")[0], text, splits, state)
        for score, text, splits, state in arriving[-1]
    ]
    return [Hypothesis(*path[:3]) for path in _best(ends, beam)]


def _promising_steps(columns: ColumnScores, edges: np.ndarray, probability: np.ndarray) -> list[_Step]:
    """The steps, in order, that lie on a path nearly as good as the best when language is left out."""
    whole = np.minimum(edges.astype(int), len(columns) - 1)
    before = columns.classes.cumsum(0) - columns.classes
    sums = COLUMN_WEIGHT * (before[whole] + (edges - whole)[:, None] * columns.classes[whole])
    starts, skipped = np.divmod(np.arange(len(edges) * (_MOST_SKIPPED + 1)), _MOST_SKIPPED + 1)
    ends = starts + skipped + 1
    starts, ends = starts[ends < len(edges)], ends[ends < len(edges)]
    gains = sums[ends] - sums[starts] + np.log(probability / (1 - probability))[ends, None]
    # The frame's own edge is rarely a split, and a character is never a sliver.
    at_edge = (starts == 0).astype(int) + (ends == len(edges) - 1)
    gains[:, 1:] -= (3 * at_edge + 100 * (edges[ends] - edges[starts] < 0.75))[:, None]

    arcs = list(zip(starts.tolist(), ends.tolist(), gains.max(1).tolist(), strict=True))
    ahead, behind = [0.0] + [-np.inf] * (len(edges) - 1), [-np.inf] * (len(edges) - 1) + [0.0]
    for start, end, gain in arcs:
        if ahead[start] + gain > ahead[end]:
            ahead[end] = ahead[start] + gain
    for start, end, gain in reversed(arcs):
        if gain + behind[end] > behind[start]:
            behind[start] = gain + behind[end]
    shortfall = (ahead[-1] - np.array(ahead)[starts] - np.array(behind)[ends])[:, None] - gains
    arc_numbers, symbols = np.nonzero(shortfall < _SLACK + 1e-3)
    if len(symbols) > (most := _STEPS_PER_EDGE * len(edges)):
        near = shortfall[arc_numbers, symbols]
        kept = near < np.partition(near, most)[most] + 1e-3
        arc_numbers, symbols = arc_numbers[kept], symbols[kept]
    pairs = zip(arc_numbers.tolist(), symbols.tolist(), strict=True)
    return [(*arcs[arc][:2], SYMBOLS[symbol], gains.item(arc, symbol)) for arc, symbol in pairs]


def _best(paths: list[_Path], beam: int) -> list[_Path]:
    distinct: dict[str, _Path] = {}
    for path in sorted(paths, key=itemgetter(0), reverse=True):
        distinct.setdefault(path[1].lstrip(), path)
        if len(distinct) == beam:
            break
    return list(distinct.values())
