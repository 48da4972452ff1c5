"""Chooses among candidate splits, and the character between each pair, by beam search.

score = Σ w·log p(character | column) + Σ log-odds of the splits used + λ·Σ log p(character | those before)
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from worthit_plugins.ocr.classic import character_model
from worthit_plugins.ocr.classic.columns import COLUMN_WEIGHT, Columns
from worthit_plugins.ocr.synthesis.language import ALPHABET

_SYMBOLS = " " + ALPHABET
_MOST_SKIPPED = 4
_HOPELESS = 9.0  # A path this far behind the best is dropped.
_CLASS_SLACK = 4.0


class Reading(NamedTuple):
    """`text[i]`, a space where there is no character, lies between `splits[i]` and `splits[i + 1]` (in columns)."""

    score: float
    text: str
    splits: tuple[float, ...]
    state: character_model.State = character_model.START


def search(
    columns: Columns, positions: np.ndarray, probabilities: np.ndarray, beam: int, language: float
) -> list[Reading]:
    """The best readings, best first."""
    edges = np.concatenate([[0], positions.clip(0, len(columns)), [len(columns)]])
    chance = np.concatenate([[0.5], probabilities.clip(1e-4, 1 - 1e-9), [0.5]])
    odds = np.log(chance / (1 - chance)).tolist()
    whole = np.minimum(edges.astype(int), len(columns) - 1)
    before = columns.classes.cumsum(0) - columns.classes
    sums = COLUMN_WEIGHT * (before[whole] + (edges - whole)[:, None] * columns.classes[whole])
    beams = [[Reading(0.0, "", (0.0,))]]
    for end in range(1, len(edges)):
        last, paths = end == len(edges) - 1, []
        for start in range(max(end - 1 - _MOST_SKIPPED, 0), end):
            # The frame's own edge is rarely a split, and a character is never a sliver.
            sliver = edges[end] - edges[start] < 0.75
            for symbol, seen in _likely(sums[end] - sums[start], sliver):
                gain = seen + odds[end] - 3.0 * (symbol != " ") * ((start == 0) + last)
                paths += _extended(beams[start], symbol, gain, float(edges[end]), language)
        if last:
            paths = [
                p._replace(score=p.score + language * character_model.follow(p.state, " ")[0]) for p in paths
            ]
        beams.append(_best(paths, beam))
    return beams[-1]


def _likely(scores: np.ndarray, sliver: bool) -> list[tuple[str, float]]:
    if sliver:
        return [(" ", scores.item(0))]
    near = np.flatnonzero(scores > scores.max() - _CLASS_SLACK)
    if len(near) > 4:
        near = near[scores[near].argsort()[-4:]]
    return [(_SYMBOLS[index], scores.item(index)) for index in near.tolist()]


def _extended(
    paths: list[Reading], symbol: str, gain: float, edge: float, language: float
) -> Iterator[Reading]:
    for path in paths:
        expected, state = character_model.follow(path.state, symbol)
        yield Reading(
            path.score + gain + language * expected, path.text + symbol, (*path.splits, edge), state
        )


def _best(paths: list[Reading], beam: int) -> list[Reading]:
    distinct: dict[str, Reading] = {}
    for path in heapq.nlargest(3 * beam, paths):
        distinct.setdefault(path.text.lstrip(), path)
    best = list(distinct.values())[:beam]
    return [path for path in best if path.score > best[0].score - _HOPELESS]
