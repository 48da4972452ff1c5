"""Seeded pictures of clean print, drawn by Pillow alone: signs, forms, price lists, spaced and lone characters."""

import random
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

# The stages' constants were chosen on the first set of fonts, with seeds under 1,000. None is Pillow's own font.
TUNING_FONTS = ("DejaVuSans", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono", "STIXGeneral")
HELD_OUT_FONTS = (None, "DejaVuSerif-Bold", "DejaVuSansMono-Bold", "DejaVuSans-Oblique", "STIXGeneralBol")

_TEXT = """garden centre open sunday closed exit entrance office quiet zone parking only fresh bread daily way out keep
clear fire door no entry platform gate wet floor staff room library museum tickets welcome to the market
coffee tea juice water milk orange apple jam pizza soup salad of in at on up visitors yard union village
queue here lift stairs bus stop hotel kitchen delivery green road west john oliver quality value"""
_WORDS = _TEXT.split()
_FIELDS = ("Name", "Date", "Room", "Phone", "Order", "Total", "Seat", "Age", "Code", "Floor", "Qty", "Time")
_VALUES = (
    "9",
    "9",
    "99",
    "999",
    "99999",
    "99/99/2099",
    "99:99",
    "999-9999",
    "A9",
    "AA-999",
    "9.9",
    "w",
    "w w",
)
_PRICES = ("9.99", "99.99", "$9.99", "$99", "£9.99", "€9,99", "9", "99%", "$9,999.99")
_CAPITALS = "ABCDEFGHJKLMNPQRSTUVWXYZ"  # Out of a word, nobody can tell I from l, or O from 0.
_COLOURS = [("black", "white")] * 4 + [
    ("white", "black"),
    ("white", "navy"),
    ("#222", "#ffd400"),
    ("#b00", "white"),
    ("white", "#176b2c"),
    ("#555", "#eee"),
]


def font_of(name, size):
    if name is None:
        return ImageFont.load_default(size)
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf", name).with_suffix(".ttf"), size)


def _filled(pattern, rng):
    choices = {"9": "0123456789", "A": _CAPITALS, "w": [word.capitalize() for word in _WORDS]}
    return "".join(rng.choice(choices.get(symbol, symbol)) for symbol in pattern)


def _sign(rng):
    case = rng.choice([str.title, str.title, str.upper, str.capitalize])
    lines = [case(" ".join(rng.sample(_WORDS, rng.randint(1, 3)))) for _ in range(rng.randint(1, 3))]
    if rng.random() < 0.3:
        lines[-1] += _filled(rng.choice([" 9", " 99", " A"]), rng)
    return [[line] for line in lines], (24, 150)


def _form(rng):
    return [[f"{field}:", _filled(rng.choice(_VALUES), rng)] for field in rng.sample(_FIELDS, 5)], (15, 44)


def _prices(rng):
    price = rng.choice(_PRICES)
    return [[_filled(rng.choice(["w", "w w", "9 w"]), rng), _filled(price, rng)] for _ in range(4)], (15, 60)


def _spaced(rng):
    characters = rng.choices(rng.choice(["123456789", "0123456789", _CAPITALS]), k=rng.randint(2, 6))
    return [[(" " * rng.randint(1, 3)).join(characters)]], (20, 120)


def _lone(rng):
    return [[rng.choice(rng.choice(["123456789", "123456789", _CAPITALS]))]], (20, 200)


KINDS = {"signs": _sign, "forms": _form, "prices": _prices, "spaced": _spaced, "lone": _lone}


def clean_print(kind, seed, fonts=HELD_OUT_FONTS):
    """A picture, and its text with a line for each row."""
    rng = random.Random(f"{kind} {seed}")
    rows, (smallest, largest) = KINDS[kind](rng)
    size = round(smallest * (largest / smallest) ** rng.random())
    name, (ink, ground) = rng.choice(fonts), rng.choice(_COLOURS)
    if name is None:  # It has only ASCII.
        rows = [[cell.replace("£", "$").replace("€", "$") for cell in row] for row in rows]
    font, pitch, gap = font_of(name, size), size * rng.uniform(1.2, 2), size * rng.uniform(0.8, 5)
    widths = [max(map(font.getlength, column)) + gap for column in zip(*rows, strict=True)]
    left, top, right, bottom = (size * rng.uniform(0.25, 2.5) for _ in range(4))
    shape = left + sum(widths) - gap + right, top + pitch * (len(rows) - 1) + size + bottom
    picture = Image.new("RGB", tuple(map(round, shape)), ground)
    pen, ruled = ImageDraw.Draw(picture), kind == "forms" and pitch > 1.6 * size
    for number, row in enumerate(rows):
        y = top + number * pitch
        for column, cell in enumerate(row):
            pen.text((left + sum(widths[:column]), y), cell, ink, font)
        if ruled:
            pen.line([left, y + 1.35 * size, shape[0] - right, y + 1.35 * size], ink)
    return picture, "\n".join(" ".join(" ".join(row).split()) for row in rows)
