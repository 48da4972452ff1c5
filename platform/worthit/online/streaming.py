"""A stream as a task on the experiment path: one thread reads ahead, another learns, and state is saved as it goes."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from worthit import registry
from worthit.data import ReadOptions, find_column, match_columns
from worthit.errors import InputError
from worthit.experiments import LearningTask, LoggedMetric, Trial, TrialContext, TrialResult
from worthit.online.blocks import ReadState, StreamBlock
from worthit.online.files import blocks_of_stream, is_pipe
from worthit.online.leaks import LeakSample
from worthit.online.model import OnlineModel
from worthit.online.named import NamedStream
from worthit.online.offsets import advance
from worthit.online.outcome import StreamOutcome, outcome_of, verdict_of
from worthit.online.parsing import Parsed
from worthit.online.settings import listed, pair_of, rule_of
from worthit.training import History, read_ahead

Stream = str | os.PathLike[str]

SAVE_SECONDS = 2.0
# A long call also registers its model after this long, and then at ten times the interval.
REGISTER_SECONDS = 60.0
# Saving takes at most about this share of the time.
_SAVING_SHARE = 0.03


def learn_stream(stream: Stream, *, target: str | int, name: str, **options: Any) -> StreamOutcome:
    """Learns what is new in a file, folder or glob, or all of standard input (`-`), with no Prefect or MLflow.

    The `options` are those of `StreamTask`.
    """
    with open_stream(stream, target=target, name=name, **options) as task:
        return task.learn()


@contextmanager
def open_stream(stream: Stream, *, name: str, on_wait: Any = None, **options: Any) -> Iterator["StreamTask"]:
    """Takes the name's lock, and loads what it has learned so far."""
    with NamedStream.writing(name, options.get("optimizer"), on_wait) as named:
        yield StreamTask(named, stream, **options)


