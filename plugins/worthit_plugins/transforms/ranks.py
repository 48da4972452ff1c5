from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from worthit.tables import State, TableRows, Transform

if TYPE_CHECKING:
    from worthit.training import Array

_POINTS = 50


@dataclass(frozen=True)
class Ranks(Transform):
    """Replaces each number by the normal score of its rank in training, which tames skew and outliers."""

    name: ClassVar[str] = "ranks"

    def fit(self, rows: TableRows) -> State:
        import numpy as np
        from scipy.special import ndtri

        shares, tables = (np.arange(_POINTS + 1) / _POINTS).clip(0.002, 0.998), {}
        for name, kind in rows.kinds.items():
            if kind == "number" and name != rows.time and (cells := rows.cells.get_column(name)).count():
                quantiles = np.quantile(cells.drop_nulls().to_numpy(), shares, method="nearest")
                values, place = np.unique(quantiles, return_inverse=True)
                if len(values) > 2:
                    scores = ndtri(np.bincount(place, shares) / np.bincount(place))
                    tables[name] = [values.tolist(), scores.tolist()]
        return {"tables": tables}

    def apply(self, state: State, cells: Any) -> dict[str, Array]:
        import numpy as np

        return {
            name: np.interp(cells.get_column(name).to_numpy(), *table)
            for name, table in state["tables"].items()
        }
