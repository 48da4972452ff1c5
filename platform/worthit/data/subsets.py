"""Growing subsets of a table, each with features fitted on its own rows alone, for a learning curve."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from worthit.data.dataset import Dataset, load_dataset
from worthit.data.features.matrix import Features, Statistics
from worthit.data.files.contracts import Block, Loaded
from worthit.data.files.frames import detached
from worthit.data.files.notes import Notes
from worthit.data.files.options import Read
from worthit.data.files.table import DataTable, open_table, stacked
from worthit.data.folds import TableFold
from worthit.errors import InputError

SAMPLE_ROWS = 100_000
_FEWEST_SAMPLE_ROWS = 100
# Every subset is a matrix in memory.
_MOST_CELLS = 50_000_000
# Of a text file, this many partitions are about 250 MB.
_MOST_PARTITIONS = 64


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows to draw subsets from. A fold trains on `size` of them on average.

    `total` counts the rows of the final model: all of the table's, if it is refitted. Each repeat takes the next fold,
    from the last backwards, so all its sizes are scored on the same rows.
    """

    dataset: Dataset
    total: int
    seed: int
    sampled: bool = False

    @property
    def size(self) -> int:
        return round(np.mean([np.count_nonzero(fold.chosen) for fold in self.dataset.folds]))

    def fold(self, rows: int, repeat: int) -> TableFold:
        """The repeat's fold with `rows / size` of its training rows, which include those of every smaller size."""
        fold = self.dataset.folds[-1 - repeat % len(self.dataset.folds)]
        places, chosen = np.flatnonzero(fold.chosen), np.zeros(fold.chosen.size, bool)
        chosen[self._in_order(places, repeat)[: round(len(places) * rows / self.size)]] = True
        cells, encoder = fold.training.where(chosen), fold.encoder
        inputs = encoder.features.columns
        statistics = Statistics.of(inputs, cells, encoder.plan.weights(encoder.plan.outcomes(cells)))
        features = Features.fit(encoder.features.original, inputs, statistics)
        if not features.width:
            raise InputError(f"No column varies within these {rows:,} rows.")
        return replace(fold, encoder=replace(encoder, features=features), chosen=chosen, source=None)

    def _in_order(self, places: np.ndarray, repeat: int) -> np.ndarray:
        """The order in which rows are added: one whole group after another, or at random.

        Under a split by time that is at random too, since older rows would measure staleness as well as size. Classes
        are spread evenly along a random order, so that even a small subset has its share of a rare one.
        """
        split, target = self.dataset.split, self.dataset.target
        random = np.random.default_rng([self.seed, repeat])
        places = random.permutation(places)
        if split.column and not split.ordered:
            groups, group = np.unique(split.units[places], return_inverse=True)
            return places[np.argsort(random.permutation(len(groups))[group], kind="stable")]
        if not target.classes:
            return places
        labels = pl.DataFrame({"class": self.dataset.cells.get_column(target.name).gather(places)})
        progress = labels.select(((pl.int_range(pl.len()) + 0.5) / pl.len()).over("class"))
        return places[np.argsort(progress.to_series().to_numpy(), kind="stable")]


def load_pool(
    data: Any,
    target: str | int,
    *,
    sample: int = SAMPLE_ROWS,
    seed: int = 0,
    read: Read = None,
    refit: bool = True,
    **options: Any,
) -> tuple[Dataset, Pool]:
    """As `load_dataset`, but of a table with more than `sample` rows it reads a fair sample of that many."""
    if not (isinstance(sample, int) and sample >= _FEWEST_SAMPLE_ROWS):
        raise InputError(
            f"sample must be a whole number of at least {_FEWEST_SAMPLE_ROWS} rows, but got {sample!r}."
        )
    whole = open_table(data, read, [target])
    sample = min(sample, _MOST_CELLS // len(whole.columns))
    table, notes = (whole, Notes()) if whole.rows <= sample else _sampled(whole, sample, seed)
    dataset = load_dataset(table, target, seed=seed, **options)
    if dataset.streamed:
        # Few rows, but long ones. Subsets need them in memory all the same.
        table, notes = _sampled(whole, sample, seed)
        dataset = load_dataset(table, target, seed=seed, **options)
    if dataset.validation is None:
        raise InputError(
            "This needs validation rows. Leave --validation out, or give it a fraction above 0 or a file."
        )
    trained = dataset.rows if refit else int(dataset.folds[-1].chosen.sum())
    total = round(trained * whole.rows / table.rows) if whole.rows > sample else trained
    dataset = replace(dataset, findings=[*dataset.findings, *notes.findings()])
    return dataset, Pool(dataset, total, seed, whole.rows > sample)


def _sampled(table: DataTable, rows: int, seed: int) -> tuple[DataTable, Notes]:
    """Rows from all over the table, as a table that keeps what its heading says, and the notes on what was read."""
    notes, frames = Notes(), []
    # Small partitions, such as many small files, must still hold the sample several times over.
    partitions = max(_MOST_PARTITIONS, 4 * rows * len(table.partitions) // table.rows)
    for drawn in table.draw(rows, seed, partitions):
        notes.add(drawn.notes)
        frames.append(detached(drawn.frame))
    table.check_rows(table.rows * len(frames) // len(table.partitions), notes)
    frame = stacked(frames)
    loaded = Loaded(replace(table.heading, columns=table.columns), Block(frame, range(1, frame.height + 1)))
    return DataTable.of(f"a sample of {table.name}", loaded, table.options), notes
