"""Pictures of what a pipeline saw: its heat map, boxes, character splits and text."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from worthit.errors import InputError
from worthit.ocr.images import ANNOTATED
from worthit.ocr.page import Labels, Page, Word
from worthit.ocr.scoring import is_scored, matched, normalise
from worthit.reporting import font
from worthit.storage import replacing

_READ, _RIGHT, _WRONG, _MISSED, _SPLIT, _HEAT = (
    "#0b63c4",
    "#12803c",
    "#d1242f",
    "#e08600",
    "#00e5ff",
    "#ffd400",
)


def annotated(page: Page) -> np.ndarray:
    """The image under the detector's heat map, with each word's outline, splits and text."""
    longest = min(max(*page.image.shape[:2], 640), 2400)
    picture, scale = _resized(page.image, longest)
    if page.heat_map is not None:
        heat = Image.fromarray((np.clip(page.heat_map, 0, 1) * 110).astype(np.uint8))
        picture.paste(_HEAT, mask=heat.resize(picture.size, Image.Resampling.BILINEAR))
    pen = ImageDraw.Draw(picture)
    for word in page.words:
        probabilities = word.split_probabilities or (1.0,) * len(word.splits or ())
        for x, probability in zip(word.splits or (), probabilities, strict=False):
            top, bottom = word.box[1] * scale, word.box[3] * scale
            # A doubtful split is a short tick.
            pen.line([x * scale, bottom - probability * (bottom - top), x * scale, bottom], _SPLIT)
    _draw_words(picture, scale, ((word, _READ) for word in page.words))
    return np.asarray(picture)


def save_annotated(page: Page, source: Path, folder: Path) -> Path:
    """Saves the annotated picture under a name of its source's that no file in the folder has yet."""
    names = (f"{source.stem[:200]}{f'-{copy}' * (copy > 1)}{ANNOTATED}" for copy in count(1))
    path = next(folder / name for name in names if not (folder / name).exists())
    try:
        with replacing(path) as partial:
            Image.fromarray(annotated(page)).save(partial, "PNG", compress_level=1)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    return path


def marked(page: Page, labels: Labels) -> np.ndarray:
    """A small picture with right words in green, wrong ones in red, and those that were missed in orange."""
    picture, scale = _resized(page.image, 240 if page.cropped else 640)
    protocol, missed = labels.protocol, []
    words = [word for word in page.words if page.cropped or is_scored(word.text, protocol)]
    if labels.measure == "scene":
        truth = [word for word in labels.words if is_scored(word.text, protocol)]
        right, found = matched(words, truth, protocol), matched(truth, words, protocol)
        missed = [(Word(word.box), _MISSED) for place, word in enumerate(truth) if place not in found]
    else:
        written = {normalise(text, protocol) for text in [labels.text, *labels.text.split()]}
        right = {place for place, word in enumerate(words) if normalise(word.text, protocol) in written}
    read = [(word, _RIGHT if place in right else _WRONG) for place, word in enumerate(words)]
    _draw_words(picture, scale, missed + read, smallest=14)
    return np.vstack([np.asarray(picture), _key(picture.width)])


@lru_cache(maxsize=16)
def _key(width: int) -> np.ndarray:
    """A strip that says what the colours mean."""
    strip = Image.new("RGB", (width, 22), "white")
    for place, (text, colour) in enumerate([("right", _RIGHT), ("wrong", _WRONG), ("missed", _MISSED)]):
        ImageDraw.Draw(strip).text((74 * place, 3), f"■ {text}", colour, font(14))
    return np.asarray(strip)


def _resized(image: np.ndarray, longest: int) -> tuple[Image.Image, float]:
    scale = longest / max(image.shape[:2])
    size = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    return Image.fromarray(image).resize(size, Image.Resampling.BILINEAR, reducing_gap=2), scale


def _draw_words(
    picture: Image.Image, scale: float, words: Iterable[tuple[Word, str]], smallest: int = 9
) -> None:
    pen = ImageDraw.Draw(picture)
    for word, colour in words:
        x0, y0, x1, y1 = (edge * scale for edge in word.box)
        thickness = min(x1 - x0, y1 - y0)
        pen.polygon(
            [(x * scale, y * scale) for x, y in word.outline], outline=colour, width=1 + (thickness > 24)
        )
        if text := " ".join(word.text.split()):
            size = int(max(min(thickness / 2, max(picture.size) / 60 + 6), smallest))
            place = max(x0, 0), max(y0 - size - 2, 0)
            pen.rectangle(pen.textbbox(place, text, font(size)), colour)
            pen.text(place, text, "white", font(size))
