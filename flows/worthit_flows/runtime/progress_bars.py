"""Progress bars on standard error. Where that is not a terminal, they draw nothing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from worthit.reporting import printable

_lock = threading.Lock()


@dataclass(frozen=True)
class ProgressBar:
    id: TaskID

    def advance(self, amount: float = 1) -> None:
        _display().advance(self.id, amount)

    def update(self, completed: float, total: float | None = None) -> None:
        _display().update(self.id, completed=completed, total=total)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[ProgressBar]:
    """A bar that lasts as long as the block. Bars nest; with no total it pulses."""
    display = _display()
    with _lock:
        bar = ProgressBar(display.add_task(printable(description)[:60], total=total))
        display.start()
    try:
        yield bar
    finally:
        with _lock:
            display.remove_task(bar.id)
            if not display.tasks and not display.disable:
                display.stop()


@cache
def _display() -> Progress:
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    return Progress(*columns, console=console, transient=True, disable=not console.is_interactive)
