"""A small labelled page, for trying OCR stages and pipelines."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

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
