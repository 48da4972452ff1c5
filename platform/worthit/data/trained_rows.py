"""Which rows a table model of format version 1 may have learned from.

Such a model has no reference. It stores the rule of its split, and either one bit for each training row's hash or the
hashes of a sample of each side.
"""

import base64
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from worthit.data.files.limits import check_format
from worthit.data.files.names import match_columns
from worthit.data.parsing.columns import Column
from worthit.data.split import HoldoutRule

FORMAT = 1


def may_have_trained_on(record: Mapping[str, Any], rows: pl.DataFrame) -> np.ndarray:
    """For each of a dataset's `validation_rows`, whether the dataset with this `split` could have trained on it."""
    check_format("The record of the split", record["format"], FORMAT)
    if not (used := _parsed(record["columns"], rows)):
        return np.ones(rows.height, bool)
    hashes, held_out = HoldoutRule(used[0], 0, 0).hashes(used[1]), _held_out(record["split"], rows)
    if "bits" not in record:
        return _by_samples(record, hashes, held_out)
    bits = np.unpackbits(_unpacked(record["bits"], np.uint8))
    seen = bits[hashes % bits.size].view(bool)
    # Some bits are set by chance. The rule clears those rows, unless it is clearly about rows that have changed.
    if held_out is not None and held_out.any() and seen[held_out].mean() < bits.mean() + 0.15:
        return seen & ~held_out
    return seen


def _by_samples(record: Mapping[str, Any], hashes: np.ndarray, held_out: np.ndarray | None) -> np.ndarray:
    """The rule clears the rows that it would hold out. With no rule that applies, all rows pass for new.

    The sample of training rows puts that to the test. If more of the cleared rows are in it than were of the rows
    known to be held out, only those known ones count.
    """
    trained, known = (_unpacked(record[side], np.uint32) for side in ("trained", "held_out"))
    cleared = np.ones(hashes.size, bool) if held_out is None or record["separate"] else held_out
    seen = np.isin(hashes, trained)
    # Rows that many share count once, and different rows have the same hash now and then.
    chance = np.isin(_distinct(known), trained).sum() / max(_distinct(known).size, 1) + trained.size / 2**32
    expected = chance * _distinct(hashes[cleared]).size
    if _distinct(hashes[cleared & seen]).size > 2 * expected + 5:
        cleared = np.isin(hashes, known)
    return seen | ~cleared


def _distinct(hashes: np.ndarray) -> np.ndarray:
    return pl.Series(hashes).unique().to_numpy()


def _unpacked(text: str, dtype: type) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype)


def _held_out(stored: Mapping[str, Any], rows: pl.DataFrame) -> np.ndarray | None:
    """By the earlier rule. None if a column that it needs is gone."""
    if not (found := _parsed(stored["columns"], rows)):
        return None
    split = replace(HoldoutRule(**stored), columns=found[0])
    commonplace = split.repeats_by_nature | np.isin(split.hashes(found[1]), split.commonplace)
    return split.hold_out_of_partition(found[1], np.zeros(rows.height, int)) | commonplace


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
