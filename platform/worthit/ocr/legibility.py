"""Notices when a pipeline could not really read a page, and reads one that is not upright the right way up."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from worthit.ceiling import Pipeline, Stage
from worthit.findings import Finding
from worthit.ocr.page import Page, Word

_SURE = 0.9
# A page is legible when this share of the characters read, and of those that its lines have room for, is sure.
_SHARE_READ, _SHARE_FOUND = 0.75, 0.6
_FEWEST_CHARACTERS = 6
_TRIED_LINES = 2
_ORDINARY_CASE = re.compile("[A-Z]+s?|[a-z]+|[a-z]?([A-Z][a-z]+)+[A-Z]*")  # DVDs, word, iPhone, McDonald.
_POSITIONS = {1: "on its side", 2: "upside down", 3: "on its side"}


def read_upright(pipeline: Pipeline, given: Page) -> tuple[Page, list[Finding]]:
    """The pipeline's output, in the coordinates of the given image, and what there is to say about it."""
    detects = pipeline.stages[0].name == "detect"
    rest = pipeline.stages[detects:]
    found = _through(pipeline.stages[:detects], given)
    page = _through(rest, found)
    lines = sorted((x for x in found.words if _length(x) > 2.5 and x.confidence > 0.8), key=_length)
    read, sure, room = _count(page.words), _sure(page.words), sum(map(_length, lines))
    # Text on its side is found as many short fragments.
    fragments = sum(_length(line) < 1.5 for line in found.words)
    on_side = fragments >= max(0.5 * len(found.words), _FEWEST_CHARACTERS, sure)
    doubtful = max(read, room) >= _FEWEST_CHARACTERS and not _is_legible(page.words, lines)
    if given.cropped or not (doubtful or on_side):
        return page, []
    # A few of the lines that were found serve for a quick trial upside down. On its side, they must be found anew.
    sample = [] if sure >= max(_SHARE_READ * read, _FEWEST_CHARACTERS) else lines[-_TRIED_LINES:]
    upside_down = sample and _is_legible(_through(rest, _turned(found.with_words(sample), 2)).words, sample)
    for quarters in [2] if upside_down else [1, 3] * on_side:
        turned = pipeline(_turned(given, quarters))
        if _is_legible(turned.words) and _sure(turned.words) > 1.2 * sure + 3:
            message = f"The text is {_POSITIONS[quarters]}, so it was read with the image turned."
            action, evidence = "Upright images are read faster.", {"degrees": 90 * quarters}
            back = replace(_turned(turned, -quarters), image=given.image)
            return back, [Finding("ocr-turned", message, action, evidence)]
    if not doubtful:
        return page, []
    share = sure / max(read, room)
    return page, [
        Finding(
            "ocr-illegible",
            f"Only {share:.0%} of the text was read with confidence, so do not trust this reading. "
            "It may be in a script that the pipeline does not know, or too small or blurred.",
            "Try another --pipeline, or a sharper picture.",
            {"share": share},
        )
    ]


def _through(stages: Sequence[Stage], page: Page) -> Page:
    for stage in stages:
        page = stage.run(page)
    return page


def _is_legible(words: Sequence[Word], lines: Sequence[Word] = ()) -> bool:
    are_spaced_out = _sure(words) == len(words) > 1
    room = 0 if are_spaced_out else sum(map(_length, lines))
    return _sure(words) >= max(_SHARE_READ * _count(words), _SHARE_FOUND * room)


def _count(words: Iterable[Word]) -> int:
    return sum(len(word.text) for word in words)


def _sure(words: Iterable[Word]) -> int:
    """How many characters were read with confidence."""
    return _count(word for word in words if word.confidence > _SURE and not _is_jumbled(word.text))


def _is_jumbled(text: str) -> bool:
    """Letters of another script are read as their Latin doubles, whichever case or digit that takes."""
    runs = re.findall("[A-Za-z]{4,}", text)
    return bool(re.search(r"[a-z]\d[a-z]{2}", text)) or not all(map(_ORDINARY_CASE.fullmatch, runs))


def _length(word: Word) -> float:
    """In its own heights, which is about the fewest characters that it holds."""
    first, second, _, last = word.outline
    return math.dist(first, second) / max(math.dist(first, last), 1)


def _turned(page: Page, quarters: int) -> Page:
    """Anticlockwise. A word that has been read keeps its direction, and a region that has not is level again."""
    import cv2

    height, width = page.image.shape[:2]
    image = cv2.rotate(
        page.image,
        (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)[-quarters % 4 - 1],
    )
    before, after = complex(width, height) / 2, complex(*image.shape[1::-1]) / 2
    words = []
    for word in page.words:
        points = (np.array(word.outline) @ [1, 1j] - before) * (-1j) ** quarters + after
        points = points if word.text else np.roll(points, -quarters)
        xs, ys = points.real.tolist(), points.imag.tolist()
        box, corners = (min(xs), min(ys), max(xs), max(ys)), tuple(zip(xs, ys, strict=True))
        words.append(Word(box, word.text, word.confidence, word.single, corners=corners))
    heat_map = None if page.heat_map is None else np.rot90(page.heat_map, quarters)
    return Page(image, tuple(words), heat_map)
