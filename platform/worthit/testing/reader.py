"""Checks for readers. They read the plugin's own `example(folder)`, or else a usual file that it claims."""

import io
import pickle
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from worthit.data import Block, Pieces, ReadOptions, Wanted, as_text, plain, plain_lines, stacked
from worthit.data.files.textfile import TextFile
from worthit.errors import InputError
from worthit.testing.kit import NotApplicableError, require

_ODD_HEADS = [b"x", b"\n\n", b"\xff\xfe", b"\0" * 100, bytes(range(256)), "é,ü\n".encode("cp1252")]


def claims_are_between_0_and_1(reader: Any) -> None:
    for name in ("", "data", "data.csv", "данные.bin"):
        for head in (*_ODD_HEADS, *_usual_files().values()):
            claim = reader.claims(name, head)
            require(0 <= claim <= 1, f"claims({name!r}, {head[:20]!r}) is {claim!r}, not from 0 to 1")


def reads_what_it_claims(reader: Any) -> None:
    """Or it would take files away from the readers that can."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in _usual_files().items():
            if reader.claims(name, content) > 0.1:
                (path := Path(folder, name)).write_bytes(content)
                rows = sum(block.frame.height for block in _blocks(_opened(reader, path)))
                require(rows == 6, f"it claims an ordinary {name}, but gives {rows} of its 6 rows")


def blocks_match_the_heading(reader: Any) -> None:
    with _example(reader) as path:
        contents = _opened(reader, path)
        blocks, columns = _blocks(contents), contents.heading.columns
    require(any(block.frame.height for block in blocks), "the example gives no rows")
    require(0 < len(columns) == len(set(columns)), f"the heading needs distinct columns, but has {columns}")
    given = {name for block in blocks for name in plain(block.frame).columns}
    require(given == set(columns), f"the heading has {sorted(columns)}, but the blocks have {sorted(given)}")
    for block, size in zip(blocks, contents.sizes, strict=True):
        require(block.frame.height <= size, f"a partition of size {size} has {block.frame.height} rows")
        require(len(block.lines) == block.frame.height, "a block needs one line number for each row")
    lines = np.concatenate([block.line_array() for block in blocks])
    require(lines[0] >= 1 and (np.diff(lines) > 0).all(), "line numbers must count from 1, and rise")


def another_process_reads_the_same(reader: Any) -> None:
    with _example(reader) as path:
        contents = _opened(reader, path)
        first = _cells(_blocks(contents))
        require(_cells(_blocks(contents)) == first, "a second reading gives other rows")
        try:
            copy = pickle.loads(pickle.dumps(contents))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            require(False, f"the open file must pickle, to reach a worker: {error}")
        require(_cells(_blocks(copy)) == first, "a pickled copy gives other rows")


def rows_do_not_depend_on_the_cut(reader: Any) -> None:
    if not hasattr(reader, "layout"):
        raise NotApplicableError("it does not read lines")
    with _example(reader) as path:
        text = plain_lines(path.read_bytes())
    layout = reader.layout(text.decode(), ReadOptions(), ())
    lines, first = text.splitlines(keepends=True)[layout.skip :], layout.skip + 1
    whole = layout.parse(b"".join(lines), first)
    for cut in range(1, min(len(lines), 20)):
        top = b"".join(lines[:cut])
        if layout.complete(top) == len(top):
            halves = [layout.parse(top, first), layout.parse(b"".join(lines[cut:]), first + cut)]
            require(
                _cells(halves) == _cells([whole]), f"a cut after line {first + cut - 1} changes rows or lines"
            )


def damage_is_bad_input(reader: Any) -> None:
    """A damaged file may give fewer rows, or an InputError, but no other exception."""
    with _example(reader) as path:
        content = path.read_bytes()
        half = len(content) // 2
        for damaged in (content[:half], content[:half] + b"\n = ? \xe9\n" + content[half:]):
            path.write_bytes(damaged)
            try:
                _blocks(_opened(reader, path))
            except InputError:
                continue
            except Exception as error:
                require(False, f"a damaged file must raise worthit.InputError, not {error!r}")


@contextmanager
def _example(reader: Any) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        if hasattr(reader, "example"):
            path = Path(reader.example(Path(folder)))
            require(
                reader.claims(path.name.casefold(), path.read_bytes()) > 0,
                "it does not claim its own example",
            )
        else:
            name, content = max(_usual_files().items(), key=lambda file: reader.claims(*file))
            require(
                reader.claims(name, content) > 0,
                "add example(folder), which writes a small file and returns its path",
            )
            (path := Path(folder, name)).write_bytes(content)
        yield path


def _opened(reader: Any, path: Path) -> Pieces:
    if hasattr(reader, "layout"):
        return TextFile.open(path, path.read_bytes(), reader, ReadOptions(), ())
    return reader.open(path, ReadOptions(), ())


def _blocks(contents: Pieces) -> list[Block]:
    return [contents.read(index, Wanted()) for index in range(len(contents.sizes))]


def _cells(blocks: list[Block]) -> tuple[dict[str, list[str]], list[int]]:
    frame = stacked([block.frame for block in blocks])
    return {series.name: as_text(series).to_list() for series in frame}, [
        n for block in blocks for n in block.lines
    ]


def _usual_files() -> dict[str, bytes]:
    frame = pl.DataFrame({"size": [1.5, 2.0, 3.5, 4.0, 5.5, 6.0], "price": [3, 5, 8, 9, 12, 14]})
    frame.write_parquet(parquet := io.BytesIO())
    return {
        "data.csv": frame.write_csv().encode(),
        "data.jsonl": frame.write_ndjson().encode(),
        "data.json": frame.write_json().encode(),
        "data.svm": "".join(f"{price} 1:{size}\n" for size, price in frame.rows()).encode(),
        "data.parquet": parquet.getvalue(),
        "data.xlsx": _workbook(frame),
    }


def _workbook(frame: pl.DataFrame) -> bytes:
    rows = "".join(f"<row><c><v>{size}</v></c><c><v>{price}</v></c></row>" for size, price in frame.rows())
    schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="a" Type="{}/{}" Target="{}"/></Relationships>'
    parts = {
        "_rels/.rels": link.format(schema, "officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{schema}"><sheets><sheet name="A" r:id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": link.format(schema, "worksheet", "worksheets/a.xml"),
        "xl/worksheets/a.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return content.getvalue()
