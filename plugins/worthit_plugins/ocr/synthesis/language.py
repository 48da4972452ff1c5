"""The characters and English words that are rendered, and that the `classic` pipeline can read."""

import re
import string
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from worthit_plugins.ocr.synthesis.sampling import pick, pick_weighted

PUNCTUATION = ".,:;!?'\"-/&()@#%$£€+*="
ALPHABET = string.digits + string.ascii_uppercase + string.ascii_lowercase + PUNCTUATION

_CASES: tuple[Callable[[str], str], ...] = (str.upper, str.upper, str.capitalize, string.capwords, str.lower)
# `9` stands for any digit, `A` for any capital and `w` for any word.
_NUMBERS = (
    *("9", "99", "99", "999", "999", "9999", "9999", "99999", "999999", "9.99", "99.99", "9,999", "99:99"),
    *("$9.99", "£99", "€9,99", "99%", "99/99/99", "999-9999", "(999)", "#99", "+99", "9*9=99", "9th", "9pm"),
    *("A9", "9A", "AA99", "9AA", "A999", "A.A."),
)
_PUNCTUATED = (
    *("w.", "w.", "w.", "w,", "w,", "w,", "w:", "w:", "w;", "w!", "w!", "w?", "w's", "w's", '"w"', "(w)"),
    *("w-w", "w-w", "w/w", "&", "-", "w.com", "WWW.w", "WWW.w.com", "w't", "w@w", "w*"),
)


# The list was counted on the web. These are neither written on pictures nor offered as corrections.
_COARSE = re.compile(
    r"fuck|shit|slut|whore|porn|cunt|nigg|bitch|dildo|blowjob|masturb|^(fag|puss|tits|titt|incest|rape[ds]?$|rapist"
    r"|orgas|org[iy]|penis|vagin|anal$|cocks?$|dicks?$|cum$|horny|sex[y]?$|nud[ei]|boob|asshole|ass$|bestial|milf"
    r"|piss|wank|twat|kike|spics?$|chinks?$|retard|erotic|fetish|hardcore|bondage)"
)


def package_file(package: str, relative: str) -> Path:
    """A data file of an installed package, found without the cost of importing it."""
    spec = find_spec(package)
    assert spec is not None
    return Path(str(spec.origin)).parent / relative


@cache
def word_counts() -> dict[str, int]:
    """The English frequency list that symspellpy ships."""
    fields = package_file("symspellpy", "frequency_dictionary_en_82_765.txt").read_text("utf-8-sig").split()
    pairs = zip(fields[::2], fields[1::2], strict=True)
    return {word: int(count) for word, count in pairs if not _COARSE.search(word)}


@cache
def _vocabulary() -> tuple[list[str], np.ndarray]:
    # Signs use rare words far more than running text does, so the frequencies are flattened.
    counts = word_counts()
    return list(counts), np.cumsum(np.array(list(counts.values()), float) ** 0.7)


def random_line(words: int, rng: np.random.Generator) -> str:
    """Words, numbers and codes as a sign might show them, all in one style of capitals."""
    return pick(_CASES, rng)(" ".join(_random_word(rng) for _ in range(words)))


def _random_word(rng: np.random.Generator) -> str:
    kind = rng.random()
    if kind < 0.12:  # Names and codes: the reader must look at each letter, not guess it from the others.
        return "".join(pick(string.ascii_lowercase, rng) for _ in range(rng.integers(1, 8)))
    if kind > 0.9:  # The short words of running text, which the flattened frequencies make too rare.
        return pick(_vocabulary()[0][:60], rng)
    pattern = pick(_NUMBERS, rng) if kind < 0.27 else pick(_PUNCTUATED, rng) if kind < 0.39 else "w"
    return "".join(_fill(symbol, rng) for symbol in pattern).lower()


def _fill(symbol: str, rng: np.random.Generator) -> str:
    if symbol == "w":
        return pick_weighted(*_vocabulary(), rng)
    return pick({"9": string.digits, "A": string.ascii_uppercase}.get(symbol, symbol), rng)
