"""Growing subsets of a table, each with features fitted on its own rows alone, for a learning curve."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from worthit.data.dataset import Dataset, load_dataset
from worthit.data.encoding import Encoder
from worthit.data.features.matrix import Features, Statistics
from worthit.data.files.contracts import Block, Loaded
from worthit.data.files.notes import Notes
from worthit.data.files.options import Read
from worthit.data.files.partition import TableFile
from worthit.data.files.table import Table, open_table, stacked
from worthit.errors import InputError
from worthit.training import ArraySource, Batch

SAMPLE_ROWS = 100_000
_FEWEST_SAMPLE_ROWS = 100
# Every subset is a matrix in memory.
_MOST_CELLS = 50_000_000
# Of a text file, this many partitions are about 250 MB.
_MOST_PARTITIONS = 64


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows to draw subsets from. `size` of them can be trained on, of about `total` in the whole table.

    Without `fixed` validation rows, `cells` holds both sides, and each repeat holds out the next stretch of it. The
    first stretch is the one that `load_dataset` holds out, and copies of a row lie together.
    """

    encoder: Encoder
    cells: pl.DataFrame
    fixed: pl.DataFrame | None
    size: int
    total: int
    seed: int

    def sources(self, rows: int, repeat: int) -> tuple[ArraySource, ArraySource]:
        """This many training rows, which include every smaller subset of the repeat, and its validation rows."""
        train, validation = self._sides(rows, repeat)
        inputs = self.encoder.features.columns
        statistics = Statistics.of(inputs, train, self.encoder.plan.weights(train))
        features = Features.fit(self.encoder.features.original, inputs, statistics)
        if not features.width:
            raise InputError(f"No column varies within these {rows:,} rows.")
        encoder = replace(self.encoder, features=features)
        return encoder.source(train), encoder.source(validation)

    def targets(self, repeat: int) -> tuple[Batch, Batch]:
        """Both sides of a repeat, without their features."""
        target, plan = self.encoder.target, self.encoder.plan
        train, validation = (
            Batch(None, target.to_model(side.get_column(target.name)), plan.weights(side, np.float64))
            for side in self._sides(self.size, repeat)
        )
        return train, validation

    def _sides(self, rows: int, repeat: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        held = self.cells.height - self.size
        places = np.roll(np.arange(self.cells.height), -held * repeat)
        train = self.cells[self._shuffled(places[held:], repeat)[:rows]]
        return train, self.cells[places[:held]] if self.fixed is None else self.fixed

    def _shuffled(self, places: np.ndarray, repeat: int) -> np.ndarray:
        """Classes are spread evenly along the order, so that even a small subset has its share of a rare one."""
        random, target = np.random.default_rng([self.seed, repeat]), self.encoder.target
        places = random.permutation(places)
        if not target.classes:
            return places
        labels = pl.DataFrame({"class": target.to_model(self.cells.get_column(target.name))[places]})
        progress = labels.select(((pl.int_range(pl.len()) + 0.5) / pl.len()).over("class"))
        return places[np.argsort(progress.to_series().to_numpy(), kind="stable")]


def load_pool(
    data: Any,
    target: str | int,
    *,
    sample: int = SAMPLE_ROWS,
    seed: int = 0,
    read: Read = None,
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
    dataset = load_dataset(table, target, seed=seed, keep_rows=True, **options)
    if dataset.streamed:
        # Few rows, but long ones. Subsets need them in memory all the same.
        table, notes = _sampled(whole, sample, seed)
        dataset = load_dataset(table, target, seed=seed, keep_rows=True, **options)
    assert dataset.parsed
    encoder, train, validation = dataset.parsed
    if not validation.height:
        raise InputError(
            "A learning curve needs validation rows. Give --validation a fraction above 0, or a file."
        )

    split, size = encoder.plan.split, train.height
    total = round(size * whole.rows / table.rows) if whole.rows > sample else size
    dataset = replace(dataset, findings=[*dataset.findings, *notes.findings()])
    if not split.fraction:
        fixed = validation.sample(sample, seed=seed) if validation.height > sample else validation
        return dataset, Pool(encoder, train, fixed, size, total, seed)
    cells = stacked([validation, train[np.argsort(split.draws_of_whole(train), kind="stable")]])
    return dataset, Pool(encoder, cells, None, size, total, seed)


def _sampled(table: Table, rows: int, seed: int) -> tuple[Table, Notes]:
    """Rows from all over the table, as a table that keeps what its heading says, and the notes on what was read."""
    notes, frames = Notes(), []
    # Small partitions, such as many small files, must still hold the sample several times over.
    partitions = max(_MOST_PARTITIONS, 4 * rows * len(table.partitions) // table.rows)
    for drawn in table.draw(rows, seed, partitions):
        notes.add(drawn.notes)
        # Filtered text still points into its whole partition; a round trip through bytes lets that go.
        frames.append(pl.DataFrame.deserialize(drawn.frame.serialize()))
    table.check_rows(table.rows * len(frames) // len(table.partitions), notes)
    frame = stacked(frames)
    loaded = Loaded(replace(table.heading, columns=table.columns), Block(frame, range(1, frame.height + 1)))
    part = TableFile(loaded, None, table.columns, {name: name for name in table.columns})
    return Table(f"a sample of {table.name}", [part], table.options), notes
