"""Bytes to text."""

import re

import numpy as np

from worthit.errors import InputError
from worthit.findings import Finding

# Given more to choose from, every library that was tried misread a table's few accents, such as m² or €7.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# Western words have their accents one or two at a time.
_GARBLED = re.compile(r"([¡-þ])(?!\1)[^\x00-\x7f\xa0]{3,}|\b[À-ÿ]{3}\b")


def encoding_of(data: bytes) -> str:
    """A form of Unicode, or Windows-1252."""
    import chardet

    return str(
        chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    ).lower()


def encoding_findings(name: str, encoding: str | None, sample: bytes) -> tuple[Finding, ...]:
    """Unicode shows itself. Any other encoding is a guess, which is refused if it makes the `sample` unreadable."""
    if not encoding or encoding.startswith("utf"):
        return ()
    if garbled := _GARBLED.search(sample.decode(encoding, "replace")):
        raise InputError(
            f"{name} is not in Unicode, and as {encoding} it has words such as {garbled[0]!r}. Name its encoding, "
            "as in --read encoding=cp1251 for Russian or encoding=shift_jis for Japanese."
        )
    message = f"{name} is not in Unicode, and was read as {encoding}."
    return (Finding("encoding-guessed", message, "If letters look wrong, set --read encoding=NAME."),)


def plain_lines(data: bytes, encoding: str | None = None) -> bytes:
    """Whole lines as a `Layout` takes them: UTF-8, each ending in a line feed."""
    if encoding or not data.isascii():
        encoding = encoding or encoding_of(data)
        try:
            text = data.decode(encoding)
        except (UnicodeError, LookupError) as error:
            raise InputError(f"The text is not {encoding}: {error}. Set --read encoding=NAME.") from error
        data = text.removeprefix("\ufeff").encode()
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
