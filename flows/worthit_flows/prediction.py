"""Predictions from a registered model of any kind. This is no flow, and loads no Prefect."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from worthit import tracking
from worthit.arguments import one_or_many
from worthit.data import find_files, is_delimited, write_table
from worthit.errors import InputError
from worthit.findings import Finding


@dataclass
class Written:
    """How many rows were predicted, where they went, and what was noticed in the data."""

    rows: int = 0
    output: str | None = None
    findings: list[Finding] = field(default_factory=list)


def predict(name: str, data: Any, *, read: Any = None, interval: Any = None) -> Any:
    """One row of answers for each row of a file, glob, folder or data frame, in order.

    They are a Polars frame, but for a pandas frame a pandas one with its index. An `interval` such as 0.9 adds the
    columns `low` and `high`.
    """
    frame = pl.concat(answers(name, data, read, Written(), interval=interval))
    return frame.to_pandas().set_axis(data.index) if hasattr(data, "iloc") else frame


def write_predictions(
    name: str, data: Any, output: str | os.PathLike[str] | None, read: Any = None, interval: Any = None
) -> Written:
    """Like `predict`, in bounded memory: to a file that appears whole, or with None to standard output."""
    written = Written(output=None if output is None else str(output))
    if output and os.path.isfile(existing := Path(output).expanduser()):  # noqa: PTH113 (a name may be too long)
        paths = [given for given in one_or_many(data) if _is_path(given)]
        if any(existing.samefile(file) for path in paths for file in find_files(path)):
            raise InputError(f"The output {output} is an input file, which would be lost. Name another.")
    typed = output is not None and not is_delimited(output)
    write_table(answers(name, data, read, written, not typed, interval), output)
    return written


def answers(
    name: str, data: Any, read: Any, tally: Written, as_written: bool = False, interval: Any = None
) -> Iterator[pl.DataFrame]:
    """The predictions in batches. Rows and findings are added to `tally`.

    With `as_written`, false and true are spelled as they were in training, for a format that has only text.
    """
    model = tracking.load(name)
    is_file = isinstance(data, str | os.PathLike | list | tuple)
    if interval and model.kind != "table":
        raise InputError(
            f"Intervals are for a table's numbers, but {name} is a model of the kind {model.kind}."
        )
    asked = {"interval": interval} if interval else {}
    for batch in (
        model.predict_file(data, read or None, **asked) if is_file else [model.predict(data, **asked)]
    ):
        if isinstance(batch, Finding):
            tally.findings.append(batch)
        else:
            tally.rows += len(batch)
            if as_written and model.kind == "table" and batch["prediction"].dtype == pl.Boolean:
                labels = dict(zip([False, True], model.target.classes, strict=True))
                yield batch.with_columns(pl.col("prediction").replace_strict(labels))
            else:
                yield batch


def _is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)
