"""Any data frame as a Polars frame of the few column types that the rest of the package knows."""

import datetime
import decimal
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl

from worthit.data.files.contracts import Block, Heading, Loaded
from worthit.data.files.limits import check_columns, check_keys
from worthit.data.files.names import distinct, is_pattern, numbered
from worthit.errors import InputError

# One row of a sparse column. Indices count from 0.
VECTOR = pl.List(pl.Struct({"index": pl.Int64, "value": pl.Float64}))


def plain(frame: pl.DataFrame, coded: Collection[str] = ()) -> pl.DataFrame:
    """Nested records become `a.b` columns, lists of numbers vectors, and other lists text. Enums stay if `coded`."""
    is_flat = not any(kind.is_nested() or kind in _AS_TEXT for kind in {type(one) for one in frame.dtypes})
    if is_flat and not any(map(is_pattern, frame.columns)):
        return frame
    named = zip(frame.get_columns(), distinct(frame.columns), strict=True)
    columns = [flat for series, name in named for flat in _flattened(series.alias(name), name in coded)]
    names = distinct([series.name for series in columns])
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy. A slice, and even filtered text, keeps all the memory of the frame that it came from alive."""
    return pl.DataFrame.deserialize(frame.serialize())


def load_frame(data: Any) -> Loaded:
    """From Polars, pandas or Arrow, a mapping of columns, a list of records, or a matrix."""
    try:
        names, columns = _columns_of(data)
        check_columns(len(names))
        has_header = names != [str(number) for number in range(len(names))]
        labelled = has_header or hasattr(data, "iloc")
        chosen = distinct([name.strip() for name in names]) if labelled else numbered(len(names))
        frame = plain(pl.DataFrame(dict(zip(chosen, columns, strict=True))))
    except (TypeError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"The data must be a path or a data frame; this {type(data).__name__} is not: {error}"
        ) from error
    return Loaded(Heading(tuple(frame.columns), has_header), Block(frame, range(1, frame.height + 1)))


_TIMES = (datetime.date, datetime.time, datetime.timedelta)
_NATIVE = (str, bytes, int, float, decimal.Decimal, list, tuple, dict, *_TIMES)
_AS_TEXT = (pl.Categorical, pl.Enum, pl.Null)


def _flattened(series: pl.Series, coded: bool = False) -> list[pl.Series]:
    dtype = series.dtype
    if isinstance(dtype, pl.Struct):
        fields = [field.alias(f"{series.name}.{field.name}") for field in series.struct.unnest()]
        return [flat for field in fields for flat in _flattened(field)]
    if isinstance(dtype, pl.Array):
        return _flattened(series.arr.to_list())
    if isinstance(dtype, pl.List) and dtype != VECTOR:
        if dtype.inner.is_numeric():
            entry = pl.struct(index=pl.int_range(pl.len()), value=pl.element().cast(pl.Float64))
            return [series.list.eval(entry)]
        if isinstance(dtype.inner, pl.Struct) and {field.name for field in dtype.inner.fields} == {
            "index",
            "value",
        }:
            return [series.cast(VECTOR)]
        if dtype.inner.is_nested():
            return [
                pl.Series(series.name, [(row and str(row)) or None for row in series.to_list()], pl.String)
            ]
        return [series.cast(pl.List(pl.String)).list.join(" ")]
    return [series.cast(pl.String) if dtype in _AS_TEXT and not (coded and dtype == pl.Enum) else series]


def _columns_of(data: Any) -> tuple[list[str], list[pl.Series]]:
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return [str(name) for name in data.columns], [_from_pandas(series) for _, series in data.items()]
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return [str(number) for number in range(data.shape[1])], [_from_values(values) for values in data.T]
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        keys = {key: None for row in data for key in row}
        check_keys(len(keys), len(data), sum(map(len, data)))
        data = {key: [row.get(key) for row in data] for key in keys}
    if isinstance(data, Mapping):
        return [str(name) for name in data], [_from_values(values) for values in data.values()]
    frame = data.collect() if isinstance(data, pl.LazyFrame) else pl.DataFrame(data)
    return frame.columns, frame.get_columns()


def _from_pandas(series: Any) -> pl.Series:
    if str(series.dtype) == "category" and series.cat.categories.dtype.kind == "O":
        series = series.astype(object)
    if str(series.dtype).startswith("period"):
        series = series.dt.to_timestamp()
    if getattr(series.dtype, "tz", None):
        # Polars knows only the zones that have a name or whole hours.
        series = series.dt.tz_convert("UTC")
    if series.dtype != object and not str(series.dtype).startswith(("interval", "Sparse", "complex")):
        return pl.DataFrame(pl.from_pandas(series.rename("cells"))).to_series()
    return _from_values(series.astype(object).where(series.notna().to_numpy(bool), None))


def _from_values(values: Any) -> pl.Series:
    if isinstance(values, pl.Series) or (isinstance(values, np.ndarray) and values.dtype != object):
        return pl.Series(values)
    cells = [values] if np.isscalar(values) or values is None else list(values)
    cells = [cell.tolist() if isinstance(cell, np.ndarray | np.generic) else cell for cell in cells]
    # NaN beside whole numbers would make floats of them, which lose the last digits of an id.
    cells = [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in cells]
    types = {type(cell) for cell in cells if cell is not None}
    if len(types) > 1 + (types == {int, float}) or not all(issubclass(each, _NATIVE) for each in types):
        cells = [None if cell is None else str(cell) for cell in cells]
    return pl.Series(cells, strict=False)
