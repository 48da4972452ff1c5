"""One sheet of an xlsx workbook as a table of text cells."""

import zipfile
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from worthit import Finding, InputError
from worthit.data import (
    MAX_UNPACKED_BYTES,
    Block,
    Content,
    Loaded,
    ReadOptions,
    find_column,
    find_top,
    names_expected,
)
from worthit_plugins.readers.workbook_archive import sheets_of

_SAMPLE_ROWS = 300


def load_sheet(path: Path, options: ReadOptions, expect: Sequence[str]) -> Loaded:
    data = Content(path).read(0, MAX_UNPACKED_BYTES)
    try:
        sheets = sheets_of(data)
        visible = [name for name, sheet in sheets.items() if sheet.visible]
        workbook = fastexcel.read_excel(data)
        every = workbook.sheet_names
        names = [find_column(every, options.sheet, "sheet")] if options.sheet else visible or every
        with ThreadPoolExecutor(1) as beside:
            first = beside.submit(_load, fastexcel.read_excel(data), names[0], "float")
            name, cells = _choose_sheet(workbook, names, expect)
        cells = _with_exact_numbers(
            cells, first.result() if name == names[0] else _load(workbook, name, "float")
        )
        cells = pl.DataFrame([_with_durations(series) for series in sheets[name].filled_down(cells)])
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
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
        chosen = Finding("sheet-chosen", message, "For another, set --read sheet=NAME.")
        heading = replace(heading, findings=(chosen, *heading.findings))
    return Loaded(heading, Block(frame[top.start :], block.lines[top.start :]))


def _choose_sheet(
    workbook: fastexcel.ExcelReader, names: list[str], expect: Sequence[str]
) -> tuple[str, pl.DataFrame]:
    """The first with an expected name in a header, or the fullest."""
    fullest = names[0], pl.DataFrame()
    for name in names:
        cells = _load(workbook, name, "string")
        # A sheet that describes the columns has their names too, but down its side and with no numbers.
        has_figures = len(names) > 1 and any(
            series.str.contains(r"^-?\d").sum() > cells.height / 2 for series in cells
        )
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
        rounded = (written.cast(pl.Float64, strict=False) != exact).arg_true()
        columns.append(
            written.scatter(rounded, exact.gather(rounded).cast(pl.String)) if len(rounded) else written
        )
    return pl.DataFrame(columns)


def _with_durations(cells: pl.Series) -> pl.Series:
    """A time or duration comes as a date counted from the last day of 1899, and becomes hours:minutes:seconds."""
    if not cells.str.contains("^(?:1899|1900)-").any():
        return cells
    times = cells.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="ms", strict=False)
    if not times.count() or times.dt.year().max() > 1900:  # type: ignore[operator]
        return cells
    seconds = (times - datetime(1899, 12, 31)).dt.total_milliseconds() / 1000
    # Spreadsheets count a 29 February 1900, which never was.
    seconds += 86_400 * (seconds >= 60 * 86_400).cast(pl.Float64)
    written = [
        None if total is None else f"{total // 3600:.0f}:{total // 60 % 60:02.0f}:{total % 60:06.3f}"
        for total in seconds
    ]
    return pl.Series(cells.name, written, pl.String).str.strip_suffix(".000").fill_null(cells)
