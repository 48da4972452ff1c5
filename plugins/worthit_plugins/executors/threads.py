from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import ClassVar

from worthit import option
from worthit.training import Executor, LocalWorkers, Shard, Workers


@dataclass(frozen=True)
class Threads(Executor):
    """Several shards at once, in threads of this process."""

    name: ClassVar[str] = "threads"

    workers: int | None = option(
        None, "How many threads. By default one a core, up to 8.", at_least=1, at_most=1024
    )

    def start(self, shards: Sequence[Shard]) -> AbstractContextManager[Workers]:
        return nullcontext(LocalWorkers(shards, threads=self.workers))
