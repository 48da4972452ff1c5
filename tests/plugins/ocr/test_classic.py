"""The shipped weights, on Pillow's own font, which they were not trained on."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

from support.clean_print import KINDS, clean_print
from support.pictures import written
from worthit import InputError, registry
from worthit.ocr import OcrWeights, Page, lines_of, overlap
from worthit.testing.pages import sample_page
from worthit_plugins.ocr.classic.weights import SHIPPED


def read(image, spec="classic", cropped=False):
    return registry.create("pipeline", spec).build()(Page.of(np.asarray(image), cropped=cropped))


def text_of(page):
    return "\n".join(" ".join(word.text for word in line) for line in lines_of(list(page.words)))


def sign(text, size, shape=(640, 360), ink="black", ground="white"):
    picture = Image.new("RGB", shape, ground)
    centre = shape[0] / 2, shape[1] / 2
    ImageDraw.Draw(picture).multiline_text(centre, text, ink, ImageFont.load_default(size), "mm", size // 3)
    return picture


def doodled(seed):
    rng, picture = np.random.default_rng(seed), sign("i.l, 1 - O", 12 + seed % 40, (240, 120))
    pen = ImageDraw.Draw(picture)
    for x, y, width, height in rng.integers(0, (240, 120, 40, 40), (seed % 9, 4)).tolist():
        rng.choice([pen.line, pen.rectangle, pen.ellipse])((x, y, x + width, y + height), fill="black")
    return picture


def test_words_boxes_splits_and_heat_map():
    given_page, labels = sample_page()
    page = read(given_page.image)
    assert text_of(page) == "Fresh bread\nDAILY"
    for truth in labels.words:
        (word,) = (word for word in page.words if word.text == truth.text)
        assert overlap(word.box, truth.box) > 0.7
        np.testing.assert_allclose(word.splits, truth.splits, atol=5)
    heat = np.asarray(Image.fromarray(page.heat_map).resize((320, 160)))
    assert heat[46, 60] > 0.5 > heat[140, 280]


@pytest.mark.parametrize("size", [13, 24, 60, 110])
def test_text_of_any_size(size):
    assert text_of(read(sign("Platform 24", size, (700, 400)))) == "Platform 24"


@pytest.mark.parametrize(("ink", "ground"), [("white", "navy"), ("#999", "#bbb"), ("yellow", "red")])
def test_text_of_any_colour(ink, ground):
    assert text_of(read(sign("Open today", 44, ink=ink, ground=ground))) == "Open today"


@pytest.mark.parametrize("kind", KINDS)
def test_clean_print_reads_right(kind):
    pictures = [clean_print(kind, seed) for seed in range(2000, 2012)]
    wrong = [(text, got) for picture, text in pictures if (got := text_of(read(picture))) != text]
    assert len(wrong) <= 2 * (kind in ("forms", "prices")), wrong


@pytest.mark.parametrize(
    ("lines", "height", "size"),
    [
        (["Garden Centre", "Open Sunday"], 90, (900, 420)),
        (["1   4   7", "2   6   9"], 40, (400, 200)),
        (["7"], 80, (120, 140)),
        (["3 Juice 1,111.11", "0 Tea 14%"], 30, (400, 160)),
    ],
)
def test_no_character_of_clean_print_is_lost_or_joined(lines, height, size):
    page = read(written(*lines, height=height, size=size))
    assert text_of(page).split("\n") == [" ".join(line.split()) for line in lines]


def test_spaced_letters_that_spell_a_word_are_one():
    assert text_of(read(sign("O P E N\nB C D F", 40))) == "OPEN\nB C D F"


def test_punctuation_digits_and_close_lines():
    text = "Total: $42.50\nThank you Maria\nCall 555-0137"
    assert text_of(read(sign(text, 32))) == text


@pytest.mark.parametrize("degrees", [-12, 12])
def test_tilted_text(degrees):
    page = read(sign("Keep clear", 48).rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white"))
    assert sorted(word.text for word in page.words) == ["Keep", "clear"]
    assert all(word.corners for word in page.words)


def test_a_cropped_word_is_read_whole():
    (word,) = read(sign("Garden", 40, (150, 44)), cropped=True).words
    assert (word.text, word.box) == ("Garden", (0, 0, 150, 44))


@pytest.mark.parametrize("spec", ["classic:segment=none", "classic:correct=none"])
def test_the_optional_stages_can_be_left_out(spec):
    assert text_of(read(sign("Way out", 40), spec)) == "Way out"


def test_nothing_is_read_where_nothing_is_written():
    noise = np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8)
    assert read(noise).words == read(np.full_like(noise, 200)).words == ()


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(5, 90), st.integers(5, 300), st.booleans())
def test_any_slice_of_a_picture_gives_sound_words(height, width, cropped):
    for word in read(sample_page()[0].image[30 : 30 + height, 20 : 20 + width], cropped=cropped).words:
        x0, y0, x1, y1 = word.box
        assert 0 <= x0 < x1 <= width
        assert 0 <= y0 < y1 <= height
        assert 0 <= word.confidence <= 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_plain_shapes_among_print_break_nothing(seed):
    assert all(0 <= word.confidence <= 1 for word in read(doodled(seed)).words)


def test_weights_that_cannot_be_used_are_refused(tmp_path):
    with pytest.raises(InputError, match="There is no ocr-weights"):
        read(sign("A", 9), f"classic:model={tmp_path}")
    OcrWeights("classic", {"reader": np.zeros(3)}).save(tmp_path)
    with pytest.raises(InputError, match="do not fit"):
        read(sign("A", 9), f"classic:model={tmp_path}")


def test_the_shipped_weights_are_small_and_from_rendered_text():
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 15e6
    assert {part["data"] for part in OcrWeights.load(SHIPPED).origin.values()} == {"rendered"}


def test_reading_loads_no_framework(tmp_path):
    sign("Exit", 50).save(tmp_path / "exit.png")
    code = (
        "import sys; from worthit.ocr import Reader; print(next(Reader('classic').read(sys.argv[1])).text, "
        "{'torch', 'onnxruntime', 'prefect', 'mlflow', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "exit.png"], capture_output=True, text=True)
    assert done.stdout.strip() == "Exit set()", done.stderr
