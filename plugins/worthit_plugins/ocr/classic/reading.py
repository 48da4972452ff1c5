"""Turns a region and its candidate splits into words, each with a confidence."""

import math
import re
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

import numpy as np

from worthit.ocr import Word
from worthit_plugins.ocr.classic import strips
from worthit_plugins.ocr.classic.beam import search
from worthit_plugins.ocr.classic.columns import SURE, ColumnScores, look, look_closely
from worthit_plugins.ocr.classic.frames import Frame, unrepeated

_LEAST_SPLIT = 0.03


@dataclass(frozen=True, eq=False)
class Evidence:
    """What spelling correction may consult: the columns that a word was read from, and its other readings."""

    columns: ColumnScores
    alternatives: tuple[str, ...]


def read(image: np.ndarray, region: Word, parameters: np.ndarray, beam: int, language: float) -> list[Word]:
    columns = region.extra
    if not (isinstance(columns, ColumnScores) and _same(columns.parameters, parameters)):
        columns = look_closely(image, *look(image, [Frame.around(region, image)], parameters))
    if region.splits:
        positions = np.sort(columns.frame.share_at(np.array(region.splits))) * len(columns)
        probabilities = np.array(region.split_probabilities or [1.0] * len(positions))
    else:
        positions, probabilities = columns.candidate_splits(_LEAST_SPLIT)
    readings = search(columns, positions, probabilities, beam, language)
    best = readings[0]
    evidence = Evidence(columns, tuple(reading.text.replace(" ", "") for reading in readings))
    spans = [match.span() for match in re.finditer(r"\S.*\S|\S" if region.single else r"\S+", best.text)]
    words = []
    for start, end in spans:
        text, splits = best.text[start:end], np.array(best.splits[start : end + 1])
        confidence = _confidence(columns, text, splits)
        splits = splits[[character != " " for character in text] + [True]]
        place = region if region.single else _within(columns.frame_of(splits[0], splits[-1]).word(), image)
        words.append(
            replace(
                place,
                text=text.replace(" ", ""),
                confidence=confidence,
                splits=columns.to_x(splits),
                split_probabilities=None,
                extra=evidence if len(spans) == 1 else None,
            )
        )
    return words or ([Word(region.box, confidence=0.0, single=True)] if region.single else [])


def without_overlaps(words: list[Word]) -> list[Word]:
    """Where two readings claim the same place, a traced one stays, or else the one with more sure characters."""
    traced = [isinstance(word.extra, Evidence) and word.extra.columns.traced for word in words]
    merits = np.array([word.confidence**3 * len(word.text) for word in words])
    merits[np.array(traced, bool) & (np.array([word.confidence for word in words]) > SURE)] += 100
    kept = set(unrepeated([Frame.of(word) for word in words], merits, limit=0.45, size_ratio=np.inf))
    return [word for index, word in enumerate(words) if word.single or index in kept]


def _same(first: np.ndarray, second: np.ndarray) -> bool:
    return first is second or np.array_equal(first, second)


def _confidence(columns: ColumnScores, text: str, splits: np.ndarray) -> float:
    """The geometric mean, over the characters, of the probability in the middle half of each."""
    caseless, logs = columns.caseless, []
    for character, (start, end) in zip(text, pairwise(splits.tolist()), strict=True):
        first = min(int(0.75 * start + 0.25 * end), len(columns) - 1)
        middle = caseless[first : int(0.25 * start + 0.75 * end) + 1, strips.CLASS_OF.get(character, 0)]
        logs.append(fmean(middle.tolist()))
    # Rows of holes and railings read as O and I, so a word of little else has to be clearer to be believed.
    is_pattern = len(text) > 3 and sum(character in "OoDQIli" for character in text) >= 0.75 * len(text)
    confidence = min(math.exp(fmean(logs) * (4 if is_pattern else 1)), 1.0)
    # Traced ink is surely there, so a doubt between two like characters counts for less.
    return (confidence * columns.certainty) ** 0.5 if columns.traced and confidence < SURE else confidence


def _within(word: Word, image: np.ndarray) -> Word:
    height, width = image.shape[:2]
    x0, y0, x1, y1 = map(min, map(max, word.box, (0, 0, 1, 1)), (width - 1, height - 1, width, height))
    return replace(word, box=(x0, y0, x1, y1))
