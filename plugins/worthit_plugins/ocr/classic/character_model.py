"""How likely a character is after the ones before it: English letter 4-grams, and the habits of capitals."""

import math
from functools import cache, lru_cache

import numpy as np

from worthit_plugins.ocr.synthesis.language import word_counts

_SYMBOLS = 27  # The edge of a word, then a to z.
_CONTEXTS = _SYMBOLS**3
_TYPICAL = 2.6  # An ordinary letter's cost. It is refunded, or the search would favour short readings.
_FLOOR = 0.004  # Names and codes follow no statistics, so no letter is ever ruled out.

EDGE, INITIAL, UPPER, LOWER, DIGIT, MARK = range(6)
# The cost of a capital, a small letter, a digit and a mark after each kind of character.
_CHANGES = {
    EDGE: (0, 0.3, 0.5, 3),
    INITIAL: (0, 0, 3, 2.5),
    UPPER: (0, 5, 5, 2.5),
    LOWER: (5, 0, 6, 2.5),
    DIGIT: (4, 4, 0, 2),
    MARK: (0.5, 0.5, 0.5, 4),
}

# Within a number, these letters are nearly always misread digits.
_LIKE_A_DIGIT = {"O": 8, "o": 8, "I": 4, "l": 2}

State = tuple[int, int]
START: State = (0, EDGE)


@lru_cache(maxsize=1 << 16)
def follow(state: State, character: str) -> tuple[float, State]:
    """The log-probability of `character`, relative to a typical one, and the state after it."""
    context, kind = state
    if character.isalpha():
        symbol = ord(character.lower()) - 96
        score = _table().item(context, symbol) + _TYPICAL - _CHANGES[kind][character.islower()]
        score -= _LIKE_A_DIGIT.get(character, 0) * (kind == DIGIT)
        after = LOWER if character.islower() else UPPER if kind in (INITIAL, UPPER) else INITIAL
        return score, ((context * _SYMBOLS + symbol) % _CONTEXTS, after)
    ending = _table().item(context, 0) + _TYPICAL / 2 if context else 0.0
    if character == " ":
        return ending, START
    digit = character.isdigit()
    return ending - _CHANGES[kind][2 if digit else 3], (
        0,
        DIGIT if digit or (kind == DIGIT and character in ".,:") else MARK,
    )


def is_wordlike(text: str) -> bool:
    """Whether the text is an English word, or five or more letters in an order that English might have."""
    text, state, total = text.upper().replace("0", "O"), START, 0.0
    for character in text + " ":
        score, state = follow(state, character)
        total += score
    is_known = len(text) > 2 and text.lower() in word_counts()
    return is_known or (len(text) > 4 and text.isalpha() and total > -0.3 * len(text))


@cache
def _table() -> np.ndarray:
    """log p(symbol | three before it). Each order is smoothed towards the next shorter."""
    counts = word_counts()
    symbols = np.frombuffer(("```" + "```".join(counts) + "`").encode("ascii", "replace"), np.uint8)
    symbols = (symbols.astype(np.int64) - 96).clip(0, _SYMBOLS - 1)
    grams = ((symbols[:-3] * _SYMBOLS + symbols[1:-2]) * _SYMBOLS + symbols[2:-1]) * _SYMBOLS + symbols[3:]
    frequencies = np.sqrt(np.fromiter(counts.values(), float) / min(counts.values()))
    weights = np.repeat(frequencies, [len(word) + 3 for word in counts])[: len(grams)]
    weights[grams % _SYMBOLS**2 == 0] = 0  # The padding between words.
    seen = np.bincount(grams, weights, _SYMBOLS**4).reshape((_SYMBOLS,) * 4)
    probability = np.full(_SYMBOLS, 1 / _SYMBOLS)
    for dropped in (3, 2, 1, 0):
        order = seen.sum(tuple(range(dropped)))
        probability = (order + 200 * probability) / (order.sum(-1, keepdims=True) + 200)
    return np.log(probability + _FLOOR).reshape(_CONTEXTS, _SYMBOLS) - math.log1p(_SYMBOLS * _FLOOR)
