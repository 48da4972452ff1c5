"""From what a user typed to files, and from a file to its reader."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from worthit import registry
from worthit.data.files.content import unpacked_name, unpacking
from worthit.data.files.contracts import Layout, Pieces
from worthit.data.files.decoding import plain_lines
from worthit.data.files.limits import check_columns
from worthit.data.files.options import Read, ReadOptions
from worthit.data.files.textfile import TextFile
from worthit.errors import InputError
from worthit.sorting import in_natural_order

_HEAD_BYTES = 2**16
_NOT_DATA = re.compile(
    r"^[._~]|^(readme|licen[sc]e)(\.txt|\.rst)?$|^(thumbs\.db|desktop\.ini)$|\.(md|crc|tmp|part|lock|names)$",
    re.I,
)


def find_files(given: str | os.PathLike[str]) -> list[Path]:
    """The files of a path, folder or glob, with `part-2` before `part-10`."""
    path = Path(given).expanduser()
    if not os.fspath(given):
        raise InputError("The path of the data is empty.")
    if os.path.exists(path) and not path.is_dir():  # noqa: PTH110 (Path.exists raises on a name too long)
        return [path]
    if os.path.isdir(path):  # noqa: PTH112
        _refuse_versioned(path)
        found = [
            file
            for file in path.rglob("*")
            if not any(_NOT_DATA.search(part) for part in file.relative_to(path).parts)
        ]
        problem = f"The folder {given} holds no data files."
    elif glob.escape(str(path)) != str(path):
        found = [Path(file) for file in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        problem = f"No file matches {given}."
    else:
        hint = " Download it first: worthit reads local files." if "://" in str(given) else ""
        raise InputError(f"The file {given} does not exist.{hint}")
    files = [file for file in found if file.is_file() and file.stat().st_size]
    if not files:
        raise InputError(problem)
    return in_natural_order(files)


def _refuse_versioned(folder: Path) -> None:
    """Such a table keeps the files of rows that were overwritten or deleted, and only its log tells which."""
    log = [file for file in folder.glob("_delta_log/*") if file.suffix in (".json", ".parquet")]
    signs = {
        "Delta": any(file.suffix != ".json" or b'{"remove"' in file.read_bytes() for file in log),
        "Iceberg": any(folder.glob("metadata/*.metadata.json")),
        "Hudi": (folder / ".hoodie").is_dir(),
    }
    for kind in filter(signs.get, signs):
        raise InputError(
            f"{folder} is a {kind} table, whose files also hold rows that were overwritten or deleted. "
            "Export its present rows to Parquet, or choose the files with a glob."
        )


def partition_values(file: Path, root: str | os.PathLike[str]) -> dict[str, str | None]:
    """The columns that a partitioned folder keeps in its names, as in `year=2024/part-0.parquet`."""
    folder = Path(root).expanduser()
    parts = file.relative_to(folder).parts[:-1] if file.is_relative_to(folder) else ()
    pairs = (part.split("=", 1) for part in parts if "=" in part[1:])
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def open_file(path: Path, options: ReadOptions, expect: Sequence[str]) -> Pieces:
    if not path.is_file():
        raise InputError(f"{path} is a pipe or device, which can be read only once. Save it to a file first.")
    with unpacking(path) as stream:
        head = stream.read(_HEAD_BYTES)
    reader = reader_for(str(path), head, options)
    try:
        if hasattr(reader, "layout"):
            contents: Pieces = TextFile.open(path.absolute(), head, reader, options, expect)
        else:
            contents = reader.open(path.absolute(), options, expect)
        check_columns(len(contents.heading.columns))
    except InputError as error:
        raise error if path.name in str(error) else InputError(f"{path}: {error}") from None
    return contents


def sniff(head: bytes, name: str = "", read: Read = None, expect: Sequence[str] = ()) -> Layout:
    """The layout of a stream, from its first whole lines. Give its `parse` the result of `plain_lines`."""
    options = ReadOptions.parse(read)
    reader = reader_for(name or "The stream", head, options)
    if not hasattr(reader, "layout"):
        raise InputError(f"The {reader.name} format cannot be read line by line. Give it as a file.")
    return reader.layout(plain_lines(head, options.encoding).decode(), options, expect)


def reader_for(name: str, head: bytes, options: ReadOptions) -> Any:
    if not head:
        raise InputError(f"{name} is empty.")
    if options.format:
        return registry.create("reader", options.format)
    readers = [plugin.cls() for plugin in registry.available("reader")]
    claims = [reader.claims(unpacked_name(Path(name).name), head) for reader in readers]
    if max(claims, default=0) <= 0:
        formats = ", ".join(reader.name for reader in readers)
        raise InputError(f"{name} is in no format that worthit reads. The readers are: {formats}.")
    return readers[claims.index(max(claims))]
