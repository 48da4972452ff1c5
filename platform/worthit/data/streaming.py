"""Training rows from a table that does not fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from worthit.compiling import kernel
from worthit.data.examples import Plan
from worthit.data.features import Features, stacked_matrices
from worthit.data.numeric import Numeric, measures
from worthit.data.piece import Piece
from worthit.data.spill import Spill
from worthit.data.target import Target
from worthit.training import Batch, Source

# The share of the memory allowed that one chunk takes. A few are alive at once: in use, read ahead, being joined.
_CHUNK_SHARE = 1 / 6
_LEAST_MIXED, _MOST_MIXED = 8, 64


@dataclass(frozen=True)
class Encoder:
    """All that it takes to turn a piece into a batch."""

    plan: Plan
    features: Features
    target: Target
    spill: Spill = field(default_factory=Spill, compare=False)

    def batch(self, piece: Piece) -> Batch:
        examples, rows = self.plan.parse(piece.read(self.plan.wanted))
        cells = examples.cells
        y = self.target.to_model(cells.get_column(self.target.name), np.float32)
        kept = ~self.plan.split.hold_out_of_piece(cells, rows.block.lines)
        if self.target.classes:
            kept &= ~np.isnan(y)
        chosen = np.flatnonzero(kept)
        if self.features.groups:
            return Batch(self.features.encode(cells.filter(kept), np.float32), y.take(chosen))
        return Batch(_numeric_matrix(self.features, cells, chosen), y.take(chosen))


@dataclass(frozen=True)
class FileShard:
    """The training rows of one piece."""

    encoder: Encoder
    piece: Piece
    number: int

    def load(self) -> Batch:
        if self.piece.part.pieces.columnar and not self.encoder.features.groups:
            return self.encoder.batch(self.piece)
        return self.encoder.spill.get(self.number, lambda: self.encoder.batch(self.piece))


class FileSource(Source):
    """Each chunk joins shards from all over the table, so that a sorted table trains as a shuffled one."""

    def __init__(self, encoder: Encoder, pieces: Sequence[Piece], rows: int, ordered: bool) -> None:
        self.n_rows, self.n_features = rows, encoder.features.width
        self.n_classes, self.loss_scale = len(encoder.target.classes), encoder.target.scale**2
        chunk_rows = max(
            64,
            int(
                encoder.plan.options.memory_mb * 2**20 * _CHUNK_SHARE / (4 * encoder.features.values_per_row)
            ),
        )
        pieces = [
            part
            for piece in pieces
            for part in piece.cut(chunk_rows // _LEAST_MIXED if ordered else 2 * chunk_rows)
        ]
        self._shards = [FileShard(encoder, piece, number) for number, piece in enumerate(pieces)]
        fitting = int(chunk_rows * len(pieces) / sum(piece.size for piece in pieces))
        mixed = min(_MOST_MIXED, max(fitting, _LEAST_MIXED if ordered else 1))
        self._chunk_count = -(-len(pieces) // mixed)

    def shards(self) -> Sequence[FileShard]:
        return self._shards

    def chunks(self, seed: int, epoch: int, start: int = 0) -> Iterator[Batch]:
        random, count = np.random.default_rng([seed, epoch]), self._chunk_count
        # Each stretch of `count` neighbouring shards gives one to every chunk.
        stretches = -(-len(self._shards) // count)
        dealt = np.concatenate([random.permutation(count) for _ in range(stretches)])[: len(self._shards)]
        for chunk in range(start, count):
            yield _joined([self._shards[number].load() for number in np.flatnonzero(dealt == chunk)])


def _joined(batches: list[Batch]) -> Batch:
    return Batch(
        stacked_matrices([batch.X for batch in batches]), stacked_matrices([batch.y for batch in batches])
    )


def _numeric_matrix(features: Features, cells: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
    """`features.encode` of the chosen rows, several times as fast."""
    numeric: Numeric = features.numeric
    arrays = list(measures(features.columns, cells))
    matrix = np.empty((rows.size, features.width), np.float32)
    if numeric.kept:
        fill, mean, factor = np.array(numeric.fill), np.array(numeric.mean), 1 / np.array(numeric.scale)
        step = max(512, 2**17 // len(numeric.kept))
        block = np.empty((len(numeric.kept), step), np.result_type(*{array.dtype for array in arrays}))
        edges = np.searchsorted(rows, np.arange(0, cells.height + step, step)).tolist()
        for start, first, last in zip(range(0, cells.height, step), edges, edges[1:], strict=False):
            for place, index in enumerate(numeric.kept):
                block[place, : cells.height - start] = arrays[index][start : start + step]
            _standardise(block, rows[first:last], start, fill, mean, factor, matrix[first:last])
    for place, index in enumerate(numeric.flagged, len(numeric.kept)):
        matrix[:, place] = np.isnan(arrays[index]).take(rows)
    return matrix


@kernel
def _standardise(
    block: np.ndarray,
    rows: np.ndarray,
    start: int,
    fill: np.ndarray,
    mean: np.ndarray,
    factor: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[i, j] = (block[j, rows[i] − start] − mean[j]) · factor[j], with fill[j] in place of NaN."""
    for column in range(block.shape[0]):
        cells, gap, centre, multiplier = block[column], fill[column], mean[column], factor[column]
        for row in range(rows.size):
            value = cells[np.uintp(rows[row] - start)]
            out[row, column] = ((value if value == value else gap) - centre) * multiplier
