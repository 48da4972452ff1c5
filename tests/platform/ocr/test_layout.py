import cmath
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from worthit.ocr import Word, lines_of


def line(text, x, y, slope=0):
    """Words 40 wide and 10 high, 5 apart."""
    places = [(x + 45 * place, y + slope * 45 * place) for place in range(len(text.split()))]
    return [Word((x, y, x + 40, y + 10), word) for (x, y), word in zip(places, text.split(), strict=True)]


def texts(words):
    return [" ".join(word.text for word in each) for each in lines_of(words)]


LEFT, RIGHT = ([f"{side}{row} b c d e" for row in range(5)] for side in "LR")
TITLE, FOOTER = "a title across both of the columns", "and a footer across both of them"
ARTICLE = [
    *line(TITLE, 60, 0),
    *(word for row, text in enumerate(LEFT) for word in line(text, 0, 20 + 14 * row)),
    *(word for row, text in enumerate(RIGHT) for word in line(text, 250, 22 + 14 * row)),
    *line(FOOTER, 60, 100),
]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.permutations(ARTICLE), st.floats(-3.14, 3.14))
def test_columns_of_prose_are_read_in_turn_at_any_angle(words, angle):
    def turned(word):
        corners = [complex(*corner) * cmath.exp(1j * angle) for corner in word.outline]
        return replace(word, corners=tuple((corner.real, corner.imag) for corner in corners))

    assert texts(list(map(turned, words))) == [TITLE, *LEFT, *RIGHT, FOOTER]


def test_a_receipt_is_read_in_rows():
    words = [
        w
        for row in range(8)
        for w in line(f"{row} big red apples", 0, 14 * row) + line("9.00", 400, 14 * row + 2)
    ]
    assert texts(words) == [f"{row} big red apples 9.00" for row in range(8)]


def test_sloping_lines_with_level_boxes_stay_apart():
    assert texts(line("a b c d e f g h", 0, 0, 0.08) + line("i j k l m n o p", 0, 14, 0.08)) == [
        "a b c d e f g h",
        "i j k l m n o p",
    ]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 60)] * 4), max_size=40))
def test_every_word_comes_out_once(boxes):
    words = [Word((x, y, x + width, y + height), str(n)) for n, (x, y, width, height) in enumerate(boxes)]
    assert sorted(" ".join(texts(words)).split()) == sorted(word.text for word in words)
