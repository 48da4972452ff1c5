"""Training rows kept on disk in chunks, since those of many images outgrow memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from worthit.storage import load_folder, save_folder
from worthit.training import Batch, Source

_FORMAT, _VERSION = "ocr-rows", 1


@dataclass(frozen=True)
class Chunk:
    """A folder of rows."""

    folder: Path
    rows: int
    features: int

    @classmethod
    def write(cls, folder: Path, batch: Batch) -> Self:
        rows, features = batch.X.shape
        save_folder(folder, _FORMAT, _VERSION, {}, {"X": batch.X, "y": batch.y})
        # The size goes last, so a chunk that has one is whole.
        save_folder(folder, f"{_FORMAT}-size", _VERSION, {"rows": rows, "features": features})
        return cls(folder, rows, features)

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        if not (folder / f"{_FORMAT}-size.json").exists():
            return None
        return cls(folder, **load_folder(folder, f"{_FORMAT}-size", _VERSION)[0])

    def load(self) -> Batch:
        return Batch(**load_folder(self.folder, _FORMAT, _VERSION)[1])


class ChunkSource(Source):
    """Chunks as the source of a training run."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._chunks = chunks
        self.n_rows = sum(chunk.rows for chunk in chunks)
        self.n_features = chunks[0].features

    def shards(self) -> Sequence[Chunk]:
        return self._chunks


def joined(batches: Sequence[Batch]) -> Batch:
    return Batch(np.concatenate([each.X for each in batches]), np.concatenate([each.y for each in batches]))
