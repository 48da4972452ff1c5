"""Sources whose shards are pieces of files, which a worker reads for itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from worthit.data.encoding import Encoder
from worthit.data.features import stacked_matrices
from worthit.data.piece import Piece
from worthit.data.spill import Spill
from worthit.training import ArraySource, Batch, Source

# The share of the memory allowed that one chunk takes. A few are alive at once: in use, read ahead, being joined.
_CHUNK_SHARE = 1 / 6
_LEAST_MIXED, _MOST_MIXED = 8, 64


@dataclass(frozen=True, eq=False)
class FileShard:
    """The training rows of one piece."""

    encoder: Encoder
    piece: Piece
    number: int
    spill: Spill

    def load(self) -> Batch:
        if self.piece.part.pieces.columnar and not self.encoder.features.groups:
            return self.encoder.streamed_batch(self.piece)
        return self.spill.get(self.number, lambda: self.encoder.streamed_batch(self.piece))


@dataclass(frozen=True, eq=False)
class ChosenShard:
    """The examples of one piece whose bit is set in `chosen`."""

    encoder: Encoder
    piece: Piece
    chosen: bytes

    def __reduce__(self) -> tuple[type, tuple[Encoder, Piece, bytes]]:
        """Without the rows: a worker reads them itself."""
        return ChosenShard, (self.encoder, self.piece, self.chosen)

    def load(self) -> Batch:
        return self._batch

    @cached_property
    def _batch(self) -> Batch:
        """Kept, since the table fits in memory."""
        plan = self.encoder.plan
        cells = plan.parse(self.piece.read(plan.wanted))[0].cells
        keep = np.unpackbits(np.frombuffer(self.chosen, np.uint8), count=cells.height).view(bool)
        return self.encoder.batch(cells.filter(keep))


class SharedSource(ArraySource):
    """A table in memory, whose files the workers of a cluster read rather than be sent its rows."""

    def __init__(
        self, encoder: Encoder, batch: Batch, pieces: Sequence[Piece], held_out: Sequence[np.ndarray]
    ) -> None:
        super().__init__(batch, len(encoder.target.classes), encoder.target.scale**2)
        each = -(-len(super().shards()) // len(pieces))
        self._chosen = [
            ChosenShard(encoder, piece, np.packbits(np.isin(np.arange(held.size), rows)).tobytes())
            for piece, held in zip(pieces, held_out, strict=True)
            for rows in np.array_split(np.flatnonzero(~held), each)
            if rows.size
        ]

    def shards(self) -> Sequence[ChosenShard]:  # type: ignore[override]
        return self._chosen


class FileSource(Source):
    """Each chunk joins shards from all over the table, so that a sorted table trains as a shuffled one."""

    def __init__(
        self, encoder: Encoder, pieces: Sequence[Piece], rows: int, weight: float, ordered: bool
    ) -> None:
        self._weight, spill = weight, Spill()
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
        self._shards = [FileShard(encoder, piece, number, spill) for number, piece in enumerate(pieces)]
        fitting = int(chunk_rows * len(pieces) / sum(piece.size for piece in pieces))
        mixed = min(_MOST_MIXED, max(fitting, _LEAST_MIXED if ordered else 1))
        self._chunk_count = -(-len(pieces) // mixed)

    @property
    def total_weight(self) -> float:
        return self._weight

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
    parts = zip(*((batch.X, batch.y, batch.weights) for batch in batches), strict=True)
    return Batch(*(None if arrays[0] is None else stacked_matrices(arrays) for arrays in parts))  # type: ignore[arg-type]
