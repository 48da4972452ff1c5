"""From parsed cells to the columns that trees split on. Missing values stay missing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from worthit.data import Features
from worthit.tables import State, TableRows

DAY, YEAR = 86_400, 365.2425 * 86_400
_PARTS = 5
# In rows: how many it takes for a category's own mean to count half.
_PRIOR = 5.0
_MOST_CLASS_MEANS = 4
# The latest rows share one time, so that the future is not forecast from the noise of the last few days.
_LATEST_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class TreeInputs:
    """Numbers and parts of dates, then the target's mean for some categories, then the codes of the `native` ones."""

    features: Features
    state: State

    @classmethod
    def fit(cls, rows: TableRows, most_native: int, uses_time: bool) -> tuple["TreeInputs", np.ndarray]:
        """Also gives the training matrix, in which no row's label has a part in its own category's mean."""
        categories = {
            group.column: group.width
            for group in rows.features.groups
            if rows.kinds.get(group.column) == "category"
        }
        state: dict[str, Any] = {
            "kinds": dict(rows.kinds),
            "native": [name for name, width in categories.items() if width <= most_native],
            "averaged": [name for name, width in categories.items() if width > most_native],
            "time": rows.time,
            "latest": None,
            "seasons": True,
        }
        if rows.time:
            times = rows.cells.get_column(rows.time)
            state["latest"] = times.quantile(1 - _LATEST_SHARE) if uses_time else times.min()
            # Within one year, the day of the year is only the time again.
            state["seasons"] = bool(times.count() and np.ptp(times.drop_nulls().to_numpy()) > YEAR)
        inputs = cls(rows.features, state)
        sample = rows.cells.gather_every(len(rows) // 5000 + 1)
        # Centred, so that float32 keeps their digits, and a gap that training never had counts as the median.
        state["centres"] = np.array([measure.median() or 0.0 for measure in inputs._measures(sample)])
        state["varied"] = np.array([measure.n_unique() > 1 for measure in inputs._measures(rows.cells)], bool)
        crossed = []
        for index, name in enumerate(state["averaged"]):
            codes = inputs._codes(name, rows.cells)
            state[f"means{index}"], own = _category_means(codes, categories[name] + 1, rows)
            crossed += list(own.T)
        return inputs, inputs._matrix(rows.cells, crossed)

    @property
    def n_native(self) -> int:
        return len(self.state["native"])

    def matrix(self, cells: pl.DataFrame) -> np.ndarray:
        means = [
            column
            for index, name in enumerate(self.state["averaged"])
            for column in self.state[f"means{index}"][self._codes(name, cells)].T
        ]
        return self._matrix(cells, means)

    def words(self, cells: pl.DataFrame) -> Any:
        """The features of text and of vectors as a sparse matrix, or None if the table has neither."""
        blocks = []
        for group in self.features.groups:
            if self.state["kinds"].get(group.column) in ("text", "vector"):
                row, column, value = group.entries(cells.get_column(group.column))
                values = np.broadcast_to(np.asarray(value, np.float32), row.shape)
                blocks.append(sparse.csr_matrix((values, (row, column)), shape=(cells.height, group.width)))
        return sparse.hstack(blocks, format="csr") if blocks else None

    def _matrix(self, cells: pl.DataFrame, means: list[np.ndarray]) -> np.ndarray:
        varied = self.state["varied"]
        width = int(varied.sum()) + len(means) + self.n_native
        matrix = np.zeros((cells.height, max(width, 1)), np.float32, order="F")
        columns = iter(matrix.T)
        for measure, centre, kept in zip(self._measures(cells), self.state["centres"], varied, strict=True):
            if kept:
                next(columns)[:] = (measure.to_numpy() - centre).clip(-1e38, 1e38)
        for mean in means:
            next(columns)[:] = mean
        for name in self.state["native"]:
            codes = self._codes(name, cells)
            next(columns)[:] = np.where(codes < 0, np.nan, codes)
        return matrix

    def _measures(self, cells: pl.DataFrame) -> Iterator[pl.Series]:
        for name, kind in self.state["kinds"].items():
            if kind not in ("number", "date"):
                continue
            values, is_time = cells.get_column(name).cast(pl.Float64), name == self.state["time"]
            yield values.clip(upper_bound=self.state["latest"]) if is_time else values
            if kind == "date":
                moment = (values * 1000).cast(pl.Int64).cast(pl.Datetime("ms")).dt
                parts = [moment.weekday(), values % DAY]
                if self.state["seasons"] or not is_time:
                    parts += [moment.day(), moment.month().cast(pl.Int32) * 32 + moment.day()]
                yield from (part.cast(pl.Float64) for part in parts)

    def _codes(self, name: str, cells: pl.DataFrame) -> np.ndarray:
        """−1 for a category that training had seldom or never."""
        group = next(group for group in self.features.groups if group.column == name)
        row, column, _ = group.entries(cells.get_column(name))
        codes = np.full(cells.height, -1)
        codes[row] = column
        return codes


def _category_means(codes: np.ndarray, count: int, rows: TableRows) -> tuple[np.ndarray, np.ndarray]:
    """How far each category's mean lies from the whole's; and for each row, the same from other units' rows alone."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
    if rows.n_classes:
        commonest = np.argsort(-np.bincount(rows.y.astype(int), minlength=rows.n_classes), kind="stable")
        targets = rows.y == commonest[: 1 if rows.n_classes == 2 else _MOST_CLASS_MEANS, None]
    else:
        targets = rows.y[None] / (rows.y.std() or 1.0)
    targets = targets - np.average(targets, axis=1, weights=weights)[:, None]
    distinct, unit = np.unique(rows.units, return_inverse=True)
    part, codes = np.random.default_rng(0).permutation(len(distinct))[unit] % _PARTS, codes % count
    sums = np.stack(
        [
            np.bincount(codes * _PARTS + part, each, count * _PARTS)
            for each in (weights, *(targets * weights))
        ],
        axis=1,
    ).reshape(count, _PARTS, -1)
    whole = sums.sum(axis=1)
    others = whole[codes] - sums[codes, part]
    return whole[:, 1:] / (whole[:, :1] + _PRIOR), others[:, 1:] / (others[:, :1] + _PRIOR)
