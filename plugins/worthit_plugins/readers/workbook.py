"""One sheet of an xlsx workbook as a table of text cells."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from worthit import Finding, InputError
from worthit.data import (
    MAX_SHEET_CELLS,
    MAX_UNPACKED_BYTES,
    Block,
    Content,
    Loaded,
    ReadOptions,
    find_column,
    find_top,
    names_expected,
    past_limit,
)

_SAMPLE_ROWS = 300
_AS_CSV = "Save the sheet as CSV."


def load_sheet(path: Path, options: ReadOptions, expect: Sequence[str]) -> Loaded:
    data = Content(path).read(0, MAX_UNPACKED_BYTES)
    try:
        _check_size(data)
        workbook = fastexcel.read_excel(data)
        name, cells = _choose_sheet(workbook, options, expect)
        cells = _with_exact_numbers(cells, _load(workbook, name, "float"))
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"It is not a whole xlsx workbook: {str(error).splitlines()[0]}") from error
    filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    block = Block(cells, range(1, cells.height + 1)).filter(
        filled & (np.arange(cells.height) >= (options.skip or 0))
    )
    used = [series for series in block.frame if series.count()]
    rows = pl.DataFrame(used).head(_SAMPLE_ROWS).fill_null("").rows()
    top = find_top(rows, block.line_array().tolist(), 0, len(used), options, expect)
    frame = pl.DataFrame(
        {name: used[index] for name, index in zip(top.heading.columns, top.kept, strict=True)}
    )
    heading = top.heading
    if len(workbook.sheet_names) > 1 and not options.sheet:
        message = f"Read the sheet {name!r}, one of {len(workbook.sheet_names)} in {path.name}."
        heading = replace(
            heading,
            findings=(
                Finding("sheet-chosen", message, "For another, set --read sheet=NAME."),
                *heading.findings,
            ),
        )
    return Loaded(heading, Block(frame[top.start :], block.lines[top.start :]))


def _choose_sheet(
    workbook: fastexcel.ExcelReader, options: ReadOptions, expect: Sequence[str]
) -> tuple[str, pl.DataFrame]:
    """The sheet asked for; else the first that has an expected name in a table's header; else the fullest."""
    names = (
        [find_column(workbook.sheet_names, options.sheet, "sheet")] if options.sheet else workbook.sheet_names
    )
    fullest = names[0], pl.DataFrame()
    for name in names:
        cells = _load(workbook, name, "string")
        # A sheet that describes the columns has their names too, but down its side and with no numbers.
        has_figures = any(series.str.contains(r"^-?\d").sum() > cells.height / 2 for series in cells)
        if has_figures and any(names_expected(row, expect) for row in cells.head(10).fill_null("").rows()):
            return name, cells
        if cells.height * cells.width > fullest[1].height * fullest[1].width:
            fullest = name, cells
    if fullest[1].is_empty():
        raise InputError("The sheet is empty.")
    return fullest


def _load(workbook: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType) -> pl.DataFrame:
    frame = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
    return frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))


def _with_exact_numbers(text: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """As text, a number comes rounded to nine decimals; this puts back the digits lost."""
    columns = []
    for written, exact in zip(text, numbers, strict=True):
        rounded = (written.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(rounded, written).alias(written.name))
    return pl.DataFrame(columns)


def _check_size(data: bytes) -> None:
    """A sheet is held in memory as a full rectangle, however few of its cells are filled."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES:
            raise past_limit("Unpacked, the workbook", unpacked, MAX_UNPACKED_BYTES, "bytes", _AS_CSV)
        for name in archive.namelist():
            if re.search(r"worksheets/[^/]+\.xml$", name):
                rows = columns = 0
                with archive.open(name) as sheet:
                    while part := sheet.read(2**22):
                        filled = (
                            pl.Series([part.decode("latin-1")])
                            .str.extract_all(r' r="[A-Z]+\d+"[^<>]*><(?:\w+:)?[vfi]')
                            .explode()
                        )
                        rows = max(
                            rows,
                            filled.str.extract(r"(\d+)")
                            .cast(pl.Int64, strict=False)
                            .fill_null(0)
                            .to_numpy()
                            .max(initial=0),
                        )
                        letters = filled.str.extract("([A-Z]+)").drop_nulls().unique()
                        columns = max([columns, *map(_column_number, letters)])
                if rows * columns > MAX_SHEET_CELLS:
                    raise past_limit(
                        "A sheet", int(rows * columns), MAX_SHEET_CELLS, "cells up to its last value", _AS_CSV
                    )


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))
