"""Which rows an earlier model may have learned from, so that two models can be compared on rows that neither saw."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl

from worthit.data.columns import Column
from worthit.data.limits import check_format
from worthit.data.names import match_columns
from worthit.data.split import Split

FORMAT = 1

_BITS_PER_ROW, _MOST_BITS = 16, 2**21


def record_split(split: Split, training: pl.DataFrame | None, separate: bool) -> dict[str, Any]:
    """JSON: the split's rule, and for training rows that are all in memory, one bit for each by its hash."""
    record = {"format": FORMAT, "split": asdict(split), "separate": separate, "trained": None}
    if training is not None and training.height <= _MOST_BITS // 2:
        bits = np.zeros(min(_MOST_BITS, _BITS_PER_ROW * training.height), bool)
        bits[split.hashes(training) % bits.size] = True
        record["trained"] = base64.b64encode(zlib.compress(np.packbits(bits).tobytes())).decode()
    return record


def may_have_trained_on(record: Mapping[str, Any], rows: pl.DataFrame) -> np.ndarray:
    """For each of a dataset's `validation_rows`, whether the dataset with this `split` could have trained on it."""
    check_format("The record of the split", record["format"], FORMAT)
    split = Split(**record["split"])
    split = replace(split, columns=[Column(**column) for column in record["split"]["columns"]])
    matches = match_columns(rows.columns, [column.name for column in split.columns])
    # Where rows repeat by nature, having seen an equal one is no advantage.
    if split.repeats_by_nature or (record["separate"] and not record["trained"]):
        return np.zeros(rows.height, bool)
    if len(matches) < len(split.columns):
        return np.full(rows.height, not record["separate"])
    cells = pl.DataFrame(
        {column.name: column.parse(rows.get_column(matches[column.name])) for column in split.columns}
    )
    hashes = split.hashes(cells)
    seen = ~split.hold_out_of_piece(cells, np.zeros(rows.height, int)) & ~np.isin(hashes, split.commonplace)
    if record["trained"]:
        bits = np.unpackbits(np.frombuffer(zlib.decompress(base64.b64decode(record["trained"])), np.uint8))
        seen &= bits[hashes % bits.size].view(bool)
    return seen
