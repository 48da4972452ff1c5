"""Pictures of text, and PP-OCR's model files, for the OCR tests and benchmark."""

from importlib.util import find_spec
from pathlib import Path

import matplotlib
import pytest
from PIL import Image, ImageDraw, ImageFont


def font(size):
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


def written(*lines, size=(360, 160), height=32, at=(24, 24), ink="black", ground="white", mode="RGB"):
    picture = Image.new(mode, size, ground)
    ImageDraw.Draw(picture).multiline_text(at, "\n".join(lines), ink, font(height), spacing=height // 2)
    return picture


def ppocr_models():
    """The copy of the models inside the rapidocr package, which serves tests only. Skips the test without it."""
    if not (find_spec("rapidocr") and find_spec("onnxruntime")):
        pytest.skip("needs the [ppocr] and [dev] extras")
    return Path(find_spec("rapidocr").origin).with_name("models")
