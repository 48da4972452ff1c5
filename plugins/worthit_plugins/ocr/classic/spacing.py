"""Cuts a line of clean print into words, from the gaps between its glyphs and what the reader sees there."""

import re
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from worthit_plugins.ocr.classic import character_model, strips
from worthit_plugins.ocr.classic.columns import ColumnScores
from worthit_plugins.ocr.classic.glyphs import Glyphs

# Gaps, in heights of a capital: too narrow for a space, as wide as one, and too wide for anything else.
_NARROW, _SPACE, _WIDE = 0.15, 0.3, 0.85
_PITCH = 0.98  # Narrow glyphs, such as 1, have wide gaps too, but their centres are nearer than this.
_THROUGH_INK = 0.3  # Scales the odds of a split that would cut a glyph in two.
_WIDEST_TRACKING = 1.3
_NARROW_O = 0.88  # The width, in its own heights, under which a lone ring is a zero.


def words_of(glyphs: Glyphs, columns: ColumnScores) -> list[Glyphs]:
    """`columns` are of the whole line."""
    edges = (glyphs.edges_in(columns.frame) * len(columns)).clip(0, len(columns) - 1).astype(int).tolist()
    seen = "".join(strips.SYMBOLS[1 + columns.classes[a : b + 1, 1:].sum(0).argmax()] for a, b in edges)
    blank = np.array([columns.classes[min(a, b) : b + 1, 0].max() for (_, a), (b, _) in pairwise(edges)])
    left, right = glyphs.boxes[:, ::2].T / glyphs.baseline
    gaps, pitches = left[1:] - right[:-1], np.diff(left + right) / 2
    marks = np.array([symbol in ".,:;!?'-/)" for symbol in seen])
    roomy = (gaps > _SPACE) & (pitches > _PITCH) & ~marks[1:] & ~marks[:-1]
    # The gap between this line's letters. A wide glyph is several that touch, unless all stand apart.
    touching = np.zeros(0 if roomy.all() else int(((right - left) // 1.1).sum()))
    usual = _low(np.append(gaps, touching)) if len(gaps) > (1 if roomy.all() else 3) else 0.0

    spaces = (blank > np.log(0.5)) & (gaps > max(_NARROW, 1.4 * usual)) & ~_held_together(seen, gaps, pitches)
    spaces |= ((roomy | (gaps > _WIDE)) & (gaps > 1.8 * usual)) | (gaps > _WIDEST_TRACKING)
    # Evenly spaced glyphs stand alone, unless they spell something like a word.
    for start, end in _spans(spaces):
        inner = slice(start, end - 1)
        if end - start > 1 and roomy[inner].mean() > 0.6 and gaps[inner].min() > 0.8 * _SPACE:
            spaces[inner] = not character_model.is_wordlike(seen[start:end])
    return [glyphs.part(start, end) for start, end in _spans(spaces)]


def _low(values: np.ndarray) -> float:
    return float(np.sort(values)[round(0.15 * (len(values) - 1))])


def _spans(spaces: np.ndarray) -> list[tuple[int, int]]:
    return list(pairwise([0, *(np.flatnonzero(spaces) + 1).tolist(), len(spaces) + 1]))


def _held_together(seen: str, gaps: np.ndarray, pitches: np.ndarray) -> np.ndarray:
    """The gaps that only look like spaces: those before a stop, and those beside a narrow glyph in a number."""

    def where(pattern: str) -> np.ndarray:
        places = np.zeros(len(seen) + 1, bool)
        places[[match.start() for match in re.finditer(pattern, seen)]] = True
        return places[1:-1]

    before_stop = where(r"(?=[,:;]|\.(?!\d))|(?<=\d)(?=\.)")
    in_number = where(r"(?<=[\d/$£€-])(?=[\d/%-])") & (pitches < _PITCH)
    after_point = where(r"(?<=\d[.,:])(?=\d)") & (gaps < 1.6 * np.roll(gaps, 1))
    return before_stop | in_number | after_point


def guided(columns: ColumnScores, word: Glyphs) -> ColumnScores:
    """With text only where the word's ink is, and with like shapes told apart by their size and place."""
    edges, scores = word.edges_in(columns.frame) * len(columns), columns.scores.copy()
    centres = np.arange(len(columns)) + 0.5
    scores[:, 0] += np.where((centres > edges[0, 0] - 0.5) & (centres < edges[-1, 1] + 0.5), -4, 20)
    owners = ((edges[:-1, 1] + edges[1:, 0]) / 2).searchsorted(centres)
    left, top, right, bottom = word.boxes[owners].T
    rise, narrow = word.baseline - top, right - left < 1.1 * word.baseline
    small = rise < 0.83 * (rise.max() if len(edges) > 1 else word.baseline)
    hanging = bottom > 1.1 * word.baseline
    _settle(scores, small, "COSUVWXZ", "cosuvwxz")
    is_initial = narrow & (owners == 0) & (rise > 0.9 * word.baseline)
    if (len(edges) == 1 or small[~hanging].any()) and _is_one_letter(columns, edges[0]):
        _settle(scores, is_initial, "cosuvwxz", "COSUVWXZ")
    scores[
        ((bottom > 1.17 * word.baseline) & (right - left < 0.4)).nonzero()[0][:, None], _classes("lI1")
    ] -= 5
    _settle(scores, hanging & (right - left < 0.35), ".:", ",;")
    _settle(scores, bottom < 1.05 * word.baseline, ",;", ".:")
    _settle(scores, (owners == 0) & narrow & hanging & (len(edges) > 1), "S", "$")
    if len(edges) == 1:
        _settle(scores, right - left < 0.4, "l", "I")
        _settle(scores, right - left < _NARROW_O * (bottom - top), "O", "0")
    return replace(columns, scores=scores, traced=True)


def splits_of(columns: ColumnScores, word: Glyphs, least: float) -> tuple[np.ndarray, np.ndarray]:
    """The reader's candidate splits, with a certain one in each clear gap, and doubt on those through a glyph."""
    edges = word.edges_in(columns.frame) * len(columns)
    positions, probabilities = columns.candidate_splits(least)
    # A hairline gap may be a break in a thin stroke, so it is left to the reader.
    clear = word.boxes[1:, 0] - word.boxes[:-1, 2] > _NARROW
    gaps = np.vstack(
        [edges[[0, 0], 0], np.column_stack([edges[:-1, 1], edges[1:, 0]])[clear], edges[[-1, -1], 1]]
    )
    certain = gaps.mean(1)
    depths = np.minimum(positions[:, None] - edges[:, 0], edges[:, 1] - positions[:, None]).max(1)
    odds = probabilities / (1 - probabilities) * np.where(depths > 1, _THROUGH_INK, 1)
    # Each certain split stands in for the reader's nearest one, unless that belongs to a hairline gap.
    distances = np.maximum(gaps[:, 0] - positions[:, None], positions[:, None] - gaps[:, 1])
    replaced = (distances < 0.9) | ((distances < 2.5) & (distances == distances.min(0, initial=np.inf)))
    hairlines = ((edges[:-1, 1] + edges[1:, 0]) / 2)[~clear]
    is_own = np.abs(positions[:, None] - hairlines).min(1, initial=np.inf) < distances.min(1)
    kept = (is_own | ~replaced.any(1)) & (positions > certain[0]) & (positions < certain[-1])
    positions = np.append(positions[kept], certain)
    probabilities = np.append((odds / (1 + odds))[kept], [0.99] * len(certain))
    return np.sort(positions), probabilities[positions.argsort()]


def _is_one_letter(columns: ColumnScores, edges: np.ndarray) -> bool:
    start, end = np.clip(edges.round().astype(int), 0, len(columns))
    return end > start and np.exp(columns.caseless[start:end, 1:]).mean(0).max() > 0.75


def _settle(scores: np.ndarray, where: np.ndarray, wrong: str, right: str) -> None:
    """In the chosen columns, moves the probability of each wrong character to its right twin."""
    if where.any():
        rows, losers, winners = where.nonzero()[0][:, None], _classes(wrong), _classes(right)
        scores[rows, winners] = np.logaddexp(scores[rows, winners], scores[rows, losers])
        scores[rows, losers] -= 5


@cache
def _classes(characters: str) -> np.ndarray:
    return np.array([strips.CLASS_OF[each] for each in characters])
