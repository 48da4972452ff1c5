"""The user's own columns, for a pipeline that encodes them itself."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

_ENCODERS = ("ColumnTransformer", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "TableVectorizer")


def encodes_columns(estimator: Any) -> bool:
    parts = estimator.get_params().values()
    return any(base.__name__ in _ENCODERS for part in parts for base in type(part).__mro__)


def cell_matrix(cells: pl.DataFrame, kinds: Mapping[str, str]) -> np.ndarray:
    """Parsed cells in a form that is sliced and stacked as any matrix is."""
    return np.column_stack([cells.get_column(name).to_numpy().astype(object) for name in kinds])


def as_pandas(matrix: np.ndarray, kinds: Mapping[str, str]) -> Any:
    import pandas as pd

    def typed(values: np.ndarray, kind: str) -> Any:
        if kind == "date":
            return pd.to_datetime(values.astype(float), unit="s")
        return values.astype(float) if kind == "number" else pd.Series(values, dtype=object).fillna(np.nan)

    columns = zip(kinds.items(), matrix.T, strict=True)
    return pd.DataFrame({name: typed(values, kind) for (name, kind), values in columns})
