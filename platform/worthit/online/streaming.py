"""Learns from a stream under a name: threads parse ahead, one learns in order, and state is saved as it goes."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from worthit.data import Heading, ReadOptions, find_column, match_columns
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.online.blocks import HEAD_BYTES, ReadState, StreamBlock, blocks_of_pipe
from worthit.online.files import blocks_of_files
from worthit.online.leaks import LeakSample
from worthit.online.model import OnlineModel
from worthit.online.named import NamedStream
from worthit.online.offsets import advance
from worthit.online.outcome import StreamOutcome, outcome_of
from worthit.online.parsing import Parsed
from worthit.online.settings import listed, pair_of
from worthit.online.written_numbers import DecimalMarks
from worthit.training import read_ahead

SAVE_SECONDS = 2.0
# A long call also registers its model after this long, and then at ten times the interval.
REGISTER_SECONDS = 60.0
_LOOK_SECONDS = 0.5
# Saving takes at most about this share of the time.
_SAVING_SHARE = 0.03


def learn_stream(
    stream: str | os.PathLike[str],
    *,
    target: str | int,
    name: str,
    read: Any = None,
    follow: bool = False,
    finished: bool = False,
    labels: str | os.PathLike[str] | None = None,
    wait: str | int | None = None,
    on_save: Callable[[OnlineModel, int], None] | None = None,
    on_wait: Callable[[str], None] | None = None,
    register: Callable[[OnlineModel], object] | None = None,
    **settings: Any,
) -> StreamOutcome:
    """Learns what is new in a file, folder or glob, or all of standard input (`-`), with no Prefect or MLflow.

    `settings` are those of `OnlineModel`, and the columns `event_id` and `event_time`, which join late `labels`.
    `on_save` is given the model and the events it had before this call.
    Ctrl-C saves, and is the way to end a stream that is followed or piped; any other is left to be resumed.
    """
    stream = os.fspath(stream)
    if follow and finished:
        raise InputError("A stream that is followed is not finished. Leave out --follow or --finished.")
    with NamedStream.writing(name, settings.get("optimizer"), on_wait) as named, _interruptions() as received:
        reading = ReadState(str(target), ReadOptions.parse(read), finished, stopped=lambda: bool(received))
        named.wait_for_labels(wait, settings.get("event_id"))
        if (labels or settings.get("event_time")) and not named.waiting:
            raise InputError("--labels and --event-time need --event-id and --wait.")
        call = _Call(named, reading, settings, on_save, register)
        call.learn(_blocks(stream, os.fspath(labels) if labels else None, named, reading, follow))
        if received and not (_is_pipe(stream) or follow):
            raise KeyboardInterrupt if received[0] == signal.SIGINT else SystemExit(128 + received[0])
        outcome = outcome_of(named, call.before, reading, call.sample)
        if register:
            named.register(register)
        return outcome


class _Call:
    def __init__(
        self,
        named: NamedStream,
        reading: ReadState,
        settings: dict[str, Any],
        on_save: Callable[[OnlineModel, int], None] | None,
        register: Callable[[OnlineModel], object] | None,
    ) -> None:
        self.register, self.register_at = register, time.monotonic() + REGISTER_SECONDS
        self.named, self.reading, self.settings, self.on_save = named, reading, settings, on_save
        self.before = named.model.events if named.model else 0
        self.sample = LeakSample()
        self.model: OnlineModel | None = None
        self.unsaved, self.save_at = False, time.monotonic() + SAVE_SECONDS
        if named.model and named.model.columns:
            self._start(named.model.columns)

    def learn(self, blocks: Iterator[StreamBlock | None]) -> None:
        """None among the blocks means that nothing more has come for now."""
        with ThreadPoolExecutor(2, "worthit-parse") as threads:
            try:
                for block, parsing in read_ahead((each, self._parsing(each, threads)) for each in blocks):
                    self._take(block, parsing)
            except InputError:
                # Bad input stops the reading between two blocks, so what came before it can be kept.
                self._save()
                raise
        if not self.reading.stopped():
            self.unsaved |= self.named.catch_up(self.reading.finished)
        self._save()

    def _parsing(self, block: StreamBlock | None, threads: ThreadPoolExecutor) -> Future[Parsed] | None:
        if not (block and block.content):
            return None
        heading = block.format.heading
        columns = heading.columns if heading and not self._has_only_labels(block, heading.columns) else ()
        if not self.model or (columns and not self.model.columns):
            self._start(columns)
        assert self.model
        if heading:
            self._settle_decimal_mark(block, heading, self.model.decimal_marks)
        return threads.submit(block.format.parse, block.content, block.first_line, block.context, self.model)

    def _has_only_labels(self, block: StreamBlock, columns: Sequence[str]) -> bool:
        if not self.named.waiting:
            return False
        return block.only_labels or len(match_columns(columns, map(str, self._roles().values()))) == len(
            columns
        )

    def _roles(self) -> dict[str, str | int]:
        stored = vars(self.named.model.fit.settings) if self.named.model else {}
        roles = {role: self.settings.get(role) or stored.get(role) for role in ("event_id", "event_time")}
        return {"target": self.reading.target} | {role: name for role, name in roles.items() if name}

    def _settle_decimal_mark(self, block: StreamBlock, heading: Heading, marks: DecimalMarks) -> None:
        """Here and not in the threads, so that the first events to have a mark decide for all the rest."""
        content = block.content
        if self.reading.options.decimal:
            marks[heading.separator] = self.reading.options.decimal
        if heading.separator in marks:
            return
        if isinstance(content, bytes) and block.format.is_plain(content):
            first = content.find(b".")
            if first < 0:
                return
            content = content[content.rfind(b"\n", 0, first) + 1 :][:HEAD_BYTES]
        if doubtful := marks.settle(block.format.block_of(content, 1).frame, heading):
            mark = marks[heading.separator]
            self.reading.findings["decimal-guessed", ""] = Finding(
                "decimal-guessed",
                f"Nothing in {block.source} tells whether {doubtful!r} is a fraction, "
                f"so the stream keeps the decimal {mark}.",
                f"If that is wrong, start a new name with --read decimal={'point' if mark == 'comma' else 'comma'}.",
            )

    def _start(self, columns: Sequence[str]) -> None:
        """Settings name columns in any spelling, or by number, so they wait for the first header."""

        def named(reference: str | int, what: str) -> str:
            comes_late = self.named.waiting and what == "target column" and not str(reference).isdigit()
            return find_column(columns, reference, what) if columns and not comes_late else str(reference)

        resolved: dict[str, Any] = {
            role: named(name, f"{role} column") for role, name in self._roles().items()
        }
        resolved["drop"] = [named(name, "column to drop") for name in listed(self.settings.get("drop"))]
        resolved["cross"] = [
            [named(name, "column to cross") for name in pair_of(pair)]
            for pair in listed(self.settings.get("cross"))
        ]
        self.model = self.named.start(**self.settings | resolved)
        self.reading.columns = self.model.columns = tuple(columns)

    def _take(self, block: StreamBlock | None, parsing: Future[Parsed] | None) -> None:
        if block and parsing:
            try:
                self.named.learn(block.source, parsing.result(), block.only_labels)
            except InputError as error:
                raise InputError(f"{block.source}: {error}") from error
            self.sample.add(parsing.result())
        if block:
            advance(self.named.offsets, block.offsets)
        self.unsaved |= bool(block) or self.named.catch_up()
        if time.monotonic() >= self.save_at:
            self._save()
        if self.register and time.monotonic() >= self.register_at:
            self.named.register(self.register)
            self.register_at = time.monotonic() + 10 * REGISTER_SECONDS

    def _save(self) -> None:
        if not (self.unsaved and self.named.model):
            return
        started = time.monotonic()
        self.named.save()
        self.unsaved = False
        if self.on_save:
            self.on_save(self.named.model, self.before)
        self.save_at = time.monotonic() + max(SAVE_SECONDS, (time.monotonic() - started) / _SAVING_SHARE)


def _is_pipe(stream: str) -> bool:
    return stream == "-" or Path(stream).is_fifo() or Path(stream).is_char_device()


def _blocks(
    stream: str, labels: str | None, named: NamedStream, reading: ReadState, follow: bool
) -> Iterator[StreamBlock | None]:
    """Labels are read first, so that no window ends with its label unread."""

    if _is_pipe(stream):
        if labels:
            raise InputError("With a pipe, send the labels through it too, and leave out --labels.")
        with nullcontext(sys.stdin) if stream == "-" else Path(stream).open("rb", buffering=0) as pipe:
            yield from blocks_of_pipe(pipe.fileno(), "standard input" if stream == "-" else stream, reading)
        return
    # Reading runs ahead of learning.
    ahead = dict(named.offsets)
    while True:
        for block in blocks_of_files(labels, ahead, reading) if labels else ():
            yield replace(block, only_labels=True)
        yield from blocks_of_files(stream, ahead, reading)
        if not follow or reading.stopped():
            return
        yield None
        time.sleep(_LOOK_SECONDS)


@contextmanager
def _interruptions() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the loop can stop between two blocks. A second one acts at once."""
    received: list[int] = []
    on_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if on_main}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def receive(number: int, frame: object) -> None:
        received.append(number)
        restore()

    for number in previous:
        signal.signal(number, receive)
    try:
        yield received
    finally:
        restore()
