import numpy as np
import pytest
from PIL import Image, ImageDraw

from support.pictures import font, ppocr_models, written
from worthit import registry
from worthit.ceiling import analyse
from worthit.ocr import Page, lines_of, overlap, tally
from worthit.testing.pages import sample_page

SMALL_PRINT = "Terms and conditions apply to every order"


@pytest.fixture(scope="module")
def pipeline():
    return registry.create("pipeline", f"ppocr:models={ppocr_models()}").build()


def read(pipeline, picture, cropped=False):
    page = pipeline(Page.of(np.asarray(picture), cropped=cropped))
    return [" ".join(word.text for word in line) for line in lines_of(page.words)]


def test_each_word_has_a_tight_box(pipeline):
    page, labels = sample_page()
    found = {word.text: word for word in pipeline(page).words}
    assert list(map(str.lower, sorted(found))) == ["daily", "fresh", "bread"]
    assert all(overlap(found[word.text].box, word.box) > 0.8 for word in labels.words)
    assert tally(list(found.values()), labels).f1 == 1


@pytest.mark.parametrize("degrees", [0, 20, 60, 90, 180, 270])
def test_any_rotation_and_letters_beyond_english(pipeline, degrees):
    lines = ["Größe Café Łódź", "Total 19.60", "69"]
    picture = written(*lines, size=(360, 200)).rotate(degrees, Image.BICUBIC, expand=True, fillcolor="white")
    assert read(pipeline, picture) == lines


def test_light_on_dark(pipeline):
    assert read(pipeline, written("Night bus", ink="yellow", ground="navy")) == ["Night bus"]


@pytest.mark.parametrize(
    ("size", "height", "ink"),
    [((640, 480), 9, "black"), ((2000, 1500), 11, "#aaa"), ((8000, 6000), 36, "black")],
)
def test_small_print_beside_a_headline(pipeline, size, height, ink):
    picture = written("SALE", size=size, height=size[0] // 5, at=(size[0] // 8, size[1] // 8))
    ImageDraw.Draw(picture).text((size[0] // 2, size[1] * 0.8), SMALL_PRINT, ink, font(height))
    assert read(pipeline, picture) == ["SALE", SMALL_PRINT]


def test_dense_small_print_keeps_its_lines_apart(pipeline):
    picture = Image.new("RGB", (1600, 1200), "white")
    for row in range(4):
        ImageDraw.Draw(picture).text((300, 400 + 13 * row), SMALL_PRINT, "black", font(11))
    assert read(pipeline, picture) == [SMALL_PRINT] * 4


def test_a_cropped_word_is_one_word_with_the_whole_box(pipeline):
    (word,) = pipeline(Page.of(np.asarray(written("Exit", size=(70, 40), at=(4, 2))), cropped=True)).words
    assert (word.text, word.box) == ("Exit", (0, 0, 70, 40))


@pytest.mark.parametrize("shape", [(5, 5), (15, 3000), (300, 400)])
def test_noise_holds_no_text(pipeline, shape):
    assert read(pipeline, np.random.default_rng(0).integers(100, 160, (*shape, 3), np.uint8)) == []


def test_true_boxes_are_read_as_they_are(pipeline):
    analysis = analyse(pipeline.replacing("detect", lambda page: page), [sample_page()])
    assert [analysis.baseline, *(row.score for row in analysis.stages)] == [0, 1, 1]


def test_a_tight_column_of_prices_on_a_large_page(pipeline):
    rows = [(f"Item number {row}", f"{row}8.90") for row in range(1, 8)]
    picture = Image.new("RGB", (1080, 1528), "white")
    for row, cells in enumerate(rows):
        for x, cell in zip((400, 690), cells, strict=True):
            ImageDraw.Draw(picture).text((x, 660 + 18 * row), cell, "black", font(15))
    assert read(pipeline, picture) == [" ".join(cells) for cells in rows]
