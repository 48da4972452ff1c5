"""The online model as Python programs, `worthit predict` and MLflow see it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import polars as pl

from worthit.data import open_table
from worthit.errors import InputError, unknown
from worthit.online.events import Events, events_of_frame, events_of_mappings
from worthit.online.exploring import Choice, epsilon_greedy
from worthit.online.fitting import OnlineFit
from worthit.online.labels import Label, label_of
from worthit.online.loop import UNLABELLED
from worthit.online.packed import NOT_FLAT, UNPACKABLE, flattened, pack
from worthit.online.settings import Settings, folded, listed, rule_of
from worthit.online.state import TOTALS
from worthit.online.upgrading import upgraded
from worthit.online.windows import Window
from worthit.online.written_numbers import DecimalMarks, as_table_row, presumed_mark, with_plain_numbers
from worthit.registry import create, spec_of
from worthit.storage import load_folder, save_folder

Event = Mapping[str, Any]
Candidate = TypeVar("Candidate")

_FORMAT, _VERSION = "online-model", 2


class OnlineModel:
    """A model on hashed features that learns one event at a time. Use it from one thread at a time.

    >>> model = OnlineModel(cross=["user*item"])
    >>> model.learn_one({"user": "ann", "item": "tea", "price": 3.5}, 1)
    >>> model.predict_one({"user": "ann", "item": "tea", "price": 4.0})
    1
    """

    kind: ClassVar[str] = "online"
    # No schema: MLflow would drop every column that one does not list.
    input_columns: ClassVar[list[str]] = []

    def __init__(
        self,
        optimizer: Any = "online",
        *,
        task: str | None = None,
        drop: Iterable[str] = (),
        cross: Iterable[str | tuple[str, str]] = (),
        bits: int = 20,
        target: str | None = None,
        learner: Any = "linear",
    ) -> None:
        rule, learner = rule_of(optimizer), create("learner", learner)
        settings = Settings(target, spec_of(rule), task, listed(drop), listed(cross), bits, spec_of(learner))
        self._adopt(OnlineFit(settings, learner, rule), ())

    def _adopt(self, fit: OnlineFit, columns: Iterable[str]) -> None:
        self.fit = fit
        # The header of the first table that it learned from. With one, 10% is a number in every event.
        self.columns = tuple(columns)
        self.decimal_marks = DecimalMarks()
        # What the single-event calls may take for granted, once the task is settled.
        self._codes: dict[Any, float] = {}
        self._takes_numbers = False
        self._one: Callable[[bytes, float], int] = lambda packed, code: NOT_FLAT
        self._answer = memoryview(fit.states["answer"][0])

    @property
    def events(self) -> int:
        """How many events it has learned."""
        return self.fit.events

    @property
    def task(self) -> str:
        return "classification" if self.fit.labels.classifying else "regression"

    @property
    def classes(self) -> list[Label]:
        labels = self.fit.labels
        return [labels.classes[index] for index in labels.order()]

    @property
    def metrics(self) -> dict[str, float]:
        """Progressive scores over all events, each predicted before it was learned, and the trivial baselines'."""
        everything = Window.between(np.zeros(1, TOTALS)[0], self.fit.totals)
        return everything.metrics(self.fit.labels.classifying)

    def windows(self, after: int = 0) -> list[Window]:
        """The latest stretches of a stream that end past event number `after`, each with its own metrics."""
        return self.fit.marks.windows(self.fit.totals, after)

    def learn_one(self, event: Event, label: Any) -> None:
        """Predicts the event, scores the prediction, and takes one step."""
        if self.columns:
            event = as_table_row(event, self.decimal_marks)
        try:
            code = label if self._takes_numbers and -1e100 < label < 1e100 else self._codes[label]
            if self._one(pack(event), code) >= 0:
                return
        except (KeyError, ValueError, *UNPACKABLE):
            pass
        fit, plain = self.fit, label_of(label)
        fault = fit.learn_tokens(self._look(event, learning=True), plain)
        if not fit.is_routine(plain):
            self._codes.clear()
        # The first amount after 0s and 1s looks like a stray. It is kept, and learned if more of them follow.
        may_be_amount = fit.labels.kind == "flags" and fit.opening and isinstance(plain, int | float)
        if fault and not may_be_amount:
            raise InputError(f"The event cannot be learned: {fault}. If the task is misjudged, set task=.")
        self._takes_numbers = fit.opening is None and not fit.labels.classifying
        if fit.is_routine(plain) and not self._takes_numbers:
            with contextlib.suppress(TypeError):
                self._codes[label] = fit.labels.code(plain)

    def predict_one(self, event: Event) -> Any:
        """The likeliest class, or the number. A classifier that has seen no label answers None."""
        self._score(event)
        labels, answer = self.fit.labels, self._answer
        if len(classes := labels.classes) == 2:
            return classes[answer[1] > 0.5]
        if not labels.classifying:
            return answer[0]
        return classes[max(range(len(classes)), key=answer.__getitem__)] if classes else None

    def predict_proba_one(self, event: Event) -> dict[Label, float]:
        """The probability of each class seen so far."""
        self._score(event)
        labels = self.fit.labels
        if len(classes := labels.classes) == 2:
            second = self._answer[1]
            return {classes[0]: 1.0 - second, classes[1]: second}
        if not labels.classifying:
            raise InputError("This model predicts a number, which has no probabilities. Use predict_one.")
        return dict(zip(classes, self._answer, strict=False))

    def _score(self, event: Event) -> None:
        """Leaves the prediction in `_answer`."""
        if self.columns:
            event = as_table_row(event, self.decimal_marks)
        try:
            if self._one(pack(event), UNLABELLED) < 0:
                self._look(event)
        except UNPACKABLE:
            self._look(event)

    def _look(self, event: Event, learning: bool = False) -> np.ndarray:
        """The slow path of prediction, for whatever the fast path refused. It also compiles the fast path."""
        self._one = self.fit.one
        return self.fit.predict_one(event, learning)

    def events_of(self, rows: list[Any], learning: bool = False) -> Events:
        """The tokens of these mappings."""
        rows = [as_table_row(row, self.decimal_marks) for row in rows] if self.columns else rows
        return events_of_mappings(rows, self.fit.states, learning)

    def rank(
        self, context: Event, candidates: Iterable[Candidate], *, label: Any = None, column: str = "item"
    ) -> list[tuple[Candidate, float]]:
        """The candidates, each with its probability of a click, likeliest first. Ties keep their order.

        A candidate is a mapping, which is joined with the context, or else the value of `column`. `label` names
        the class that counts as a click. With a numeric target, the score is the predicted number.
        """
        candidates, output = list(candidates), self._ranked_output(label)
        offers: list[Event] = [each if isinstance(each, Mapping) else {column: each} for each in candidates]
        self._require_seen(context, offers)
        scores = self.fit.predict(self.events_of([{**context, **offer} for offer in offers]))[
            :, output
        ].tolist()
        return sorted(zip(candidates, scores, strict=True), key=lambda pair: -pair[1])

    def choose(
        self,
        context: Event,
        candidates: Iterable[Candidate],
        *,
        explore: float = 0.1,
        seed: Any = None,
        **options: Any,
    ) -> Choice[Candidate]:
        """The first of `rank`, or in a share `explore` of the calls any candidate, so that all are learned."""
        return epsilon_greedy(self.rank(context, candidates, **options), explore, seed)

    def _require_seen(self, context: Event, offers: list[Event]) -> None:
        """A misspelled column would change no score, and the ranking would be the order given."""
        ignored = {*self.fit.settings.ignored}
        offered = {name for offer in offers for name in flattened(offer)}
        if offered and ignored.issuperset(map(folded, offered)):
            raise InputError(f"The model leaves out {sorted(offered)!r:.200}, so it cannot rank by that.")
        for name in sorted(offered.union(flattened(context))) if self.events else ():
            if folded(name) not in ignored and not self.fit.has_seen(name):
                if self.columns:
                    raise unknown("column", name, self.columns)
                raise InputError(
                    f"The model has learned no event with a column {name!r}, so it cannot rank by it."
                )

    def _ranked_output(self, label: Any) -> int:
        labels = self.fit.labels
        if not labels.classifying:
            return 0
        index = labels.positive() if label is None else labels.index(label_of(label))
        if index is None:
            given = "" if label is None else f", not {label!r}"
            raise InputError(f"Give label=, the class to rank by: one of {self.classes!r:.200}{given}.")
        return index

    @property
    def output_columns(self) -> dict[str, type]:
        kinds = {type(label) for label in self.classes} or {float}
        shared = kinds.pop() if len(kinds) == 1 else float if kinds == {int, float} else str
        return {"prediction": shared} | {f"probability_{label}": float for label in self.classes}

    def predict(self, frame: Any) -> pl.DataFrame:
        """`prediction`, and `probability_<class>` for a classifier, for each row of a data frame."""
        return pl.concat(self.predict_file(frame))

    def predict_file(self, path: Any, reading: Any = None) -> Iterator[pl.DataFrame]:
        """As `predict`, for a file, glob or folder, a batch at a time."""
        table = open_table(path, reading, self.columns)
        names = self.fit.settings.aligned(table.columns, table.has_header, self.columns)
        present = {*map(folded, names), *self.fit.settings.ignored}
        if missing := [name for name in self.columns if folded(name) not in present]:
            raise InputError(
                f"{table.name} lacks {missing!r:.300}, which the model learned from. Add them, if empty."
            )
        decimal = table.options.decimal or self.decimal_marks.of(table.heading)
        empty = True
        for block in table.blocks(every_row=True):
            frame = block.frame.rename(dict(zip(table.columns, names, strict=True)), strict=False)
            # A model that has met no table learned 10% as a category.
            yield self._answers(
                with_plain_numbers(frame, decimal, presumed_mark(table.heading)) if self.columns else frame
            )
            empty = False
        if empty:
            yield self._answers(pl.DataFrame())

    def _answers(self, frame: pl.DataFrame) -> pl.DataFrame:
        answers = self.fit.predict(events_of_frame(frame, self.fit.states))
        if not self.fit.labels.classifying:
            return pl.DataFrame({"prediction": answers[:, 0]})
        if not self.classes:
            raise InputError("The model has learned no events yet.")
        probabilities = answers[:, self.fit.labels.order()]
        kind, *_ = self.output_columns.values()
        best = pl.Series([kind(label) for label in self.classes]).gather(probabilities.argmax(axis=1))
        return pl.DataFrame(dict(zip(self.output_columns, [best, *probabilities.T], strict=True)))

    def save(self, folder: Path | str) -> None:
        """Writes everything needed to predict and to go on learning."""
        learned, arrays = self.fit.to_stored()
        content = {"settings": asdict(self.fit.settings), "columns": self.columns, "learned": learned}
        content["decimal_marks"] = self.decimal_marks
        save_folder(Path(folder), _FORMAT, _VERSION, content, arrays)

    @classmethod
    def load(cls, folder: Path | str, optimizer: Any = None) -> Self:
        """Reads what `save` wrote. Pass the `optimizer` if it is an instance that the registry does not know."""
        content, arrays = load_folder(Path(folder), _FORMAT, _VERSION)
        settings, rule = Settings(**content["settings"]), None
        # Predicting needs no rule.
        with contextlib.suppress(InputError):
            rule = rule_of(optimizer or settings.optimizer)
        model = cls.__new__(cls)
        model._adopt(OnlineFit(settings, create("learner", settings.learner), rule), content["columns"])
        model.decimal_marks.update(content.get("decimal_marks", {}))
        if "learner" not in content["settings"]:
            arrays = upgraded(arrays, content["columns"], model.fit)
        model.fit.restore(content["learned"], arrays)
        return model
