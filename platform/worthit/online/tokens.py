"""Turns one cell into hashed tokens. Compiled into the kernels that read blocks and single events.

A cell is read on its own, with no column type, so what an event means never depends on the events around it:

- a number, also one written as text, is one token that holds the column's key and the value;
- text is one token for the whole cell, and one for each word if it has spaces;
- an empty cell, or a word for "missing", is none.

The low byte of a key holds the `NUMBER` flag and the column's tag, by which crosses find their columns.
"""

import math
from typing import Any

import numpy as np

from worthit.compiling import kernel
from worthit.data import MISSING
from worthit.online.spelling import (
    Scan,
    hash_of,
    parse_number,
    scanned,
    scanned_word,
    stripped,
    whole_number,
    word_at,
)

NUMBER = np.uint64(1)
TAG = np.uint64(0xFE)
DROPPED = TAG
HASH = ~np.uint64(0xFF)
UNUSUAL = 2

_IN_WORD = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])
# Squares of larger numbers would overflow.
_LARGEST = 1e150


def _missing_table() -> np.ndarray:
    """The hashes of the words for "missing", each at its own low bits, so that one comparison finds it."""
    hashes = {hash_of(word.encode()) for word in {*MISSING, "nan", "inf", "-inf", "infinity", "-infinity"}}
    size = 256
    while len({value % size for value in hashes}) < len(hashes):
        size *= 2
    table = np.zeros(size, np.uint64)
    for value in hashes:
        table[value % size] = value
    return table


_MISSING = _missing_table()


def column_key(state: Any, data: Any, start: int, end: int) -> np.uint64:
    """The key of the column with this name, in any letter case, with its tag if it is crossed or dropped."""
    key = _trimmed(data, start, end)[0].hash & HASH
    for index in range(state.named_count):
        if state.named[index] & HASH == key:
            return state.named[index]
    return key


def add_number(tokens: Any, count: int, column: np.uint64, number: float) -> int:
    if not math.isfinite(number):
        return count
    tokens[np.uint64(count)].key = column | NUMBER
    tokens[np.uint64(count)].value = max(-_LARGEST, min(number, _LARGEST))
    return count + 1


def add_text(tokens: Any, count: int, column: np.uint64, data: Any, start: int, end: Any) -> int:
    """Appends at most 2 + (end − start) / 2 tokens, and returns the new count."""
    scan, start, end = _trimmed(data, start, end)
    if _needs_parsing(scan, end - start):
        number = parse_number(data, start, end)
        if not math.isnan(number):
            return add_number(tokens, count, column, number)
    token = tokens[np.uint64(count)]
    token.key, token.value, present = _token(column, scan, word_at(data, start), end - start)
    count += present
    return _add_words(tokens, count, column, data, start, end) if scan.blanks else count


def short_token(column: np.uint64, word: np.uint64, size: int) -> tuple[np.uint64, float, int]:
    """The key and value of a cell of up to 8 bytes, and its number of tokens: 0, 1, or `UNUSUAL` for `add_text`."""
    scan = scanned_word(word, size)
    key, value, present = _token(column, scan, word, size)
    return key, value, UNUSUAL if (size > 8) | (scan.blanks != 0) | _needs_parsing(scan, size) else present


def _token(column: np.uint64, scan: Scan, first: np.uint64, size: int) -> tuple[np.uint64, float, int]:
    present = int(_MISSING[scan.hash & np.uint64(len(_MISSING) - 1)] != scan.hash)
    if scan.not_digits:
        return _text_key(column, scan.hash), 1.0, present
    return column | NUMBER, whole_number(first, size), present


def _needs_parsing(scan: Scan, size: int) -> bool:
    return ((scan.blanks | scan.letters) == 0) & ((scan.not_digits != 0) | (size > 8))


def _trimmed(data: Any, start: int, end: int) -> tuple[Scan, int, int]:
    """The scan of a cell without the blanks around it, and where that starts and ends."""
    scan = scanned(data, start, end)
    if scan.blanks:
        start, end = stripped(data, start, end)
        scan = scanned(data, start, end)
    return scan, start, end


@kernel(_nrt=False)
def _add_words(tokens: Any, count: int, column: np.uint64, data: Any, start: int, end: int) -> int:
    first, position = count, start
    while position < end:
        begin = position
        while position < end and _IN_WORD[data[position]]:
            position += 1
        if position > begin:
            tokens[np.uint64(count)].key = _text_key(column, scanned(data, begin, position).hash)
            count += 1
        position += 1
    # A page of text must not outweigh every other column.
    weight = min(1.0, math.sqrt(32.0 / max(count - first, 1)))
    for index in range(first, count):
        tokens[index].value = weight
    return count


def _text_key(column: np.uint64, text: np.uint64) -> np.uint64:
    return ((column ^ text) & HASH) | (column & TAG)
