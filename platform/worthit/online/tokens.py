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
from worthit.data.hashing import EMPTY, absorb, mix

NUMBER = np.uint64(1)
TAG = np.uint64(0xFE)
DROPPED = TAG
HASH = ~np.uint64(0xFF)

_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b" +-.09e"
_FOLDED = np.frombuffer(bytes(range(256)).lower(), np.uint8)
_IN_WORD = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])
_IN_NUMBER, _BLANK, _OTHER = 1, 2, 4
_KINDS = np.full(256, _OTHER, np.uint8)
_KINDS[: _SPACE + 1], _KINDS[list(b"+-.eE")], _KINDS[_ZERO : _NINE + 1] = _BLANK, _IN_NUMBER, 0
_POWERS = 10.0 ** np.arange(309)
# Squares of larger numbers would overflow.
_LARGEST = 1e150


def _missing_table() -> np.ndarray:
    """The hashes of the words for "missing", each at its own low bits, so that one comparison finds it."""
    hashes = set()
    with np.errstate(over="ignore"):
        for word in {*MISSING, "nan", "inf", "-inf", "infinity", "-infinity"}:
            state = EMPTY
            for byte in word.encode().lower():
                state = absorb(state, byte)
            hashes.add(int(mix(state)))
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
    start, end = _stripped(data, start, end)
    key = _hash(data, start, end) & HASH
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
    state, kinds, whole = _scanned(data, start, end)
    if kinds & _BLANK:
        start, end = _stripped(data, start, end)
        state, kinds, whole = _scanned(data, start, end)
    if not kinds & (_BLANK | _OTHER):
        if start == end:
            return count
        number = float(whole) if kinds == 0 and end - start <= 18 else parse_number(data, start, end)
        if not math.isnan(number):
            return add_number(tokens, count, column, number)
    text = mix(state)
    if _MISSING[text & np.uint64(len(_MISSING) - 1)] == text:
        return count
    tokens[np.uint64(count)].key = _text_key(column, text)
    tokens[np.uint64(count)].value = 1.0
    return _add_words(tokens, count + 1, column, data, start, end) if kinds & _BLANK else count + 1


def _scanned(data: Any, start: int, end: int) -> tuple[np.uint64, np.uint8, int]:
    """In one pass: the hash's state, the kinds of byte met, and the value that they have if all are digits."""
    state, kinds, whole = EMPTY, np.uint8(0), 0
    # Unsigned indices spare numba a test for negative ones.
    for position in range(np.uint64(start), np.uint64(end)):
        byte = data[position]
        state = absorb(state, _FOLDED[byte])
        kinds |= _KINDS[byte]
        whole = 10 * whole + (byte & 15)
    return state, kinds, whole


def parse_number(data: Any, start: int, end: int) -> float:
    """The value of a plain decimal such as -1.5e3, or NaN."""
    sign, position = _sign(data, start, end)
    mantissa, exponent, digits, after_point = np.uint64(0), 0, 0, False
    while position < end:
        byte = data[position]
        if _ZERO <= byte <= _NINE:
            digits += 1
            if mantissa < np.uint64(10**18):
                mantissa = mantissa * np.uint64(10) + np.uint64(byte - _ZERO)
                exponent -= after_point
            else:
                exponent += not after_point
        elif byte == _POINT and not after_point:
            after_point = True
        else:
            break
        position += 1
    if position + 1 < end and _FOLDED[data[position]] == _E:
        direction, position = _sign(data, position + 1, end)
        written, first = 0, position
        while position < min(end, first + 3) and _ZERO <= data[position] <= _NINE:
            written = written * 10 + data[position] - _ZERO
            position += 1
        if position == first:
            return math.nan
        exponent += direction * written
    if position < end or digits == 0 or exponent >= len(_POWERS):
        return math.nan
    if exponent < 0:
        return sign * (mantissa / _POWERS[min(-exponent, len(_POWERS) - 1)])
    return sign * (mantissa * _POWERS[exponent])


def _sign(data: Any, position: int, end: int) -> tuple[int, int]:
    if position < end and (data[position] == _MINUS or data[position] == _PLUS):
        return (-1 if data[position] == _MINUS else 1), position + 1
    return 1, position


@kernel
def _add_words(tokens: Any, count: int, column: np.uint64, data: Any, start: int, end: int) -> int:
    first, position = count, start
    while position < end:
        begin = position
        while position < end and _IN_WORD[data[position]]:
            position += 1
        if position > begin:
            tokens[np.uint64(count)].key = _text_key(column, _hash(data, begin, position))
            count += 1
        position += 1
    # A page of text must not outweigh every other column.
    weight = min(1.0, math.sqrt(32.0 / max(count - first, 1)))
    for index in range(first, count):
        tokens[index].value = weight
    return count


def _text_key(column: np.uint64, text: np.uint64) -> np.uint64:
    return ((column ^ text) & HASH) | (column & TAG)


def _hash(data: Any, start: int, end: int) -> np.uint64:
    return mix(_scanned(data, start, end)[0])


def _stripped(data: Any, start: int, end: int) -> tuple[int, int]:
    while start < end and data[start] <= _SPACE:
        start += 1
    while start < end and data[end - 1] <= _SPACE:
        end -= 1
    return start, end
