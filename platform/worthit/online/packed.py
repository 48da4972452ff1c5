"""Tokens of one event that is given as a Python mapping.

Walking a dict in Python costs more than learning from it, so it crosses into compiled code as MessagePack.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from worthit.errors import InputError
from worthit.online.state import place_of_column
from worthit.online.tokens import DROPPED, TAG, add_number, add_text, column_key

NOT_FLAT, TOO_LARGE = -1, -2
# What `pack` raises for an event that needs `pack_flat`.
UNPACKABLE = (OverflowError, TypeError, UnicodeError)

# MessagePack's type bytes.
_SHORT_MAP, _SHORT_TEXT, _NIL, _FALSE, _TRUE, _FLOAT = 0x80, 0xA0, 0xC0, 0xC2, 0xC3, 0xCB
_UNSIGNED, _SIGNED, _TEXT, _MAP, _SMALL_NEGATIVE = 0xCC, 0xD0, 0xD9, 0xDE, 0xE0
_TRUTHS = np.frombuffer(b"falsetrue", np.uint8)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return dict(value.items()) if hasattr(value, "items") else str(value)


pack = msgspec.msgpack.Encoder(enc_hook=_plain).encode


def pack_flat(event: Any) -> bytes:
    """Packs what `read_packed` found not flat: nested mappings become `a.b` columns, and lists words or `a.0`."""
    return pack(flattened(event))


def flattened(event: Any) -> dict[str, Any]:
    if not hasattr(event, "items"):
        raise InputError(f"An event must be a mapping of column names to values, but got {event!r:.80}.")
    return {name: cell for key, value in event.items() for name, cell in _cells(str(key), value)}


def _cells(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _cells(f"{name}.{key}", inner)
    elif isinstance(value, list | tuple | set | frozenset):
        if all(isinstance(item, str) for item in value):
            yield name, " ".join(value if isinstance(value, list | tuple) else sorted(value))
        else:
            yield from _cells(name, dict(enumerate(value)))
    elif value is None or isinstance(value, bool | float):
        yield name, value
    else:
        yield name, str(value).encode(errors="replace").decode()


def read_packed(state: Any, tokens: Any, data: Any, learning: bool) -> int:
    """Fills `tokens`, and returns their number, `NOT_FLAT` or `TOO_LARGE`."""
    if _SHORT_MAP <= data[0] < _SHORT_MAP + 16:
        position = 1
    elif _MAP <= data[0] <= _MAP + 1:
        position = 1 + (2 << (data[0] - _MAP))
    else:
        return NOT_FLAT
    count = 0
    while position < len(data):
        start, end = _text_at(data, position)
        if start < 0:
            return NOT_FLAT
        column = column_key(state, data, start, end)
        if learning:
            state.seen[place_of_column(column)] = 1
        kind, before = data[end], count
        start, position = _text_at(data, end)
        if count + 2 + (position - start) // 2 > len(tokens):
            return TOO_LARGE
        if start >= 0:
            count = add_text(tokens, count, column, data, start, position)
        elif _FALSE <= kind <= _TRUE:
            first, last = (5, 9) if kind == _TRUE else (0, 5)
            count, position = add_text(tokens, count, column, _TRUTHS, first, last), end + 1
        else:
            number, position = _number_at(data, end)
            if position < 0:
                return NOT_FLAT
            count = add_number(tokens, count, column, number)
        if column & TAG == DROPPED:
            count = before
    return count


def _text_at(data: Any, position: int) -> tuple[Any, Any]:
    """Where the text starts and ends, or -1 twice."""
    kind = np.int64(data[position])
    if _SHORT_TEXT <= kind < _SHORT_TEXT + 32:
        return position + 1, position + 1 + kind - _SHORT_TEXT
    if _TEXT <= kind <= _TEXT + 2:
        size = 1 << (kind - _TEXT)
        return position + 1 + size, position + 1 + size + np.int64(_big_endian(data, position + 1, size))
    return -1, -1


def _number_at(data: Any, position: int) -> tuple[float, Any]:
    """The number, NaN for None, and the position after it, which is -1 for any other kind of value."""
    kind = np.int64(data[position])
    if kind == _FLOAT:
        return np.uint64(_big_endian(data, position + 1, 8)).view(np.float64), position + 9
    if kind < _SHORT_MAP or kind >= _SMALL_NEGATIVE:
        return float(np.int8(kind)), position + 1
    if _UNSIGNED <= kind < _SIGNED + 4:
        size = 1 << (kind & 3)
        bits, spare = _big_endian(data, position + 1, size), 64 - 8 * size
        number = float(bits) if kind < _SIGNED else float((np.int64(bits) << spare) >> spare)
        return number, position + 1 + size
    return math.nan, (position + 1 if kind == _NIL else -1)


def _big_endian(data: Any, start: int, size: Any) -> np.uint64:
    value = np.uint64(0)
    for position in range(start, start + size):
        value = (value << np.uint64(8)) | np.uint64(data[position])
    return value
