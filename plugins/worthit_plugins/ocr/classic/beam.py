"""Chooses among candidate splits, and the character between each pair, by beam search.

score = Σ w·log p(character | column) + Σ log-odds of the splits used + λ·Σ log p(character | those before)
"""

from itertools import groupby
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
    state: character_model.State = character_model.START


class _Step(NamedTuple):
    """One character, or none, from one edge to a later one."""

    start: int
    end: int
    symbol: str
    gain: float


def search(
    columns: ColumnScores, positions: np.ndarray, probabilities: np.ndarray, beam: int, language: float
) -> list[Hypothesis]:
    """The best readings, best first."""
    edges = np.concatenate([[0], positions.clip(0, len(columns)), [len(columns)]])
    probability = np.concatenate([[0.5], probabilities.clip(1e-4, 1 - 1e-9), [0.5]])
    arriving: list[list[Hypothesis]] = [[Hypothesis(0.0, "", (0.0,))], *([] for _ in edges[1:])]
    for start, steps in groupby(_promising_steps(columns, edges, probability), lambda step: step.start):
        paths = _best(arriving[start], beam)
        for step in steps:
            edge = edges.item(step.end)
            for score, text, splits, state in paths:
                expected, after = character_model.follow(state, step.symbol)
                score += step.gain + language * expected
                arriving[step.end].append(Hypothesis(score, text + step.symbol, (*splits, edge), after))
    ends = [(path, character_model.follow(path.state, " ")[0]) for path in arriving[-1]]
    return _best([path._replace(score=path.score + language * ending) for path, ending in ends], beam)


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
        ahead[end] = max(ahead[end], ahead[start] + gain)
    for start, end, gain in reversed(arcs):
        behind[start] = max(behind[start], gain + behind[end])
    shortfall = ahead[-1] - gains - (np.array(ahead)[starts] + np.array(behind)[ends])[:, None]
    most = _STEPS_PER_EDGE * len(edges)
    limit = min(_SLACK, np.partition(shortfall, most, None)[most]) + 1e-3
    arc_numbers, symbols = (each.tolist() for each in np.nonzero(shortfall < limit))
    pairs = zip(arc_numbers, symbols, strict=True)
    return [_Step(*arcs[arc][:2], SYMBOLS[symbol], gains.item(arc, symbol)) for arc, symbol in pairs]


def _best(paths: list[Hypothesis], beam: int) -> list[Hypothesis]:
    distinct: dict[str, Hypothesis] = {}
    for path in sorted(paths, reverse=True):
        distinct.setdefault(path.text.lstrip(), path)
    return list(distinct.values())[:beam]
