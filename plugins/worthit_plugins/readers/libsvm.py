"""LIBSVM lines as two columns: `label`, and `features`, a sparse vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl
import pyarrow as pa

from worthit import InputError
from worthit.data import MAX_SPARSE_INDEX, Block, Heading, Malformed, past_limit

_NUMBER = r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|nan|inf)"
_LINE = rf"^(?:[^ :]+|[0-9]{{1,18}}:{_NUMBER})(?: [0-9]{{1,18}}:{_NUMBER})*$"


@dataclass(frozen=True)
class LibsvmLayout:
    """Indices are kept as written, so files that count from 0 and from 1 both work. A label may be absent."""

    heading: ClassVar[Heading] = Heading(("label", "features"), target="label")
    skip: ClassVar[int] = 0

    def complete(self, data: bytes) -> int:
        return len(data)

    def parse(self, data: bytes, first_line: int, numbers: Sequence[str] = ()) -> Block:
        text = pl.Series([data.decode()]).str.split("\n").explode()
        if any(sign in data for sign in (b"#", b"qid:", b"\t", b"  ")):
            text = text.str.replace_all(r"#.*|qid:\S+", "").str.replace_all(r"[ \t]{2,}|\t", " ")
        lines = text.str.strip_chars().to_frame("text").with_row_index("line", first_line)
        lines = lines.filter(pl.col("text") != "").with_columns(good=pl.col("text").str.contains(_LINE))
        reason = "it is not a label followed by index:value pairs"
        malformed = tuple(
            Malformed(line, reason, text) for line, text, _ in lines.filter(~pl.col("good")).rows()
        )
        lines = lines.filter("good")
        label = lines["text"].str.extract(r"^([^ :]+)(?: |$)")
        frame = pl.DataFrame({"label": label, "features": _vectors(lines["text"], label)})
        for row in frame["label"].str.contains(r"^\d+(,\d+)+$").arg_true().head(1):
            raise InputError(
                f"Line {lines['line'][row]} has several labels, {frame['label'][row]}, and worthit predicts one a row. "
                "Write a file for each label, with 1 where it applies and 0 where it does not."
            )
        largest = frame["features"].explode().struct["index"].max()
        if isinstance(largest, int) and largest > MAX_SPARSE_INDEX:
            raise past_limit("The file", largest, MAX_SPARSE_INDEX, "features", "Number them more densely.")
        return Block(frame, lines["line"].cast(pl.Int64).to_numpy(), malformed)


def _vectors(lines: pl.Series, labels: pl.Series) -> pl.Series:
    """With one pair a line, they are a table that Polars reads several times as fast as it splits text."""
    pairs = lines.str.strip_prefix(labels.fill_null("")).str.strip_prefix(" ")
    listed = pairs.filter(pairs != "").str.join(" ").item().encode().replace(b" ", b"\n")
    schema = {"index": pl.Int64, "value": pl.Float64}
    table = (
        pl.read_csv(listed, has_header=False, separator=":", schema=schema)
        if listed
        else pl.DataFrame(schema=schema)
    )
    ends = pairs.str.count_matches(":", literal=True).to_numpy().cumsum(dtype=np.int64)
    return pl.Series(
        pa.LargeListArray.from_arrays(np.append(0, ends), table.rechunk().to_struct().to_arrow())
    )
