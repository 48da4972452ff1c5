"""LIBSVM lines as two columns: `label`, and `features`, a sparse vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import polars as pl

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
        text = pl.col("text")
        tidy = (
            text.str.replace_all(r"#.*|qid:\S+", "").str.replace_all(r"[ \t]{2,}|\t", " ").str.strip_chars()
        )
        lines = (
            pl.DataFrame({"text": data.decode().split("\n")})
            .with_row_index("line", first_line)
            .with_columns(tidy)
            .filter(text != "")
            .with_columns(good=text.str.contains(_LINE))
        )
        reason = "it is not a label followed by index:value pairs"
        malformed = tuple(
            Malformed(line, reason, text) for line, text, _ in lines.filter(~pl.col("good")).rows()
        )
        lines = lines.filter("good")
        pair = pl.element().str.split_exact(":", 1).struct
        entry = pl.struct(index=pair[0].cast(pl.Int64), value=pair[1].cast(pl.Float64))
        frame = lines.select(
            label=text.str.extract(r"^([^ :]+)(?: |$)"),
            features=text.str.split(" ")
            .list.filter(pl.element().str.contains(":", literal=True))
            .list.eval(entry),
        )
        for row in frame["label"].str.contains(r"^\d+(,\d+)+$").arg_true().head(1):
            raise InputError(
                f"Line {lines['line'][row]} has several labels, {frame['label'][row]}, and worthit predicts one a row. "
                "Write a file for each label, with 1 where it applies and 0 where it does not."
            )
        largest = frame["features"].explode().struct["index"].max()
        if isinstance(largest, int) and largest > MAX_SPARSE_INDEX:
            raise past_limit("The file", largest, MAX_SPARSE_INDEX, "features", "Number them more densely.")
        return Block(frame, lines["line"].cast(pl.Int64).to_numpy(), malformed)
