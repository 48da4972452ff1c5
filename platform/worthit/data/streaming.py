"""Sources whose shards are partitions of files, which a worker reads for itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from worthit.data.encoding import Encoder
from worthit.data.features.matrix import stacked_matrices
from worthit.data.files.partition import Partition
from worthit.data.spill import Spill
from worthit.training import ArraySource, Batch, Source, read_ahead

# The share of the memory allowed that one chunk takes. A few are alive at once: in use, read ahead, being joined.
_CHUNK_SHARE = 1 / 6
_SMALL_CHUNK_SHARE = 1 / 48
_MOST_MIXED = 64


@dataclass(frozen=True, eq=False)
class FileShard:
    """The training rows of one partition."""

    encoder: Encoder
    partition: Partition
    number: int
    spill: Spill

    def load(self) -> Batch:
        if self.partition.part.pieces.columnar and not self.encoder.features.groups:
            return self.encoder.streamed_batch(self.partition)
        return self.spill.get(self.number, lambda: self.encoder.streamed_batch(self.partition))


@dataclass(frozen=True, eq=False)
class ChosenShard:
    """The examples of one partition whose bit is set in `chosen`."""

    encoder: Encoder
    partition: Partition
    chosen: bytes

    def __reduce__(self) -> tuple[type, tuple[Encoder, Partition, bytes]]:
        """Without the rows: a worker reads them itself."""
        return ChosenShard, (self.encoder, self.partition, self.chosen)

    def load(self) -> Batch:
        return self._batch

    @cached_property
    def _batch(self) -> Batch:
        """Kept, since the table fits in memory."""
        plan = self.encoder.plan
        cells = plan.parse(self.partition.read(plan.wanted))[0].cells
        keep = np.unpackbits(np.frombuffer(self.chosen, np.uint8), count=cells.height).view(bool)
        return self.encoder.batch(cells.filter(keep))


class SharedSource(ArraySource):
    """A table in memory, whose files the workers of a cluster read rather than be sent its rows."""

    def __init__(
        self, encoder: Encoder, batch: Batch, partitions: Sequence[Partition], held_out: Sequence[np.ndarray]
    ) -> None:
        super().__init__(batch)
        encoder.describe(self)
        each = -(-len(super().shards()) // len(partitions))
        self._chosen = [
            ChosenShard(encoder, partition, np.packbits(np.isin(np.arange(held.size), rows)).tobytes())
            for partition, held in zip(partitions, held_out, strict=True)
            for rows in np.array_split(np.flatnonzero(~held), each)
            if rows.size
        ]

    def shards(self) -> Sequence[ChosenShard]:  # type: ignore[override]
        return self._chosen


class FileSource(Source):
    """Each chunk joins shards from all over the table, so that a sorted table trains as a shuffled one."""

    least_mixed = 8

    def __init__(self, encoder: Encoder, partitions: Sequence[Partition], rows: int, weight: float) -> None:
        self._encoder, self._weight, spill = encoder, weight, Spill()
        self.n_rows, self.n_features = rows, encoder.features.width
        encoder.describe(self)
        partitions = [part for partition in partitions for part in partition.cut(self._shard_rows)]
        self._shards = [
            FileShard(encoder, partition, number, spill) for number, partition in enumerate(partitions)
        ]

    @property
    def total_weight(self) -> float:
        return self._weight

    def shards(self) -> Sequence[FileShard]:
        return self._shards

    def chunks(self, seed: int, epoch: int, start: int = 0) -> Iterator[Batch]:
        for shards in self._dealt(seed, epoch)[start:]:
            yield _joined([shard.load() for shard in shards])

    @property
    def _chunk_rows(self) -> int:
        return self._rows_in(_CHUNK_SHARE)

    @property
    def _shard_rows(self) -> int:
        return self._chunk_rows // self.least_mixed

    def _rows_in(self, share: float) -> int:
        memory = self._encoder.plan.options.memory_mb * 2**20
        return max(64, int(memory * share / (4 * self._encoder.features.values_per_row)))

    def _dealt(self, seed: int, epoch: int) -> list[list[FileShard]]:
        """The shards in hands of about a chunk. Each stretch of neighbouring shards gives one to every hand."""
        shards, random = self._shards, np.random.default_rng([seed, epoch])
        fitting = int(self._chunk_rows * len(shards) / sum(shard.partition.size for shard in shards))
        hands: list[list[FileShard]] = [
            [] for _ in range(0, len(shards), min(_MOST_MIXED, max(fitting, self.least_mixed)))
        ]
        for first in range(0, len(shards), len(hands)):
            for hand, shard in zip(
                random.permutation(len(hands)), shards[first : first + len(hands)], strict=False
            ):
                hands[hand].append(shard)
        return hands


class UnorderedSource(FileSource):
    """Typed numbers in no order need no mixing, so chunks can be small enough to stay in the processor's cache.

    One thread decodes the next partition, while another cuts this one into chunks.
    """

    least_mixed = 1

    @property
    def _chunk_rows(self) -> int:
        return self._rows_in(_SMALL_CHUNK_SHARE)

    @property
    def _shard_rows(self) -> int:
        return self._rows_in(_CHUNK_SHARE)

    def chunks(self, seed: int, epoch: int, start: int = 0) -> Iterator[Batch]:
        hands = self._dealt(seed, epoch)
        counts = [
            max(1, round(sum(shard.partition.size for shard in hand) / self._chunk_rows)) for hand in hands
        ]
        ends = np.cumsum(counts)
        first = int(np.searchsorted(ends, start, "right"))
        decoded = ([self._encoder.examples_of(shard.partition) for shard in hand] for hand in hands[first:])
        for parts, count, end in zip(read_ahead(decoded), counts[first:], ends[first:], strict=True):
            for index in range(max(0, start - end + count), count):
                yield _joined([self._share(*part, index, count) for part in parts])
            del parts

    def _share(self, cells: pl.DataFrame, lines: range | np.ndarray, index: int, count: int) -> Batch:
        rows = slice(cells.height * index // count, cells.height * (index + 1) // count)
        return self._encoder.training_batch(cells[rows], lines[rows])


def _joined(batches: list[Batch]) -> Batch:
    parts = zip(*((batch.X, batch.y, batch.weights) for batch in batches), strict=True)
    return Batch(*(None if arrays[0] is None else stacked_matrices(arrays) for arrays in parts))  # type: ignore[arg-type]
