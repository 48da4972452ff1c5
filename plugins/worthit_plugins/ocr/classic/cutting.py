"""Cuts regions into words, and proposes the splits between their characters."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from worthit.ocr import Word
from worthit_plugins.ocr.classic.columns import SURE, ColumnScores, look, look_closely
from worthit_plugins.ocr.classic.frames import Frame
from worthit_plugins.ocr.classic.glyphs import Glyphs
from worthit_plugins.ocr.classic.spacing import guided, splits_of, words_of

_LINE_MARGIN = 0.8  # In heights. The detector often stops a character short.
# With less certainty than these, at the first look and at the second, a stretch of a line holds no text.
_CLUTTER, _STILL_CLUTTER = 0.45, 0.55


def cut(image: np.ndarray, regions: Sequence[Word], parameters: np.ndarray, least: float) -> list[Word]:
    """The regions' words. One that is unclear in its line is looked at again, in a frame that fits it better."""
    printed = [region for region in regions if isinstance(region.extra, Glyphs)]
    lines = [region for region in regions if not (region.single or isinstance(region.extra, Glyphs))]
    seen = look(image, [Frame.around(line, image, _LINE_MARGIN) for line in lines], parameters)
    found: list[tuple[Word, ColumnScores]] = []
    unclear = [region for region in regions if region.single]
    for line, columns in zip(lines, seen, strict=True):
        for start, end in columns.runs_of_text():
            own = columns.between(start - 2, end + 2)
            if own.certainty < _CLUTTER:
                continue
            word = columns.frame_of(start, end).word(line.confidence)
            if own.certainty > SURE:
                found.append((word, own))
            else:
                unclear.append(word)
    again = look(image, [Frame.around(word, image) for word in unclear], parameters)
    for word, columns in zip(unclear, again, strict=True):
        if word.single or columns.certainty > _STILL_CLUTTER:
            found.append((word, look_closely(image, columns)))
    return [
        *(_split(word, columns, *columns.candidate_splits(least)) for word, columns in found),
        *(
            _split(word.frame.word(), columns, *splits_of(columns, word, least))
            for word, columns in _printed_words(image, printed, parameters)
        ),
    ]


def _printed_words(
    image: np.ndarray, lines: Sequence[Word], parameters: np.ndarray
) -> list[tuple[Glyphs, ColumnScores]]:
    """The words of lines whose glyphs are known. Unclear ones, and lone characters, are also looked at alone."""
    found: list[tuple[Glyphs, ColumnScores]] = []
    seen = look(image, [Frame.around(line, image, 0.3) for line in lines], parameters)
    for line, columns in zip(lines, seen, strict=True):
        for word in words_of(line.extra, columns):
            edges = word.edges_in(columns.frame) * len(columns)
            found.append((word, guided(columns.between(int(edges[0, 0]) - 2, int(edges[-1, 1]) + 3), word)))
    unclear = [
        index for index, (word, own) in enumerate(found) if own.certainty < SURE or len(word.boxes) == 1
    ]
    again = look(image, [Frame.around(found[index][0].frame.word(), image) for index in unclear], parameters)
    for index, columns in zip(unclear, again, strict=True):
        word, own = found[index]
        found[index] = (
            word,
            max(guided(look_closely(image, columns), word), own, key=lambda each: each.certainty),
        )
    return [(word, columns) for word, columns in found if columns.certainty > _STILL_CLUTTER]


def _split(word: Word, columns: ColumnScores, positions: np.ndarray, probabilities: np.ndarray) -> Word:
    splits = columns.to_x(positions)
    return replace(word, splits=splits, split_probabilities=tuple(probabilities.tolist()), extra=columns)
