"""The weights and running state of an online model, and the calls into the compiled loop."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from worthit.errors import InputError, WorthitError
from worthit.online.contracts import MAX_FEATURES, Learner
from worthit.online.events import Events, key_of
from worthit.online.labels import OPENING_EVENTS, Label, LabelEncoder, kind_of, label_of
from worthit.online.loop import TO_BE_LABELLED, UNLABELLED, loop_for
from worthit.online.packed import NOT_FLAT, UNPACKABLE, pack, pack_flat
from worthit.online.settings import ROLES, Settings
from worthit.online.state import TOKEN, place_of_column, state_of
from worthit.online.tokens import DROPPED
from worthit.online.windows import Marks
from worthit.simd import aligned_zeros
from worthit.training import Rule, compile_rule

TOO_MANY_FEATURES = f"it has more than the limit of {MAX_FEATURES:,} features"
_KIND_OF_TASK = {"classification": "classes", "regression": "number", None: "numbered"}


class OnlineFit:
    """Without a rule it can only predict.

    Until the labels have settled the task, the events so far are kept in `opening`, and learned again if the
    task changes. So the model depends only on the events, and not on how they were split between calls.
    After the first `OPENING_EVENTS`, those with the usual label are only counted.
    """

    def __init__(self, settings: Settings, learner: Learner, rule: Rule | None) -> None:
        self.settings, self.learner, self.rule = settings, learner, rule
        compiled = compile_rule(rule) if rule else None
        self._one_kernel, self._many_kernel = loop_for(learner, compiled.apply if compiled else _leave)
        self.options = compiled.options if compiled else ()
        width = 1 + (rule.slots if rule else 0) + learner.extra_columns
        self.table = aligned_zeros((1 << settings.bits) + learner.extra_rows, width)
        self.states = np.zeros(1, state_of(type(learner)))
        self.totals = self.states["memory"]["totals"][0]
        self.opening: list[tuple[Label, np.ndarray]] | None = None if settings.task else []
        self._seen: set[Label] = set()
        self._usual: Label | None = None
        self._configure()
        self._start(_KIND_OF_TASK[settings.task])

    @property
    def events(self) -> int:
        return int(self.totals["events"])

    @cached_property
    def one(self) -> Callable[[bytes, float], int]:
        """The kernel for one event, entered directly: choosing it by its arguments' types takes longer than it runs."""
        dispatcher: Any = self._one_kernel.dispatcher
        fixed = (self.states, self.table, self.options)
        return partial(dispatcher.compile(tuple(map(dispatcher.typeof_pyval, (*fixed, b"", 0.0)))), *fixed)

    def has_seen(self, column: str) -> bool:
        return bool(self.states["seen"][0, place_of_column(key_of(column))])

    def agree(self, asked: Settings, given: list[str], name: str) -> None:
        """Refuses settings other than its own. The columns that have a role may be named late, but only once."""
        for role in ROLES:
            if getattr(self.settings, role) is None and getattr(asked, role):
                self.settings = replace(self.settings, **{role: getattr(asked, role)})
                self._configure()
        task = self.settings.task or ("classification" if self.labels.classifying else "regression")
        replace(self.settings, task=task).require_same(asked, given, name)

    def predict_one(self, event: Any, learning: bool = False) -> np.ndarray:
        """Fills the state's `answer`, and returns the event's tokens, which the next call overwrites."""
        label = TO_BE_LABELLED if learning else UNLABELLED
        try:
            count = self.one(pack(event), label)
        except UNPACKABLE:
            count = NOT_FLAT
        if count == NOT_FLAT:
            count = self.one(pack_flat(event), label)
        if count < 0:
            raise InputError(f"The event cannot be used: {TOO_MANY_FEATURES}.")
        return self.states["tokens"][0, :count]

    def predict(self, events: Events) -> np.ndarray:
        """A row for each event: the probabilities of the classes in order of arrival, or the number."""
        answers = np.empty((len(events), max(1, self.states["memory"]["classes"][0])))
        done = self._many(events, np.full(len(events), UNLABELLED), answers, 0, math.inf)
        if done < len(events):
            raise InputError(f"Row {done + 1:,} of a batch cannot be used: {TOO_MANY_FEATURES}.")
        return answers

    def learn(self, events: Events, cells: pl.Series) -> dict[int, str]:
        """Learns the events in order, given their labels as text. Returns why each that was left out was."""
        faults: dict[int, str] = {}
        first, opened = 0, []
        while self.opening is not None and first < len(events):
            if self.is_routine(label := label_of(cells[first])):
                others = [cell for cell in cells.unique() if label_of(cell) != label]
                unusual = cells[first:].is_in(others, nulls_equal=True).arg_true()
                codes = np.full(first + unusual[0] if len(unusual) else len(events), self.labels.code(label))
                faults |= dict.fromkeys(self._run(events, codes, first), TOO_MANY_FEATURES)
                first = len(codes)
                continue
            if self.learn_tokens(events[first], label) == TOO_MANY_FEATURES:
                faults[first] = TOO_MANY_FEATURES
            opened.append((first, label))
            first += 1
        # Judged only now: a change of task learns these events again, and may refuse other ones.
        faults |= {index: fault for index, label in opened if (fault := self.labels.fault(label))}
        codes = np.concatenate([np.full(first, np.nan), self.labels.codes(cells[first:])])
        for index in map(int, np.flatnonzero(np.isnan(codes[first:])) + first):
            faults[index] = self.labels.fault(label_of(cells[index])) or "its label is not a plain number"
        return faults | dict.fromkeys(self._run(events, codes), TOO_MANY_FEATURES)

    def is_routine(self, label: Label | None) -> bool:
        """Whether an event with this label can no longer change the task."""
        if self._usual is None and self.opening and len(self.opening) >= OPENING_EVENTS:
            [(self._usual, _)] = Counter(seen for seen, _ in self.opening).most_common(1)
        return self.opening is None or (label is not None and label == self._usual)

    def learn_tokens(self, tokens: np.ndarray, label: Label | None) -> str | None:
        """Learns one event, or returns why it cannot be learned."""
        if label is not None and not self.is_routine(label):
            self._reconsider(label, tokens.view(np.uint64).copy().view(TOKEN))
        if math.isnan(code := self.labels.code(label)):
            return self.labels.fault(label)
        too_large = self._run(Events(tokens, np.array([0, len(tokens)])), np.array([code]))
        return TOO_MANY_FEATURES if too_large else None

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON and arrays. Only the rows in use are kept."""
        rows = np.flatnonzero(np.einsum("ij,ij->i", self.table, self.table))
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
            "seen": np.flatnonzero(self.states["seen"][0]),
            **{
                f"learned.{name}": _trimmed(self.states["learned"][name].ravel())
                for name in self._learned_names
            },
            "number_places": places,
            "numbers": self.states["numbers"][0, places],
            "marks": self.marks.to_array(self.totals),
            "opening_tokens": opening.tokens,
            "opening_offsets": opening.offsets,
        }
        return {"kind": self.labels.kind, "classes": self.labels.classes, "opening": labels}, arrays

    def restore(self, content: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        weights, extra = arrays["weights"], self.learner.extra_columns
        slots = weights.shape[1] - 1 - extra
        if self.rule and slots != self.rule.slots:
            raise InputError(
                f"The optimizer {self.settings.optimizer!r} kept {slots} numbers for each weight "
                f"when this model was saved, and now keeps {self.rule.slots}. Choose another name."
            )
        self.table[arrays["rows"]] = weights if self.rule else np.delete(weights, range(1, 1 + slots), axis=1)
        self.states["memory"], self.states["seen"][0, arrays["seen"]] = arrays["memory"], 1
        for name in self._learned_names:
            stored, field = arrays.get(f"learned.{name}", ()), self.states["learned"][name]
            field[:] = (
                np.pad(stored, (0, field.size - len(stored))).reshape(field.shape) if len(stored) else 0
            )
        self.states["numbers"][0, arrays["number_places"]] = arrays["numbers"]
        self.labels, self.marks = LabelEncoder(content["kind"], content["classes"]), Marks(arrays["marks"])
        tokens = Events(arrays["opening_tokens"], arrays["opening_offsets"])
        labels = content["opening"]
        self.opening = (
            None if labels is None else [(label, tokens[index]) for index, label in enumerate(labels)]
        )
        self._seen, self.labels.closed = set(labels or ()), labels is None or len(labels) > OPENING_EVENTS

    @property
    def _learned_names(self) -> list[str]:
        return [name for name, *_ in self.learner.learned]

    def _reconsider(self, label: Label, tokens: np.ndarray) -> None:
        assert self.opening is not None
        settled, is_late = False, len(self.opening) >= OPENING_EVENTS
        if label not in self._seen or is_late or not len(self.opening) % 50:
            self._seen.add(label)
            kind, settled = kind_of([*(seen for seen, _ in self.opening), label], self.settings.target or "")
            if kind != self.labels.kind:
                self._learn_again(kind)
        self.opening.append((label, tokens))
        self.labels.closed = settled or is_late
        if settled:
            self.opening, self._seen = None, set()

    def _learn_again(self, kind: str) -> None:
        """The events that were only counted come back without their features."""
        kept = self.opening or []
        counted = max(0, self.events - sum(not self.labels.fault(label) for label, _ in kept))
        if self.events:
            self.table[:] = 0
            for name in ("memory", "numbers", "learned"):
                self.states[name] = np.zeros(1, self.states[name].dtype)
        self._start(kind)
        for part, blanks in ((kept[:OPENING_EVENTS], counted), (kept[OPENING_EVENTS:], 0)):
            codes = np.array([self.labels.code(label) for label, _ in part], float)
            self._run(Events.joined([tokens for _, tokens in part]), codes)
            empty = Events(np.empty(0, TOKEN), np.zeros(blanks + 1, np.int64))
            self._run(empty, np.full(blanks, self.labels.code(self._usual)))

    def _run(self, events: Events, codes: np.ndarray, index: int = 0) -> list[int]:
        """Returns the events that had too many features."""
        if not self.rule:
            raise InputError(f"To go on learning, install the optimizer {self.settings.optimizer!r}.")
        too_large = []
        while index < len(codes):
            due = self.marks.due
            index = self._many(events, codes, np.empty((0, 0)), index, due)
            if self.totals["events"] >= due:
                self.marks.add(self.totals)
            elif index < len(codes):
                too_large.append(index)
                index += 1
        return too_large

    def _many(self, events: Events, codes: np.ndarray, answers: np.ndarray, first: int, until: float) -> int:
        fixed = (self.states, self.table, self.options)
        return self._many_kernel(events.tokens, events.offsets, codes, answers, first, until, *fixed)

    def _start(self, kind: str) -> None:
        self.labels, self.marks = LabelEncoder(kind), Marks()
        memory = self.states["memory"]
        memory["classes"] = 2 if self.labels.classifying else 0
        memory["whole_amount"], memory["whole_category"] = (
            (0.4, 1.0) if self.labels.classifying else (1.0, 0.5)
        )
        self.learner.start(self.states.view(np.recarray)[0])

    def _configure(self) -> None:
        state, settings = self.states[0], self.settings
        tags = {name: np.uint64(2 * place) for place, name in enumerate(settings.crossed, 1)}
        tags |= dict.fromkeys(settings.ignored, DROPPED)
        state["named"][: len(tags)] = [key_of(name) | tag for name, tag in tags.items()]
        state["named_count"], state["cross_count"] = len(tags), len(settings.cross)
        for index, (left, right) in enumerate(settings.cross):
            state["crosses"][index] = tags[left], tags[right]
        state["mask"] = (1 << settings.bits) - 1
        if rule := self.rule:
            state["rate"], state["rate_delay"] = rule.c1 or rule.lr or rule.default_lr or 0, rule.c2 or 0
            state["adapts"] = rule.lr is None and rule.schedule == "auto"


def _trimmed(values: np.ndarray) -> np.ndarray:
    """Without the zeros at its end."""
    return values[: np.flatnonzero(values).max(initial=-1) + 1]


def _leave(table: Any, row: int, gradient: float, rate: float, step: float, options: Any) -> None:
    """Stands in for a rule that is not installed."""
