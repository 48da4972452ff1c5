"""Writes tables, so that text stays text when a spreadsheet opens them."""

import contextlib
import gzip
import io
import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import polars as pl

from worthit.data.files.names import distinct
from worthit.data.files.table import stacked
from worthit.errors import InputError
from worthit.reporting import printable
from worthit.storage import replacing

_PARQUET, _JSON_LINES = (".parquet", ".pq"), (".jsonl", ".ndjson")
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[-+](?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$|^[-+]$"


def write_table(
    table: pl.DataFrame | Iterable[pl.DataFrame], path: str | os.PathLike[str] | None = None
) -> None:
    """Writes a frame, or frames end to end, to a file or to standard output.

    The name picks the format: .parquet, .jsonl, .tsv or else CSV, and .gz packs it. The file appears whole or not
    at all.
    """
    frames = [table] if isinstance(table, pl.DataFrame) else table
    if path is None or str(path) == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            # As in a file, whatever the locale.
            sys.stdout.reconfigure(encoding="utf-8", newline="\n")
        for index, frame in enumerate(frames):
            text = _inert(frame).write_csv(include_header=index == 0)
            # A pipe may end at a terminal too.
            sys.stdout.write(text if _is_file(sys.stdout) else printable(text))
        return
    suffix = _suffix(path)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(
            f"Cannot write {path}: worthit writes no workbooks. Name a .csv file; spreadsheets open it."
        )
    target = Path(path).expanduser()
    with contextlib.ExitStack() as stack:
        try:
            # A device or pipe is written to, never replaced; and a link keeps pointing to the file.
            if target.is_file() or not target.exists():
                target = stack.enter_context(replacing(target.resolve()))
            file: Any = stack.enter_context(target.open("wb"))
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        if str(path).casefold().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file))
        _write(frames, suffix, file)


def is_delimited(path: str | os.PathLike[str]) -> bool:
    """Whether `write_table` writes this file as text without types."""
    return _suffix(path) not in (*_PARQUET, *_JSON_LINES)


def _suffix(path: str | os.PathLike[str]) -> str:
    return Path(Path(path).name.casefold().removesuffix(".gz")).suffix


def _write(frames: Iterable[pl.DataFrame], suffix: str, file: IO[bytes]) -> None:
    if suffix in _PARQUET:
        stacked(list(frames)).write_parquet(whole := io.BytesIO())
        file.write(whole.getbuffer())
        return
    for index, frame in enumerate(frames):
        if suffix in _JSON_LINES:
            text = frame.write_ndjson()
        else:
            separator = "\t" if suffix == ".tsv" else ","
            text = _inert(frame).write_csv(include_header=index == 0, separator=separator)
        file.write((text if _is_file(file) else printable(text)).encode())


def _is_file(stream: IO[Any]) -> bool:
    with contextlib.suppress(OSError):
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    return False


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""
    names = distinct(_quoted(pl.Series(frame.columns, dtype=pl.String)).to_list())
    textual = (pl.String, pl.Categorical, pl.Enum)
    columns = (_quoted(series.cast(pl.String)) if series.dtype in textual else series for series in frame)
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def _quoted(text: pl.Series) -> pl.Series:
    return ("'" + text).zip_with(
        (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False), text
    )
