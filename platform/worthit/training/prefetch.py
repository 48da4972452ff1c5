"""Chunks in training order, each read and shuffled while the one before it trains."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

import numpy as np

from worthit.compiling import kernel
from worthit.simd import pointer, prefetch
from worthit.training.aliases import Array
from worthit.training.batch import Batch
from worthit.training.source import Source

T = TypeVar("T")

# A chunk and the order of its rows, or None at the end of an epoch.
Shuffled = tuple[Batch, Array] | None

_WORTH_A_THREAD = 50_000


def _mixed(value: np.uint64) -> np.uint64:
    """SplitMix64's output function."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def _shuffle(order: Array, seed: int, epoch: int, chunk: int) -> None:
    """Fisher and Yates's shuffle. The draws come first, so that the places to swap with can be prefetched."""
    key = _mixed(_mixed(_mixed(np.uint64(seed)) + np.uint64(epoch)) + np.uint64(chunk))
    for i in range(len(order)):
        draw = _mixed(key + np.uint64(i + 1) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(12)
        order[i] = min(np.int64(np.int64(draw) * 2.0**-52 * (i + 1)), i)
    at, last = pointer(order, 0), len(order) - 1
    for i in range(len(order)):
        prefetch(pointer(at, at[min(i + 48, last)]))
        other = at[i]
        at[i] = at[other]
        at[other] = i


def shuffled(rows: int, seed: int, epoch: int, chunk: int) -> Array:
    """The order in which a chunk's rows are used. It is the same on every machine and numpy version."""
    order = np.empty(rows, np.int64)
    _shuffle(order, seed, epoch, chunk)
    return order


def prefetched(source: Source, seed: int, epochs: range, first_chunk: int) -> Generator[Shuffled, None, None]:
    def chunks() -> Generator[Shuffled, None, None]:
        # With a mean weight of 1, a batch's sum over its size estimates the weighted mean.
        unit = source.n_rows / source.total_weight
        for epoch in epochs:
            start = first_chunk if epoch == epochs.start else 0
            for index, chunk in enumerate(source.chunks(seed, epoch, start), start):
                if chunk.weights is not None:
                    chunk = replace(chunk, weights=chunk.weights * unit)
                yield chunk, shuffled(len(chunk), seed, epoch, index)
            yield None

    def in_pairs() -> Generator[list[Shuffled], None, None]:
        # An epoch's end travels with the next chunk, or it would be all that is read ahead.
        held: list[Shuffled] = []
        for chunk in chunks():
            held.append(chunk)
            if chunk is not None:
                yield held
                held = []
        yield held

    if source.in_memory and source.n_rows < _WORTH_A_THREAD:
        yield from chunks()
    else:
        for held in read_ahead(in_pairs()):
            yield from held


def read_ahead(items: Generator[T, None, None]) -> Iterator[T]:
    """The same items, of which none may be None. A thread makes each while the one before it is in use."""
    with closing(items), ThreadPoolExecutor(1, thread_name_prefix="worthit-read") as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item
