"""Turns parsed examples, or a piece of a file, into a batch."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from worthit.compiling import kernel
from worthit.data.examples import Plan
from worthit.data.features import Features
from worthit.data.numeric import Numeric, measures
from worthit.data.piece import Piece
from worthit.data.target import Target
from worthit.training import Batch


@dataclass(frozen=True)
class Encoder:
    """It is small, and goes to the workers."""

    plan: Plan
    features: Features
    target: Target
    dtype: type

    def batch(self, cells: pl.DataFrame) -> Batch:
        y = np.array(self.target.to_model(cells.get_column(self.target.name), self.dtype))
        return Batch(self.features.encode(cells, self.dtype), y, self.plan.weights(cells, self.dtype))

    def streamed_batch(self, piece: Piece) -> Batch:
        """The training rows of a piece."""
        examples, rows = self.plan.parse(piece.read(self.plan.wanted))
        cells = examples.cells
        kept = ~self.plan.split.hold_out_of_piece(cells, rows.block.lines)
        if self.features.groups:
            return self.batch(cells.filter(kept))
        chosen = np.flatnonzero(kept)
        y = self.target.to_model(cells.get_column(self.target.name), self.dtype).take(chosen)
        weights = self.plan.weights(cells, self.dtype)
        return Batch(
            _numeric_matrix(self.features, cells, chosen),
            y,
            None if weights is None else weights.take(chosen),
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
