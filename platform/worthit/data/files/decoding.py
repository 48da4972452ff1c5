"""Bytes to text."""

import numpy as np
from charset_normalizer import from_bytes

from worthit.errors import InputError

# In order of preference. Latin-1 takes the five bytes that Windows-1252 leaves undefined.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def encoding_of(data: bytes) -> str:
    """The first encoding in which these bytes are text. Judging the text's language is switched off."""
    matches = from_bytes(
        data, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    return min((name for match in matches for name in match.could_be_from_charset), key=_ENCODINGS.index)


def plain_lines(data: bytes, encoding: str | None = None) -> bytes:
    """Whole lines as a `Layout` takes them: UTF-8, each ending in a line feed."""
    if encoding or not data.isascii():
        try:
            data = data.decode(encoding or encoding_of(data)).removeprefix("\ufeff").encode()
        except UnicodeError as error:
            raise InputError(f"The text is not {encoding}: {error}. Set --read encoding=NAME.") from error
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") or not data else data + b"\n"


def count_lines(data: bytes) -> int:
    """Line endings of any kind."""
    returns = count_byte(data, b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return count_byte(data, b"\n") + returns


def count_byte(data: bytes, byte: bytes) -> int:
    """Many times as fast as `bytes.count`. Its stretches stay in the processor's cache."""
    values, step = np.frombuffer(data, np.uint8), 2**19
    return sum(int(np.count_nonzero(values[at : at + step] == byte[0])) for at in range(0, len(data), step))
