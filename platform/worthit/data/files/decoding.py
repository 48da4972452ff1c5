"""Bytes to text."""

import re

import numpy as np

from worthit.errors import InputError
from worthit.findings import Finding

_UNICODE_OR_WESTERN = [
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "latin-1",
]
# Western text has its accented letters one or two at a time, and other scripts have whole words of them.
_OTHER_SCRIPT = re.compile(
    rb"([\xa1-\xfe])(?!\1)[\x80-\xfe]{3}|[,;\t\n\"]([\xc0-\xff])(?!\2)[\xc0-\xff]{2}[,;\t\r\n\"]"
)


def encoding_of(data: bytes) -> str:
    """The likeliest encoding. In a table of figures, a few accents cannot tell Windows-1252 from its neighbours."""
    import chardet

    among = None if _OTHER_SCRIPT.search(data, 0, 2**17) else _UNICODE_OR_WESTERN
    guess = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        prefer_superset=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        include_encodings=among,
    )
    return (guess["encoding"] or "utf-8").lower()


def encoding_findings(name: str, encoding: str | None) -> tuple[Finding, ...]:
    """Unicode shows itself; any other encoding is a guess."""
    if not encoding or encoding.startswith("utf"):
        return ()
    message = f"{name} is not in Unicode, and was read as {encoding}."
    return (Finding("encoding-guessed", message, "If letters look wrong, set --read encoding=NAME."),)


def plain_lines(data: bytes, encoding: str | None = None) -> bytes:
    """Whole lines as a `Layout` takes them: UTF-8, each ending in a line feed."""
    if encoding or not data.isascii():
        encoding = encoding or encoding_of(data)
        try:
            data = data.decode(encoding).removeprefix("\ufeff").encode()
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
