"""Learns from a stream under a name: threads parse ahead, one learns in order, and state is saved as it goes."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from worthit.analysis import run_checks
from worthit.data import Malformed, ReadOptions, find_column
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.online.evidence import StreamEvidence
from worthit.online.files import pieces_of_files
from worthit.online.model import OnlineModel
from worthit.online.named import Named
from worthit.online.parsing import Parsed
from worthit.online.pieces import Piece, Reading, pieces_of_pipe
from worthit.online.settings import listed, pair_of
from worthit.online.windows import Window

SAVE_SECONDS = 2.0
# A long call also registers its model after this long, and then at ten times the interval.
REGISTER_SECONDS = 60.0
_LOOK_SECONDS = 0.5
_PIECES_AHEAD = 3
# Saving takes at most about this share of the time.
_SAVING_SHARE = 0.03


@dataclass
class StreamOutcome:
    """What one call did. `windows` are its own."""

    events: int = 0
    total_events: int = 0
    malformed: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    total_metrics: dict[str, float] = field(default_factory=dict)
    windows: list[Window] = field(default_factory=list)
    classifying: bool = True
    set_aside: Path | None = None
    findings: list[Finding] = field(default_factory=list)


def learn_stream(
    stream: str | os.PathLike[str],
    *,
    target: str | int,
    name: str,
    read: Any = None,
    follow: bool = False,
    finished: bool = False,
    on_save: Callable[[OnlineModel, int], None] | None = None,
    on_wait: Callable[[str], None] | None = None,
    register: Callable[[OnlineModel], object] | None = None,
    **settings: Any,
) -> StreamOutcome:
    """Learns what is new in a file, folder or glob, or all of standard input (`-`), with no Prefect or MLflow.

    `settings` are those of `OnlineModel`. `on_save` is given the model and the events it had before this call.
    Ctrl-C saves, and is the way to end a stream that is followed or piped; any other is left to be resumed.
    """
    stream = os.fspath(stream)
    if follow and finished:
        raise InputError("A stream that is followed is not finished. Leave out --follow or --finished.")
    piped = stream == "-" or Path(stream).is_fifo() or Path(stream).is_char_device()
    with Named.writing(name, settings.get("optimizer"), on_wait) as named, _interruptions() as received:
        reading = Reading(str(target), ReadOptions.parse(read), finished, stopped=lambda: bool(received))
        call = _Call(named, reading, settings, on_save, register)
        call.learn(_piped(stream, reading) if piped else _looked_for(stream, named, reading, follow))
        if received and not (piped or follow):
            raise KeyboardInterrupt if received[0] == signal.SIGINT else SystemExit(128 + received[0])
        outcome = call.outcome()
        if register:
            named.register(register)
        return outcome


class _Call:
    def __init__(
        self,
        named: Named,
        reading: Reading,
        settings: dict[str, Any],
        on_save: Callable[[OnlineModel, int], None] | None,
        register: Callable[[OnlineModel], object] | None,
    ) -> None:
        self.register, self.register_at = register, time.monotonic() + REGISTER_SECONDS
        self.named, self.reading, self.settings, self.on_save = named, reading, settings, on_save
        self.before = named.model.events if named.model else 0
        self.malformed, self.first_fault = 0, ""
        self.model: OnlineModel | None = None
        self.unsaved, self.save_at = False, time.monotonic() + SAVE_SECONDS
        if named.model and named.model.columns:
            self._start(named.model.columns)

    def learn(self, pieces: Iterator[Piece | None]) -> None:
        """None among the pieces means that nothing more has come for now."""
        ahead: deque[tuple[Piece, Future[Parsed] | None]] = deque()
        with ThreadPoolExecutor(min(_PIECES_AHEAD, os.cpu_count() or 1), "worthit-parse") as threads:
            try:
                for piece in pieces:
                    if piece:
                        ahead.append((piece, self._parsing(piece, threads)))
                    self._catch_up(ahead, _PIECES_AHEAD if piece else 0)
            except InputError:
                # Bad input stops the reading between two pieces, so what came before it can be kept.
                self._catch_up(ahead, 0)
                self._save()
                raise
            self._catch_up(ahead, 0)
        self._save()

    def _parsing(self, piece: Piece, threads: ThreadPoolExecutor) -> Future[Parsed] | None:
        if not piece.content:
            return None
        if not self.model or (piece.format.heading and not self.model.columns):
            self._start(piece.format.heading.columns if piece.format.heading else ())
        assert self.model
        return threads.submit(piece.format.parse, piece.content, piece.first_line, self.model)

    def _start(self, columns: Sequence[str]) -> None:
        """Settings name columns in any spelling, or by number, so they wait for the first header."""

        def named(reference: str | int, what: str) -> str:
            return find_column(columns, reference, what) if columns else str(reference)

        resolved = {
            "target": named(self.reading.target, "target column"),
            "drop": [named(name, "column to drop") for name in listed(self.settings.get("drop"))],
            "cross": [
                [named(name, "column to cross") for name in pair_of(pair)]
                for pair in listed(self.settings.get("cross"))
            ],
        }
        self.model = self.named.start(**self.settings | resolved)
        self.reading.columns = self.model.columns = tuple(columns)

    def _catch_up(self, ahead: deque[tuple[Piece, Future[Parsed] | None]], leave: int) -> None:
        while len(ahead) > leave:
            piece, parsing = ahead.popleft()
            try:
                if parsing:
                    self._learn_parsed(piece, parsing.result())
            except InputError as error:
                ahead.clear()
                self._save()
                raise InputError(f"{piece.source}: {error}") from error
            if piece.position and piece.reached:
                vars(piece.position).update(vars(piece.reached))
            self.unsaved = True
        if time.monotonic() >= self.save_at:
            self._save()
        if self.register and time.monotonic() >= self.register_at:
            self.named.register(self.register)
            self.register_at = time.monotonic() + 10 * REGISTER_SECONDS

    def _learn_parsed(self, piece: Piece, parsed: Parsed) -> None:
        assert self.model
        refused = self.model.learner.learn(parsed.events, parsed.labels)
        faults = [Malformed(int(parsed.lines[row]), why, parsed.text_of(row)) for row, why in refused.items()]
        if faults := sorted([*faults, *parsed.malformed]):
            self.named.set_aside(piece.source, faults)
            self.malformed += len(faults)
            self.first_fault = (
                self.first_fault or f"line {faults[0].line} of {piece.source}: {faults[0].reason}"
            )

    def _save(self) -> None:
        if not (self.unsaved and self.named.model):
            return
        started = time.monotonic()
        self.named.save()
        self.unsaved = False
        if self.on_save:
            self.on_save(self.named.model, self.before)
        self.save_at = time.monotonic() + max(SAVE_SECONDS, (time.monotonic() - started) / _SAVING_SHARE)

    def outcome(self) -> StreamOutcome:
        model, findings = self.named.model, list(self.reading.findings.values())
        if not model or not model.events:
            if self.malformed:
                raise InputError(
                    f"None of the {self.malformed:,} events could be learned; the first is {self.first_fault}. "
                    f"Check that the target is {self.reading.target!r}."
                )
            return StreamOutcome(findings=findings)
        learner = model.learner
        windows = model.windows()
        own = [window for window in windows if window.end > self.before]
        outcome = StreamOutcome(
            events=max(0, model.events - self.before),
            total_events=model.events,
            malformed=self.malformed,
            metrics=Window.joined(own).metrics(learner.labels.classifying) if own else model.metrics,
            total_metrics=model.metrics,
            windows=own,
            classifying=learner.labels.classifying,
            findings=findings,
        )
        if self.malformed:
            outcome.set_aside = self.named.set_aside_file
            findings.append(self._malformed_finding())
        if own:
            findings += run_checks("stream", StreamEvidence(outcome.classifying, windows, self.before))
        return outcome

    def _malformed_finding(self) -> Finding:
        count = f"{self.malformed:,} malformed events were" if self.malformed > 1 else "1 malformed event was"
        advice = (
            " If its label is right, start a new name with --task." if "its label" in self.first_fault else ""
        )
        return Finding(
            "malformed-events",
            f"{count} set aside. The first is {self.first_fault}.",
            f"Each is in {self.named.set_aside_file}; append the mended ones to the stream.{advice}",
            {"count": self.malformed},
        )


def _piped(stream: str, reading: Reading) -> Iterator[Piece | None]:
    if stream == "-":
        yield from pieces_of_pipe(sys.stdin.fileno(), "standard input", reading)
        return
    with Path(stream).open("rb", buffering=0) as pipe:
        yield from pieces_of_pipe(pipe.fileno(), stream, reading)


def _looked_for(stream: str, named: Named, reading: Reading, follow: bool) -> Iterator[Piece | None]:
    while True:
        yield from pieces_of_files(stream, named.positions, reading)
        if not follow or reading.stopped():
            return
        # Positions are up to date only once the pieces read ahead have been learned.
        yield None
        time.sleep(_LOOK_SECONDS)


@contextmanager
def _interruptions() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the loop can stop between two pieces. A second one acts at once."""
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
