"""Reads regions of text, whichever way up they are, and cuts them into words.

The network gives probabilities for every 8 pixels of a strip. The text is the likeliest class of each step, without
repeats and blanks (greedy CTC decoding), so each character also has a place along the strip.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from worthit.ocr import Page, Word
from worthit_plugins.ocr.ppocr.networks import STRIP_HEIGHT, Recogniser
from worthit_plugins.ocr.ppocr.regions import Region
from worthit_plugins.ocr.ppocr.strips import ink_box, strip_of

# A line that is read with less confidence is also tried the other ways up.
_SURE = 0.9
_TURN_PENALTY = 0.1
_SPACE = 0.1
_MARGIN = 0.3


class _Character(NamedTuple):
    text: str
    x: float
    probability: float


@dataclass(frozen=True)
class _ReadLine:
    region: Region
    strip: np.ndarray
    characters: list[_Character]

    @property
    def confidence(self) -> float:
        return _confidence(self.characters)

    @property
    def evidence(self) -> float:
        """Grows with each well-read character, so that one lucky character does not beat a whole word."""
        return sum(each.probability**4 for each in self.characters if each.text != " ")


def recognise(page: Page, network: Recogniser, min_confidence: float) -> Page:
    read = partial(_read, network, page.image)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        lines = list(pool.map(lambda word: _best_way_up(read, _region(word, page)), page.words))
        if not page.cropped:
            lines = list(pool.map(partial(_with_the_page, read, _main_direction(lines)), lines))
    words: list[Word] = []
    for given, line in zip(page.words, lines, strict=True):
        if given.single:
            text = "".join(each.text for each in line.characters).strip()
            words.append(replace(given, text=text, confidence=line.confidence))
        elif line.characters and line.confidence >= min_confidence:
            words += _words(line, page.image)
    return page.with_words(words)


def _region(word: Word, page: Page) -> Region:
    region = Region.of(word)
    if page.cropped:
        return region
    # The network expects a margin. An outline has one, but may clip the end characters; a plain box is tight.
    margin = _MARGIN * region.thickness
    along, across = region.length >= region.height, region.length < region.height
    tight = word.corners is None
    return replace(
        region,
        length=region.length + margin * (along or tight),
        height=region.height + margin * (across or tight),
    )


def _best_way_up(read: Callable[[Region], _ReadLine], region: Region) -> _ReadLine:
    line = read(region)
    upright = region.height > 1.2 * region.length
    if line.confidence > _SURE and region.height < 2 * region.length:
        return line
    turns = (1, 3) if upright else (2,) if region.length > 1.5 * region.height else (1, 2, 3)
    other = max((read(region.turned(quarters)) for quarters in turns), key=lambda each: each.evidence)
    better = other.evidence > line.evidence + 0.5 and other.confidence > min(
        line.confidence + _TURN_PENALTY, _SURE
    )
    return other if better else line


def _main_direction(lines: list[_ReadLine]) -> complex:
    return sum(line.region.direction * line.evidence for line in lines) + 1


def _with_the_page(read: Callable[[Region], _ReadLine], direction: complex, line: _ReadLine) -> _ReadLine:
    """A line that can be read both ways, such as 6 or 9, goes the way that most of the page does."""
    along = max(map(line.region.turned, range(4)), key=lambda each: (each.direction / direction).real)
    if along.direction == line.region.direction:
        return line
    other = read(along)
    return other if other.evidence > 0.85 * line.evidence else line


def _read(network: Recogniser, image: np.ndarray, region: Region) -> _ReadLine:
    strip = strip_of(image, region)
    probabilities = network(strip)
    best, step = probabilities.argmax(axis=1), strip.shape[1] / len(probabilities)
    # Where the network hesitates between nothing and a space, a space is usually right.
    best[(best == 0) & (probabilities[:, -1] > _SPACE)] = len(network.alphabet) - 1
    edges = np.flatnonzero(np.diff(best, prepend=-1, append=-1)).tolist()
    characters = [
        _Character(
            network.alphabet[best[start]],
            step * (start + end) / 2,
            float(probabilities[start:end, best[start]].max()),
        )
        for start, end in pairwise(edges)
        if best[start]
    ]
    return _ReadLine(region, strip, characters)


def _words(line: _ReadLine, image: np.ndarray) -> Iterator[Word]:
    groups = [
        list(group)
        for space, group in groupby(line.characters, lambda each: each.text.isspace())
        if not space
    ]
    width, region = line.strip.shape[1], line.region
    cuts = [0, *((before[-1].x + after[0].x) / 2 for before, after in pairwise(groups)), width]
    for group, (start, end) in zip(groups, pairwise(cuts), strict=False):
        x0, y0, x1, y1 = map(float, ink_box(line.strip, start, group[0].x, group[-1].x, end))
        along, across = region.length / width, region.height / STRIP_HEIGHT
        offset = complex((x0 + x1 - width) * along, (y0 + y1 - STRIP_HEIGHT) * across) / 2
        place = Region(
            region.centre + region.direction * offset, region.direction, (x1 - x0) * along, (y1 - y0) * across
        )
        yield place.word(image, "".join(each.text for each in group), _confidence(group))


def _confidence(characters: list[_Character]) -> float:
    probabilities = [each.probability for each in characters if each.text != " "]
    return sum(probabilities) / max(len(probabilities), 1)
