from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

from worthit import option
from worthit.tables import State, TableRows, Transform

if TYPE_CHECKING:
    from worthit.training import Array

_YEAR = 365.2425 * 86_400


@dataclass(frozen=True)
class Splines(Transform):
    """Lets a linear model bend: each number becomes a line with knots at its quantiles, flat past its range.

    A date also gets waves that are shorter than its year. Time itself stays straight, so that its trend goes on.
    """

    name: ClassVar[str] = "splines"

    pieces: int = option(5, "The straight pieces of each line.", at_least=2, at_most=100)

    def fit(self, rows: TableRows) -> State:
        import numpy as np

        knots, dates = {}, []
        for name, kind in rows.kinds.items():
            known: Any = (
                rows.cells.get_column(name).drop_nulls().to_numpy() if kind in ("number", "date") else []
            )
            if kind == "date" and len(known) and np.ptp(known) > _YEAR:
                dates.append(name)
            elif kind == "number" and name != rows.time and len(known):
                shares = np.linspace(0, 1, self.pieces + 1).clip(0.001, 0.999)
                if len(edges := np.unique(np.quantile(known, shares, method="nearest"))) > 1:
                    knots[name] = edges.tolist()
        return {"knots": knots, "dates": dates}

    def apply(self, state: State, cells: Any) -> dict[str, Array]:
        import numpy as np

        columns = {}
        for name, knots in state["knots"].items():
            values = cells.get_column(name).to_numpy()
            columns[name] = values.clip(knots[0], knots[-1])
            # The column itself says where it is missing.
            filled = np.nan_to_num(values, nan=knots[len(knots) // 2])
            for low, high in pairwise(knots) if len(knots) > 2 else ():
                columns[f"{name} (from {low!r} to {high!r})"] = filled.clip(low, high)
        for name in state["dates"]:
            angle = cells.get_column(name).to_numpy() * (2 * np.pi / _YEAR)
            for count in range(2, self.pieces + 2):
                columns[f"{name} ({count} waves a year, sin)"] = np.nan_to_num(np.sin(count * angle))
                columns[f"{name} ({count} waves a year, cos)"] = np.nan_to_num(np.cos(count * angle))
        return columns
