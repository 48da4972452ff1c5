from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

from worthit import InputError, option
from worthit.experiments import USUAL_FOLDS, Fold, Split, SplitInput, Splitter


@dataclass(frozen=True)
class TimeSplitter(Splitter):
    """Trains on the past and scores the next stretch, several times over, ending at the latest rows.

    Rows of one moment stay together, and those without a time are only trained on.
    """

    name: ClassVar[str] = "time"

    column: str | None = option(
        None, "Dates, or numbers that grow with time. By default the likeliest column."
    )
    span: float = option(0.5, "The share of the rows that the folds score between them.", above=0, below=1)

    def split(self, rows: SplitInput, folds: int, share: float | None = None) -> Split:
        import numpy as np

        column = self._column(rows)
        times = rows.cells.get_column(column).to_numpy().astype(float)
        moments, counts = np.unique(times[~np.isnan(times)], return_counts=True)
        if len(moments) <= max(folds, 1):
            raise InputError(
                f"This split needs {max(folds, 1) + 1} different times, but column {column!r} has {len(moments)}. "
                "Ask for fewer folds with --folds, or split by another column."
            )
        count = 1 if share else folds or USUAL_FOLDS
        # Each stretch starts at the moment nearest to its share of the rows.
        before = (np.cumsum(counts) - counts)[1:] / counts.sum()
        wanted = np.linspace(1 - (share or self.span), 1, count + 1)[:-1]
        starts = np.unique([1 + np.abs(before - point).argmin() for point in wanted])
        if len(starts) < folds:
            starts = np.arange(len(moments))[-folds:]
        cuts = [*moments[starts], np.inf]
        stretches = [
            Fold(~(times >= start), (times >= start) & (times < end)) for start, end in pairwise(cuts)
        ]
        return Split(self.name, stretches, np.nan_to_num(times, nan=-np.inf), column, ordered=True)

    def _column(self, rows: SplitInput) -> str:
        from worthit_plugins.splitters.candidates import time_columns

        if self.column is None:
            likely = [*time_columns(rows), *(name for name, kind in rows.kinds.items() if kind == "date")]
            if not likely:
                raise InputError("No column looks like a time. Name one, as in --split time:column=sold.")
            return likely[0]
        column = rows.column(self.column)
        if rows.kinds[column] not in ("date", "number"):
            example = rows.cells.get_column(column).drop_nulls().first()
            raise InputError(
                f"Column {column!r} is not a time: it holds {example!r}, and a split by time needs dates or "
                f"numbers. If they are dates, set --read date={column}."
            )
        return column
