from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import ClassVar

from worthit.training import Executor, LocalWorkers, Shard, Workers


@dataclass(frozen=True)
class Serial(Executor):
    """One shard after another, in the calling thread."""

    name: ClassVar[str] = "serial"

    def start(self, shards: Sequence[Shard]) -> AbstractContextManager[Workers]:
        return nullcontext(LocalWorkers(shards, threads=1))
