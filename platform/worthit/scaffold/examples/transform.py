"""A transform. Try it: worthit compare houses.csv --target price --transform none --transform my-plugin"""

from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import polars as pl

from worthit import hookimpl, option
from worthit.tables import State, TableRows, Transform

WORTHIT_API = 1


@dataclass(frozen=True)
class MyPlugin(Transform):
    """Adds the product of each pair of numbers, each less its mean."""

    name: ClassVar[str] = "my-plugin"

    columns: int = option(10, "How many of the first number columns are paired.", at_least=2)

    def fit(self, rows: TableRows) -> State:
        numbers = [name for name, kind in rows.kinds.items() if kind == "number"][: self.columns]
        return {"means": {name: rows.cells[name].mean() for name in numbers}}

    def apply(self, state: State, cells: pl.DataFrame) -> dict[str, pl.Series]:
        centred = [cells[name] - mean for name, mean in state["means"].items()]
        return {f"{one.name} × {other.name}": one * other for one, other in combinations(centred, 2)}


@hookimpl
def register_transforms() -> list[type]:
    return [MyPlugin]
