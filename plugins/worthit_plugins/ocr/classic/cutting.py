"""Cuts regions into words, and proposes the splits between their characters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from worthit.ocr import Word
from worthit_plugins.ocr.classic.columns import SURE, Columns, look, look_closely
from worthit_plugins.ocr.classic.frames import Frame

_LINE_MARGIN = 0.8  # In heights. The detector often stops a character short.
# With less sureness than these, at the first look and at the second, a stretch of a line holds no text.
_CLUTTER, _STILL_CLUTTER = 0.45, 0.55


def cut(image: np.ndarray, regions: Sequence[Word], parameters: np.ndarray, least: float) -> list[Word]:
    """The regions' words. One that is unclear in its line is looked at again, in a frame that fits it better."""
    lines = [region for region in regions if not region.single]
    seen = look(image, [Frame.around(line, image, _LINE_MARGIN) for line in lines], parameters)
    found: list[tuple[Word, Columns]] = []
    unclear = [region for region in regions if region.single]
    for line, columns in zip(lines, seen, strict=True):
        for start, end in columns.runs_of_text():
            own = columns.between(start - 2, end + 2)
            if own.sureness < _CLUTTER:
                continue
            word = columns.frame_of(start, end).word(line.confidence)
            if own.sureness > SURE:
                found.append((word, own))
            else:
                unclear.append(word)
    again = look(image, [Frame.around(word, image) for word in unclear], parameters)
    for word, columns in zip(unclear, again, strict=True):
        if word.single or columns.sureness > _STILL_CLUTTER:
            found.append((word, look_closely(image, columns)))
    return [_split(word, columns, least) for word, columns in found]


def _split(word: Word, columns: Columns, least: float) -> Word:
    positions, probabilities = columns.candidate_splits(least)
    chances = tuple(probabilities.tolist())
    return replace(word, splits=columns.to_x(positions), split_probabilities=chances, extra=columns)
