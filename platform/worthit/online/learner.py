"""The weights and running state of an online model, and the calls into the compiled loop."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from worthit.errors import InputError, WorthitError
from worthit.online.events import Events, key_of
from worthit.online.labels import Label, Labels, kind_of, label_of
from worthit.online.loop import UNLABELLED, loop_for
from worthit.online.packed import NOT_FLAT, UNPACKABLE, pack, pack_flat
from worthit.online.settings import Settings
from worthit.online.state import MAX_FEATURES, MEMORY, MOMENTS, STATE, TOKEN, TREND_RATES
from worthit.online.tokens import DROPPED
from worthit.online.windows import Marks
from worthit.training import Rule, compile_rule

TOO_MANY_FEATURES = f"it has more than the limit of {MAX_FEATURES:,} features"
_KIND_OF_TASK = {"classification": "classes", "regression": "number", None: "numbered"}


class Learner:
    """Without a rule it can only predict.

    Until the labels have settled the task, the events so far are kept in `opening`, and learned again if the
    task changes. So the model depends only on the events, and not on how they were split between calls.
    """

    def __init__(self, settings: Settings, rule: Rule | None) -> None:
        self.settings, self.rule = settings, rule
        compiled = compile_rule(rule) if rule else None
        self.loop = loop_for(compiled.apply if compiled else _leave)
        self.options = compiled.options if compiled else ()
        self.table = np.zeros(((1 << settings.bits) + len(TREND_RATES), 1 + (rule.slots if rule else 0)))
        self.states = np.zeros(1, STATE)
        self.totals = self.states["memory"]["totals"][0]
        self.opening: list[tuple[Label, np.ndarray]] | None = None if settings.task else []
        self._seen: set[Label] = set()
        self._configure()
        self._start(_KIND_OF_TASK[settings.task])

    @property
    def events(self) -> int:
        return int(self.totals["events"])

    @cached_property
    def one(self) -> Callable[[bytes, float], int]:
        """The kernel for one event, entered directly: choosing it by its arguments' types takes longer than it runs."""
        dispatcher: Any = self.loop.one.dispatcher
        fixed = (self.states, self.table, self.options)
        return partial(dispatcher.compile(tuple(map(dispatcher.typeof_pyval, (*fixed, b"", 0.0)))), *fixed)

    def agree(self, asked: Settings, given: list[str], name: str) -> None:
        """Refuses settings other than its own. A model that was fed in Python has yet to learn its target's name."""
        if self.settings.target is None and asked.target:
            self.settings = replace(self.settings, target=asked.target)
            self._configure()
        task = self.settings.task or ("classification" if self.labels.classifying else "regression")
        replace(self.settings, task=task).require_same(asked, given, name)

    def predict_one(self, event: Any) -> np.ndarray:
        """Fills the state's `answer`, and returns the event's tokens, which the next call overwrites."""
        try:
            count = self.one(pack(event), UNLABELLED)
        except UNPACKABLE:
            count = NOT_FLAT
        if count == NOT_FLAT:
            count = self.one(pack_flat(event), UNLABELLED)
        if count < 0:
            raise InputError(f"The event cannot be used: {TOO_MANY_FEATURES}.")
        return self.states["tokens"][0, :count]

    def predict(self, events: Events) -> np.ndarray:
        """A row for each event: the probabilities of the classes in order of arrival, or the number."""
        answers = np.empty((len(events), max(1, self.states["memory"]["classes"][0])))
        done = self.loop.predict_many(
            events.tokens, events.offsets, answers, self.states, self.table, self.options
        )
        if done < len(events):
            raise InputError(f"Row {done + 1:,} of a batch cannot be used: {TOO_MANY_FEATURES}.")
        return answers

    def learn(self, events: Events, cells: pl.Series) -> dict[int, str]:
        """Learns the events in order, given their labels as text. Returns why each that was left out was."""
        faults, first = {}, 0
        while self.opening is not None and first < len(events):
            if self.learn_tokens(events[first], label_of(cells[first])) == TOO_MANY_FEATURES:
                faults[first] = TOO_MANY_FEATURES
            first += 1
        # Judged only now: a change of task learns these events again, and may refuse other ones.
        for index in range(first):
            if fault := self.labels.fault(label_of(cells[index])):
                faults[index] = fault
        codes = np.concatenate([np.full(first, np.nan), self.labels.codes(cells[first:])])
        for index in map(int, np.flatnonzero(np.isnan(codes[first:])) + first):
            faults[index] = self.labels.fault(label_of(cells[index])) or "its label is not a plain number"
        return faults | dict.fromkeys(self._run(events, codes), TOO_MANY_FEATURES)

    def learn_tokens(self, tokens: np.ndarray, label: Label | None) -> str | None:
        """Learns one event, or returns why it cannot be learned."""
        if self.opening is not None and label is not None:
            self._reconsider(label)
        if self.opening is not None and label is not None:
            self.opening.append((label, tokens.view(np.uint64).copy().view(TOKEN)))
        if math.isnan(code := self.labels.code(label)):
            return self.labels.fault(label)
        return (
            TOO_MANY_FEATURES
            if self._run(Events(tokens, np.array([0, len(tokens)])), np.array([code]))
            else None
        )

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON and arrays. Only the rows in use are kept."""
        rows = np.flatnonzero(sum(column != 0 for column in self.table.T))
        weights = self.table.take(rows, axis=0)
        if not (np.isfinite(weights).all() and np.isfinite(self.totals["loss"])):
            raise WorthitError(
                f"{self.settings.optimizer!r} diverged, so what it learned since the last save was not kept. "
                "Start a new name with a lower lr, or with the default optimizer."
            )
        places = np.flatnonzero(self.states["numbers"]["key"][0])
        opening = Events.joined([tokens for _, tokens in self.opening or ()])
        labels = None if self.opening is None else [label for label, _ in self.opening]
        arrays = {
            "rows": rows.astype(np.uint32),
            "weights": weights,
            "memory": self.states["memory"].copy(),
            "number_places": places,
            "numbers": self.states["numbers"][0, places],
            "marks": self.marks.to_array(self.totals),
            "opening_tokens": opening.tokens,
            "opening_offsets": opening.offsets,
        }
        return {"kind": self.labels.kind, "classes": self.labels.classes, "opening": labels}, arrays

    def restore(self, content: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        weights = arrays["weights"] if self.rule else arrays["weights"][:, :1]
        if weights.shape[1] != self.table.shape[1]:
            raise InputError(
                f"The optimizer {self.settings.optimizer!r} kept {weights.shape[1] - 1} numbers for each weight "
                f"when this model was saved, and now keeps {self.table.shape[1] - 1}. Choose another name."
            )
        self.table[arrays["rows"]] = weights
        self.states["memory"] = arrays["memory"]
        self.states["numbers"][0, arrays["number_places"]] = arrays["numbers"]
        self.labels, self.marks = Labels(content["kind"], content["classes"]), Marks(arrays["marks"])
        tokens = Events(arrays["opening_tokens"], arrays["opening_offsets"])
        labels = content["opening"]
        self.opening = (
            None if labels is None else [(label, tokens[index]) for index, label in enumerate(labels)]
        )
        self._seen, self.labels.closed = set(labels or ()), labels is None

    def _reconsider(self, label: Label) -> None:
        assert self.opening is not None
        if label in self._seen and len(self.opening) % 50:
            return
        self._seen.add(label)
        earlier = [seen for seen, _ in self.opening]
        kind, settled = kind_of([*earlier, label], self.settings.target or "")
        if kind != self.labels.kind:
            if self.events:
                self.table[:] = 0
                self.states["memory"], self.states["numbers"] = np.zeros(1, MEMORY), np.zeros(1, MOMENTS)
            self._start(kind)
            events = Events.joined([tokens for _, tokens in self.opening])
            self._run(events, np.array(list(map(self.labels.code, earlier)), float))
        if settled:
            self.opening, self._seen, self.labels.closed = None, set(), True

    def _run(self, events: Events, codes: np.ndarray) -> list[int]:
        """Returns the events that had too many features."""
        if not self.rule:
            raise InputError(f"To go on learning, install the optimizer {self.settings.optimizer!r}.")
        too_large, index = [], 0
        while index < len(events):
            due = self.marks.due
            index = self.loop.many(
                events.tokens, events.offsets, codes, index, due, self.states, self.table, self.options
            )
            if self.totals["events"] >= due:
                self.marks.add(self.totals)
            elif index < len(events):
                too_large.append(index)
                index += 1
        return too_large

    def _start(self, kind: str) -> None:
        self.labels, self.marks = Labels(kind), Marks()
        self.states["memory"]["classes"] = 2 if self.labels.classifying else 0

    def _configure(self) -> None:
        state, settings = self.states[0], self.settings
        tags = {name: np.uint64(2 * place) for place, name in enumerate(settings.crossed, 1)}
        tags |= dict.fromkeys(settings.ignored, DROPPED)
        state["named_count"] = 0
        state["named"][: len(tags)] = [key_of(self.states, name) | tag for name, tag in tags.items()]
        state["named_count"], state["cross_count"] = len(tags), len(settings.cross)
        for index, (left, right) in enumerate(settings.cross):
            state["crosses"][index] = tags[left], tags[right]
        state["mask"] = (1 << settings.bits) - 1
        if rule := self.rule:
            state["rate"], state["rate_delay"] = rule.c1 or rule.lr or rule.default_lr or 0, rule.c2 or 0
            state["adapts"] = rule.lr is None and rule.schedule == "auto"


def _leave(table: Any, row: int, gradient: float, rate: float, step: float, options: Any) -> None:
    """Stands in for a rule that is not installed."""
