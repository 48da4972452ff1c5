"""Bytes to text."""

import re

import numpy as np

from worthit.errors import InputError
from worthit.findings import Finding

_UNICODE_OR_WESTERN = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_OTHER_SCRIPTS = [
    "cp1251",
    "koi8-r",
    "cp1253",
    "cp1255",
    "cp1256",
    "cp874",
    "cp932",
    "euc-jp",
    "gb18030",
    "big5",
    "cp949",
]
# Bytes that Windows-1252 lacks, and whole words outside ASCII: Western text has its accents one or two at a time.
_NOT_WESTERN = re.compile(
    rb"[\x81\x8d\x8f\x90\x9d]|([\xa1-\xfe])(?!\1)(?:[\x80-\x9f\xa1-\xfe]{3}|(?<!\w.)[\xc0-\xff]{2}(?!\w))"
)


def encoding_of(data: bytes) -> str:
    """The likeliest encoding. In a table of figures, a few accents cannot tell Windows-1252 from its neighbours."""
    import chardet

    first = int((np.frombuffer(data + b"\xff", np.uint8) > 127).argmax())
    others = _OTHER_SCRIPTS if _NOT_WESTERN.search(data, first, first + 2**14) else []
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_UNICODE_OR_WESTERN + others)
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
