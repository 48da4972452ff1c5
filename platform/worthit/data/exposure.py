"""Which rows an earlier model may have learned from, so that two models can be compared on rows that neither saw."""

import base64
import zlib
from collections.abc import Mapping, Sequence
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


def record_split(
    split: Split, inputs: Sequence[Column], target: Column, training: pl.DataFrame | None, separate: bool
) -> dict[str, Any]:
    """JSON: the split's rule, and for training rows that are all in memory, one bit for each by its hash.

    That hash covers only what the model used, so other columns may change. Where the inputs alone tell the rows
    apart, so may the labels.
    """
    record = {"format": FORMAT, "split": asdict(split), "separate": separate, "trained": None}
    if training is None or training.height > _MOST_BITS // 2:
        return record
    for columns in (inputs, [*inputs, target]):
        hashes = Split(columns, 0, 0).hashes(training)
        if np.unique(hashes).size > 0.9 * hashes.size:
            break
    bits = np.zeros(min(_MOST_BITS, _BITS_PER_ROW * training.height), bool)
    # Where rows repeat by nature, having seen an equal one is no advantage.
    bits[hashes % bits.size] = not Split(columns, 0, 0).adapted_to(training).repeats_by_nature
    packed = base64.b64encode(zlib.compress(np.packbits(bits).tobytes())).decode()
    return record | {"trained": {"columns": list(map(asdict, columns)), "bits": packed}}


def may_have_trained_on(record: Mapping[str, Any], rows: pl.DataFrame) -> np.ndarray:
    """For each of a dataset's `validation_rows`, whether the dataset with this `split` could have trained on it."""
    check_format("The record of the split", record["format"], FORMAT)
    held_out = _held_out(record["split"], rows)
    if not record["trained"]:
        return np.zeros(rows.height, bool) if held_out is None or record["separate"] else ~held_out
    if not (used := _parsed(record["trained"]["columns"], rows)):
        return np.ones(rows.height, bool)
    bits = np.unpackbits(
        np.frombuffer(zlib.decompress(base64.b64decode(record["trained"]["bits"])), np.uint8)
    )
    seen = bits[Split(used[0], 0, 0).hashes(used[1]) % bits.size].view(bool)
    # Some bits are set by chance. The rule clears those rows, unless it is clearly about rows that have changed.
    if held_out is not None and held_out.any() and seen[held_out].mean() < bits.mean() + 0.15:
        return seen & ~held_out
    return seen


def _held_out(stored: Mapping[str, Any], rows: pl.DataFrame) -> np.ndarray | None:
    """By the earlier rule. None if a column that it needs is gone."""
    if not (found := _parsed(stored["columns"], rows)):
        return None
    split = replace(Split(**stored), columns=found[0])
    commonplace = split.repeats_by_nature | np.isin(split.hashes(found[1]), split.commonplace)
    return split.hold_out_of_piece(found[1], np.zeros(rows.height, int)) | commonplace


def _parsed(
    stored: Sequence[Mapping[str, Any]], rows: pl.DataFrame
) -> tuple[list[Column], pl.DataFrame] | None:
    columns = [Column(**column) for column in stored]
    matches = match_columns(rows.columns, [column.name for column in columns])
    if len(matches) < len(columns):
        return None
    return columns, pl.DataFrame(
        {each.name: each.parse(rows.get_column(matches[each.name])) for each in columns}
    )
