"""Puts words in reading order: along each row, down the page, and one column of prose after another.

Rows of a table or a receipt stay rows, since their cells are too short to be prose.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from worthit.ocr.page import Word

_PROSE_WORDS = 4
_COLUMN_LINES = 3
_WORD_GAP = 1.2  # In heights of the text. A wider gap parts two cells, or two columns.


@dataclass
class _Run:
    """Words that follow one another. `boxes` are theirs, turned so that the text is level."""

    words: list[Word]
    boxes: list[np.ndarray]

    @property
    def left(self) -> float:
        return self.boxes[0][0]

    @property
    def right(self) -> float:
        return self.boxes[-1][2]

    @property
    def middle(self) -> float:
        return sum(box[1] + box[3] for box in self.boxes) / (2 * len(self.boxes))


def lines_of(words: Sequence[Word]) -> list[list[Word]]:
    """The words as lines of text, in the order that a person reads them."""
    runs = [_Run([word], [box]) for word, box in zip(words, _levelled(words), strict=True)]
    return [line.words for line in _ordered(_chained(runs, _WORD_GAP))]


def _levelled(words: Sequence[Word]) -> list[np.ndarray]:
    if not words:
        return []
    outlines = np.array([word.outline for word in words]) @ [1, 1j]
    tops = outlines[:, 1] - outlines[:, 0]
    # The direction that most of the text runs in, unmoved by a few words that run in another.
    near = np.abs(np.angle(tops[:, None] * tops[:: 1 + len(tops) // 200].conj())) < 0.1
    direction = tops[near[:, (np.abs(tops) @ near).argmax()]].sum()
    turned = outlines * np.exp(-1j * np.angle(direction))
    return list(np.c_[turned.real.min(1), turned.imag.min(1), turned.real.max(1), turned.imag.max(1)])


def _chained(runs: list[_Run], widest_gap: float) -> list[_Run]:
    """Joins each run to the one on its left that is most nearly level with it, so a line may slope or curve."""
    chains: list[_Run] = []
    ends = np.empty((len(runs), 4))
    for run in sorted(runs, key=lambda run: run.left):
        x0, y0, x1, y1 = run.boxes[0]
        _, top, right, bottom = ends[: len(chains)].T
        heights = np.maximum(bottom - top, y1 - y0) + 1e-9
        shared = np.minimum(bottom, y1) - np.maximum(top, y0)
        fits = (shared > 0.5 * np.minimum(bottom - top, y1 - y0)) & (right < (x0 + x1) / 2)
        fits &= x0 - right < widest_gap * heights
        place = int(np.where(fits, shared / heights, -1).argmax()) if fits.any() else len(chains)
        if place == len(chains):
            chains.append(_Run([], []))
        chains[place].words += run.words
        chains[place].boxes += run.boxes
        ends[place] = run.boxes[-1]
    return chains


def _ordered(runs: list[_Run]) -> list[_Run]:
    gutter = _gutter(runs)
    if gutter is None:
        return sorted(_chained(runs, math.inf), key=lambda row: row.middle)
    # What crosses the gutter, such as a title, parts the columns above it from those below.
    crossing = sorted((run for run in runs if run.left < gutter < run.right), key=lambda run: run.middle)
    lines = []
    for place, (top, bottom) in enumerate(pairwise([-math.inf, *(run.middle for run in crossing), math.inf])):
        band = [run for run in runs if top <= run.middle < bottom]
        lines += _ordered([run for run in band if run.right <= gutter])
        lines += _ordered([run for run in band if run.left >= gutter and run.right > gutter])
        lines += crossing[place : place + 1]
    return lines


def _gutter(runs: list[_Run]) -> float | None:
    """The x between two columns of prose that stand side by side, if there are any."""
    prose = [run for run in runs if len(run.words) >= _PROSE_WORDS]
    if len(prose) < 2 * _COLUMN_LINES:
        return None
    left, right, middle, height = np.array(
        [(run.left, run.right, run.middle, run.boxes[0][3] - run.boxes[0][1]) for run in prose]
    ).T
    level = np.abs(middle[:, None] - middle) < height
    best, most = None, _COLUMN_LINES - 1.0
    for x in np.unique(right)[:: 1 + len(prose) // 200] + 1e-6:
        before, after = right < x, left > x
        support = level[np.ix_(after, before)].any(axis=1).sum() - 0.25 * (~before & ~after).sum()
        if support > most:
            best, most = float(x), support
    return best
