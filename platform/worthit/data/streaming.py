"""Sources whose shards are partitions of files, which a worker reads for itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from worthit.data.encoding import Encoder
from worthit.data.features.matrix import stacked_matrices
from worthit.data.files.partition import Partition
from worthit.data.spill import Spill
from worthit.findings import Finding
from worthit.training import ArraySource, Batch, Source, in_threads, read_ahead
from worthit.training.prefetch import shuffled

T = TypeVar("T")

# The share of the memory allowed that one chunk takes. A few are alive at once: in use, read ahead, being joined.
_CHUNK_SHARE = 1 / 6
_SPILLED_CHUNK_SHARE = 1 / 18
_SMALL_CHUNK_SHARE = 1 / 48
_DECODED_SHARE = 1 / 4
# A narrow row takes more as its target, its place in the order and its cost than as features.
_LEAST_ROW_BYTES = 40
# How many shards a chunk draws on: whole ones, or slices of spilled ones, each of enough rows to be worth a read.
_MOST_WHOLE, _MOST_SLICES, _LEAST_SLICE_ROWS = 64, 4096, 16


@dataclass(frozen=True, eq=False)
class FileShard:
    """The training rows of one partition."""

    encoder: Encoder
    partition: Partition
    number: int
    spill: Spill

    def load(self) -> Batch:
        kinds = set(self.encoder.features.inputs.values())
        if self.partition.part.contents.columnar and kinds.isdisjoint(("text", "vector")):
            return self.encoder.batch(self.encoder.training_rows(self.partition))
        if spilled := self.spill.batches.get(self.number):
            return self.spill.read([(self.number, 0, spilled.rows)])
        return self.store()

    def store(self) -> Batch:
        """Spills the rows in a random order, so that any slice of them is a fair sample."""
        batch = self.encoder.batch(self.encoder.training_rows(self.partition))
        batch = batch.take(shuffled(len(batch), 0, 0, self.number))
        self.spill.keep(self.number, batch)
        return batch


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
        cells = self.encoder.plan.read(self.partition)[2]
        keep = np.unpackbits(np.frombuffer(self.chosen, np.uint8), count=len(cells)).view(bool)
        return self.encoder.batch(cells.where(keep))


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
    """Each chunk has a slice of every shard, so that a sorted table trains as a shuffled one.

    For that the shards are first spilled to disk. Where there is no room, a chunk joins a few whole ones.
    """

    least_mixed = 8

    def __init__(self, encoder: Encoder, partitions: Sequence[Partition], rows: int, weight: float) -> None:
        self._encoder, self._weight, self._spill = encoder, weight, Spill()
        self.n_rows, self.n_features = rows, encoder.features.width
        encoder.describe(self)
        self._partitions, rows = partitions, self._rows_in(_CHUNK_SHARE) // self.least_mixed
        self._shards = [
            FileShard(encoder, part, number, self._spill) for number, part in enumerate(self._cut(rows))
        ]

    @property
    def total_weight(self) -> float:
        return self._weight

    def shards(self) -> Sequence[FileShard]:
        return self._shards

    def sample(self, seed: int = 0) -> Batch:
        return next(filter(len, self._whole_shards(seed, 0, 0)))

    def chunks(self, seed: int, epoch: int, start: int = 0) -> Iterator[Batch]:
        return (self._slices if self._is_spilled else self._whole_shards)(seed, epoch, start)

    def _whole_shards(self, seed: int, epoch: int, start: int) -> Iterator[Batch]:
        size = self._group_size([shard.partition for shard in self._shards], _CHUNK_SHARE)
        for shards in _stratified(self._shards, size, np.random.default_rng([seed, epoch]))[start:]:
            yield _joined([shard.load() for shard in shards])

    def _slices(self, seed: int, epoch: int, start: int) -> Iterator[Batch]:
        random, spilled = np.random.default_rng([seed, epoch]), self._spill.batches
        # If the shards are too many for one group, each group gets its share of low and high targets.
        numbers = sorted(spilled, key=lambda number: (spilled[number].target_mean, number))
        chunk_rows = self._rows_in(_SPILLED_CHUNK_SHARE)
        size = min(_MOST_SLICES, max(chunk_rows // _LEAST_SLICE_ROWS, _MOST_WHOLE))
        groups = _stratified(numbers, size, random)
        counts = [-(-sum(spilled[number].rows for number in group) // chunk_rows) for group in groups]
        turns = [
            (group, index, count)
            for group, count in zip(groups, counts, strict=True)
            for index in range(count)
        ]
        # A shard's slices meet other slices in each epoch.
        shifts = random.integers(2**31, size=len(numbers)).tolist()
        for turn in random.permutation(len(turns))[start:]:
            group, index, count = turns[turn]
            parts = ((number, (index + shifts[number]) % count, spilled[number].rows) for number in group)
            yield self._spill.read(
                [(key, rows * at // count, rows * (at + 1) // count) for key, at, rows in parts]
            )

    @cached_property
    def _is_spilled(self) -> bool:
        waiting = [shard for shard in self._shards if shard.number not in self._spill.batches]
        size = sum(shard.partition.size for shard in waiting) * (
            4 * self._encoder.features.values_per_row + 12
        )
        if self._spill.has_room(size):
            for _ in in_threads(lambda shard: len(shard.store()), waiting, threads=2):
                pass
        if len(self._spill.batches) == len(self._shards):
            return True
        message = f"Shuffling the rows takes {size / 2**30:.1f} GB of temporary files, and there is no room."
        action = "If the data is sorted, set TMPDIR to a folder with room, or use newton or lbfgs, which ignore order."
        self.findings = (Finding("not-shuffled", message, action),)
        return False

    def _cut(self, rows: int) -> list[Partition]:
        return [part for partition in self._partitions for part in partition.cut(rows)]

    def _rows_in(self, share: float) -> int:
        memory = self._encoder.plan.options.memory_mb * 2**20
        return max(64, int(memory * share / max(4 * self._encoder.features.values_per_row, _LEAST_ROW_BYTES)))

    def _group_size(self, partitions: Sequence[Partition], share: float) -> int:
        """How many of them make about a chunk."""
        fitting = int(
            self._rows_in(share) * len(partitions) / sum(partition.size for partition in partitions)
        )
        return min(_MOST_WHOLE, max(fitting, self.least_mixed))


class UnorderedSource(FileSource):
    """Typed cells in no order need no mixing, so chunks can be small enough to stay in the processor's cache.

    One thread decodes the next partition, while another cuts this one into chunks.
    """

    least_mixed = 1

    def chunks(self, seed: int, epoch: int, start: int = 0) -> Iterator[Batch]:
        plan, chunk_rows = self._encoder.plan, self._rows_in(_SMALL_CHUNK_SHARE)
        # To read some rows of a partition takes about as long as to read them all, so few are cut.
        row_bytes = max(4 * len(plan.columns), _LEAST_ROW_BYTES)
        partitions = self._cut(max(64, int(plan.options.memory_mb * 2**20 * _DECODED_SHARE / row_bytes)))
        size = self._group_size(partitions, _SMALL_CHUNK_SHARE)
        groups = _stratified(partitions, size, np.random.default_rng([seed, epoch]))
        counts = [max(1, round(sum(partition.size for partition in group) / chunk_rows)) for group in groups]
        ends = np.cumsum(counts)
        first = int(np.searchsorted(ends, start, "right"))
        decoded = (list(map(self._encoder.training_rows, group)) for group in groups[first:])
        for parts, count, end in zip(read_ahead(decoded), counts[first:], ends[first:], strict=True):
            for index in range(max(0, start - end + count), count):
                yield _joined([self._encoder.batch(part.share(index, count)) for part in parts])
            del parts

    def sample(self, seed: int = 0) -> Batch:
        return Source.sample(self, seed)


def _stratified(items: Sequence[T], size: int, random: np.random.Generator) -> list[list[T]]:
    """Groups of at most this size. Each stretch of neighbouring items gives one to every group."""
    groups: list[list[T]] = [[] for _ in range(0, len(items), size)]
    for first in range(0, len(items), len(groups)):
        for group, item in zip(
            random.permutation(len(groups)), items[first : first + len(groups)], strict=False
        ):
            groups[group].append(item)
    return groups


def _joined(batches: list[Batch]) -> Batch:
    parts = zip(*((batch.X, batch.y, batch.weights) for batch in batches), strict=True)
    return Batch(*(None if arrays[0] is None else stacked_matrices(arrays) for arrays in parts))  # type: ignore[arg-type]
