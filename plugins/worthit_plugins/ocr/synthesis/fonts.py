"""Finds the fonts that can write English, and keeps their rendered glyphs."""

import re
import string
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib import font_manager, ft2font
from PIL import Image, ImageDraw, ImageFont

from worthit import InputError
from worthit_plugins.ocr.synthesis.language import ALPHABET, package_file
from worthit_plugins.ocr.synthesis.sampling import pick_weighted

EM = 44  # Pixels. Glyphs are rendered once at this size, and pictures of them are resized.

# These map the codes of letters to symbols, key caps or ornaments.
_NOT_LETTERS = re.compile(
    r"symbol|dingbat|dings|math|emoji|icon|key(board|font)|initials|last ?resort|D050000L|^cm(ex|sy|mi)", re.I
)


@dataclass(frozen=True)
class Glyph:
    """A character's coverage, placed relative to the pen on the baseline."""

    mask: np.ndarray
    left: int
    top: int
    advance: float


class Font:
    """One face of a family. Raises `OSError` or `RuntimeError` for a file that is no scalable font."""

    def __init__(self, path: Path) -> None:
        face = ft2font.FT2Font(str(path))
        self.characters = frozenset(c for c in ALPHABET if face.get_char_index(ord(c)))
        self.name = f"{face.family_name} {face.style_name}"
        self._face = ImageFont.truetype(path, EM, layout_engine=ImageFont.Layout.BASIC)
        self._glyphs: dict[str, Glyph] = {}

    def writes_english(self) -> bool:
        return (
            self.characters.issuperset(string.ascii_letters + string.digits)
            and not _NOT_LETTERS.search(self.name)
            # Hairline faces vanish when they are shrunk.
            and all(self.glyph(character).mask.mean() > 36 for character in "aZ5")
        )

    def glyph(self, character: str) -> Glyph:
        if character not in self._glyphs:
            left, top, right, bottom = map(int, self._face.getbbox(character, anchor="ls"))
            canvas = Image.new("L", (max(right - left, 1), max(bottom - top, 1)))
            ImageDraw.Draw(canvas).text((-left, -top), character, 255, self._face, anchor="ls")
            # The box reaches to the baseline even where the ink, like a hyphen's, does not.
            ink = canvas.getbbox() or (0, 0, 1, 1)
            mask, advance = np.asarray(canvas.crop(ink)), self._face.getlength(character)
            self._glyphs[character] = Glyph(mask, left + ink[0], top + ink[1], advance)
        return self._glyphs[character]


class FontSet:
    """Fonts to draw from. Large families do not crowd out small ones, and upright, bold faces come up most."""

    def __init__(self, fonts: list[Font]) -> None:
        self.fonts = fonts
        families = [font.name.split()[0] for font in fonts]
        sizes = Counter(families)
        rare = [bool(re.search("italic|oblique|thin|hairline|light|mono", f.name, re.I)) for f in fonts]
        bold = [bool(re.search("bold|black|heavy", font.name, re.I)) for font in fonts]
        weights = np.where(rare, 0.3, 1.0) * np.where(bold, 1.4, 1.0)
        self._weights = np.cumsum(weights / np.sqrt([sizes[name] for name in families]))

    def pick(self, rng: np.random.Generator) -> Font:
        return pick_weighted(self.fonts, self._weights, rng)


@cache
def font_set(folder: str | None = None) -> FontSet:
    """The fonts under `folder`; without one, the system's and those that matplotlib ships."""
    if folder is None:
        bundled = package_file("matplotlib", "mpl-data/fonts/ttf")
        paths = font_manager.findSystemFonts() + font_manager.findSystemFonts([str(bundled)])
    elif Path(folder).is_dir():
        paths = font_manager.findSystemFonts([folder])
    else:
        raise InputError(f"The font folder {folder} does not exist.")
    by_name: dict[str, Font] = {}
    for path in sorted(paths):
        try:
            font = Font(Path(path))
            if font.writes_english():
                by_name.setdefault(font.name, font)
        except (OSError, RuntimeError):
            continue
    if not by_name:
        raise InputError(f"{folder} holds no TrueType or OpenType font with the letters A-Z, a-z and digits.")
    return FontSet([by_name[name] for name in sorted(by_name)])