class StreamTask(LearningTask):
    """One call on a stream, which is its one trial. That goes on from the name's own checkpoints.

    `settings` are those of `OnlineModel`, and the columns `event_id` and `event_time`, which join late `labels`.
    `on_save` is given the model and the events it had before this call.
    """

    # Which loss applies is known only once labels have come, and a lone trial is not ranked.
    metric = LoggedMetric("events", higher_is_better=True)
    outcome: StreamOutcome

    def __init__(
        self,
        named: NamedStream,
        stream: Stream,
        *,
        target: str | int,
        read: Any = None,
        follow: bool = False,
        finished: bool = False,
        labels: Stream | None = None,
        wait: str | int | None = None,
        on_save: Callable[[OnlineModel, int], None] = lambda model, before: None,
        register: Callable[[OnlineModel], object] | None = None,
        **settings: Any,
    ) -> None:
        if follow and finished:
            raise InputError("A stream that is followed is not finished. Leave out --follow or --finished.")
        named.wait_for_labels(wait, settings.get("event_id"))
        if (labels or settings.get("event_time")) and not named.waiting:
            raise InputError("--labels and --event-time need --event-id and --wait.")
        self.stream, self.labels = os.fspath(stream), os.fspath(labels) if labels else None
        self.reading, model = ReadState(str(target), ReadOptions.parse(read), finished, follow), named.model
        self.named, self.settings, self.on_save, self.register = named, settings, on_save, register
        self._before, self._sample, self._unsaved = model.events if model else 0, LeakSample(), False
        self._save_at = time.monotonic() + SAVE_SECONDS
        self._register_at = time.monotonic() + REGISTER_SECONDS
        self._model = self._start(model.columns) if model and model.columns else None

    @property
    def trial(self) -> Trial:
        if model := self.named.model:
            learner, rule = model.fit.learner, model.fit.rule
        else:
            learner = registry.create("learner", self.settings.get("learner") or "linear")
            rule = rule_of(self.settings.get("optimizer") or "online")
        name = " with ".join(map(registry.spec_of, filter(None, (learner, rule))))
        return Trial.of(name, learner=learner, optimizer=rule)

    def fit(self, trial: Trial, context: TrialContext) -> TrialResult:
        started = time.perf_counter()
        outcome = self.outcome = self.learn(lambda share: context.on_progress(share, None))
        verdict = verdict_of(self.named.model.windows() if self.named.model else [])
        metrics = {**outcome.metrics, "events": outcome.events, "seconds": time.perf_counter() - started}
        return TrialResult(History(), verdict, tuple(outcome.findings), metrics)

    def learn(self, on_progress: Callable[[float], None] = lambda share: None) -> StreamOutcome:
        """Ctrl-C saves, and is the way to end a stream that is followed or piped; any other is left to be resumed."""
        named, reading = self.named, self.reading
        blocks = blocks_of_stream(self.stream, self.labels, dict(named.offsets), reading)
        with _interruptions(reading.signals):
            try:
                for block, parsed in read_ahead((each, self._parse(each)) for each in blocks):
                    self._take(block, parsed)
                    on_progress(reading.share_read)
            except InputError:
                # Bad input stops the reading between two blocks, so what came before it can be kept.
                self._save()
                raise
            if not reading.signals:
                self._unsaved |= named.catch_up(reading.finished)
            self._save()
            if reading.signals and not (is_pipe(self.stream) or reading.follow):
                first = reading.signals[0]
                raise KeyboardInterrupt if first == signal.SIGINT else SystemExit(128 + first)
            outcome = outcome_of(named, self._before, reading, self._sample)
            if self.register:
                named.register(self.register)
        return outcome

    def _parse(self, block: StreamBlock | None) -> Parsed | None:
        if not (block and block.content):
            return None
        heading = block.format.heading
        columns = heading.columns if heading and not self._has_only_labels(block, heading.columns) else ()
        if not self._model or (columns and not self._model.columns):
            self._model = self._start(columns)
        try:
            content = self.reading.settle_decimal_mark(block, self._model.decimal_marks)
            return block.format.parse(content, block.first_line, block.context, self._model)
        except InputError as error:
            raise InputError(f"{block.source}: {error}") from error

    def _has_only_labels(self, block: StreamBlock, columns: Sequence[str]) -> bool:
        with_roles = match_columns(columns, map(str, self._roles().values())) if self.named.waiting else ()
        return block.only_labels or len(with_roles) == len(columns)

    def _roles(self) -> dict[str, str | int]:
        stored = vars(self.named.model.fit.settings) if self.named.model else {}
        roles = {role: self.settings.get(role) or stored.get(role) for role in ("event_id", "event_time")}
        return {"target": self.reading.target} | {role: name for role, name in roles.items() if name}

    def _start(self, columns: Sequence[str]) -> OnlineModel:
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
        model = self.named.start(**self.settings | resolved)
        self.reading.columns = model.columns = tuple(columns)
        return model

    def _take(self, block: StreamBlock | None, parsed: Parsed | None) -> None:
        if block and parsed:
            self.named.learn(block.source, parsed, block.only_labels)
            self._sample.add(parsed)
        if block:
            advance(self.named.offsets, block.offsets)
        self._unsaved |= bool(block) or self.named.catch_up()
        if time.monotonic() >= self._save_at:
            self._save()
        if self.register and time.monotonic() >= self._register_at:
            self.named.register(self.register)
            self._register_at = time.monotonic() + 10 * REGISTER_SECONDS

    def _save(self) -> None:
        if not (self._unsaved and self.named.model):
            return
        started = time.monotonic()
        self.named.save()
        self._unsaved = False
        self.on_save(self.named.model, self._before)
        self._save_at = time.monotonic() + max(SAVE_SECONDS, (time.monotonic() - started) / _SAVING_SHARE)


@contextmanager
def _interruptions(received: list[int]) -> Iterator[None]:
    """Collects Ctrl-C and SIGTERM, so that the loop can stop between two blocks. A second one acts at once."""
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
        yield
    finally:
        restore()
