"""What worthit refuses, and the words in which it does."""

from worthit.errors import InputError

MAX_COLUMNS = 50_000
MAX_CLASSES = 1_000
MAX_CELL_BYTES = 2**20
MAX_LINE_BYTES = 16 * 2**20
MAX_SPARSE_INDEX = 2**25
MAX_SHEET_CELLS = 30_000_000
# For the formats that are read whole: a JSON document, and a workbook.
MAX_DOCUMENT_BYTES = 2**28
MAX_UNPACKED_BYTES = 2**30
# Past its first megabytes no real table packs this well; gzip's own ceiling is about 1,030.
MAX_PACKING_RATIO = 500


def past_limit(subject: str, amount: int, limit: int, unit: str, fix: str) -> InputError:
    """The error for input that is too large."""
    return InputError(f"{subject} has {amount:,} {unit} or more; the limit is {limit:,}. {fix}")


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise past_limit("The table", count, MAX_COLUMNS, "columns", "Save wide data as LIBSVM.")


def check_keys(keys: int, records: int, filled: int) -> None:
    """Records are held as a full rectangle, however few of the keys each has."""
    if keys * records > max(MAX_SHEET_CELLS, 20 * filled):
        fix = "Most of its keys are in few records. Keep data in values, and not in keys."
        raise past_limit("As a table, the data", keys * records, MAX_SHEET_CELLS, "cells", fix)


def check_format(subject: str, stored: int, known: int) -> None:
    if stored > known:
        raise InputError(
            f"{subject} is in format {stored}, and this worthit reads up to {known}. Upgrade worthit."
        )
