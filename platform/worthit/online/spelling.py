"""Hashes a cell's text and reads its number, eight bytes at a time. Compiled into the kernels that make tokens.

Stored models depend on the hash, so it must never change: each eight bytes, in ASCII lower case and padded with zeros,
are read as a little-endian number, xor-ed into the state, and scrambled by MurmurHash3's finaliser.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from worthit.data.hashing import EMPTY, mix
from worthit.simd import eight_bytes

_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b" +-.09e"
_ONES = np.uint64(0x0101010101010101)
_TOPS = np.uint64(0x8080808080808080)
_NONE = np.uint64(0)
# Added to seven bits of each byte, these carry into its top bit from the given byte on.
_FROM_1, _PAST_BLANKS, _FROM_ZERO, _PAST_NINE, _FROM_A, _PAST_Z = (
    _ONES * np.uint64(128 - byte) for byte in b"\x01!0:A["
)
_POWERS = 10.0 ** np.arange(309)


class Scan(NamedTuple):
    """What some bytes hold. Each of the three kinds of byte is 0 if there is none. `e` is no letter here."""

    hash: np.uint64
    blanks: np.uint64
    letters: np.uint64
    not_digits: np.uint64


def scanned(data: Any, start: int, end: int) -> Scan:
    scan = scanned_word(word_at(data, start), end - start)
    for position in range(start + 8, end, 8):
        scan = with_word(scan, word_at(data, position), end - position)
    return scan


def scanned_word(word: np.uint64, size: int) -> Scan:
    return with_word(Scan(EMPTY, _NONE, _NONE, _NONE), word, size)


def with_word(scan: Scan, word: np.uint64, size: int) -> Scan:
    """The scan after the first `size` bytes of a word. Each test leaves a byte's answer in its top bit."""
    used = ~_NONE if size >= 8 else (np.uint64(1) << np.uint64(8 * size & 63)) - np.uint64(1)
    word &= used
    word |= (_reached(word, _FROM_A) & ~_reached(word, _PAST_Z)) >> np.uint64(2)
    past_digits = _reached(word, _PAST_NINE)
    return Scan(
        mix(scan.hash ^ word),
        scan.blanks | (~_reached(word, _PAST_BLANKS) & used & _TOPS),
        scan.letters | (past_digits & _reached(word ^ (_ONES * np.uint64(_E)), _FROM_1)),
        scan.not_digits | ((past_digits | ~_reached(word, _FROM_ZERO)) & used & _TOPS),
    )


def hash_of(text: bytes) -> int:
    """For use outside kernels, on text in lower case."""
    state = np.array([EMPTY])
    for start in range(0, max(1, len(text)), 8):
        state = mix(state ^ np.uint64(int.from_bytes(text[start : start + 8], "little")))
    return int(state[0])


def stripped(data: Any, start: int, end: int) -> tuple[int, int]:
    while start < end and data[start] <= _SPACE:
        start += 1
    while start < end and data[end - 1] <= _SPACE:
        end -= 1
    return start, end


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
    if position + 1 < end and data[position] | 32 == _E:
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


def word_at(data: Any, position: int) -> np.uint64:
    """The eight bytes from a position on. It reads nothing past the end of the data."""
    if len(data) >= 8:
        first = min(position, len(data) - 8)
        return eight_bytes(data, first) >> np.uint64(8 * (position - first) & 63)
    word = np.uint64(0)
    for index in range(len(data) - 1, position - 1, -1):
        word = word << np.uint64(8) | np.uint64(data[index])
    return word


def _reached(word: np.uint64, carry: np.uint64) -> np.uint64:
    return (((word & ~_TOPS) + carry) | word) & _TOPS


def whole_number(digits: np.uint64, size: int) -> float:
    """Of up to eight digits: neighbours are joined into pairs, those into fours, and those into one."""
    digits = (digits & (_ONES * np.uint64(15))) << np.uint64(8 * (8 - size) & 63)
    pairs = (digits * np.uint64(10 * 2**8 + 1) >> np.uint64(8)) & np.uint64(0x00FF00FF00FF00FF)
    fours = (pairs * np.uint64(100 * 2**16 + 1) >> np.uint64(16)) & np.uint64(0x0000FFFF0000FFFF)
    return float(np.int64(fours * np.uint64(10_000 * 2**32 + 1) >> np.uint64(32)))
