"""A small labelled page, for trying OCR stages and pipelines, and the comparison of their outputs."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from worthit.ceiling import Value
from worthit.ocr import Labels, Page, Word


def sample_page() -> tuple[Page, Labels]:
    """Three words in black on white, with their boxes and character splits."""
    picture, font = Image.new("RGB", (320, 160), "white"), ImageFont.load_default(36)
    pen, words = ImageDraw.Draw(picture), []
    for x, y, text in (24, 24, "Fresh"), (160, 24, "bread"), (24, 90, "DAILY"):
        pen.text((x, y), text, "black", font)
        box = pen.textbbox((x, y), text, font)
        inner = (x + font.getlength(text[:end]) for end in range(1, len(text)))
        words.append(Word(box, text, splits=(box[0], *inner, box[2])))
    return Page.of(np.array(picture)), Labels(Path("sample.png"), tuple(words))


def same(first: Any, second: Any) -> bool:
    """Pages by their text and rounded boxes, and anything else by content."""
    if isinstance(first, Page) and isinstance(second, Page):
        first, second = (
            [(word.text, *map(round, word.box)) for word in page.words] for page in (first, second)
        )
    return not is_comparable(first) or Value.of(first).digest == Value.of(second).digest


def is_comparable(value: Any) -> bool:
    return Value.of(value).digest == Value.of(value).digest
