"""The online model as Python programs, `worthit predict` and MLflow see it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import polars as pl

from worthit.data import open_table
from worthit.errors import InputError
from worthit.online.columns import aligned
from worthit.online.events import as_table_row, events_of_frame, events_of_mappings, with_plain_numbers
from worthit.online.labels import Label, label_of
from worthit.online.learner import Learner
from worthit.online.loop import UNLABELLED
from worthit.online.packed import NOT_FLAT, UNPACKABLE, pack
from worthit.online.settings import Settings, folded, rule_of
from worthit.online.state import TOTALS
from worthit.online.windows import Window
from worthit.storage import load_folder, save_folder

Event = Mapping[str, Any]
Candidate = TypeVar("Candidate")

_FORMAT, _VERSION = "online-model", 1


class OnlineModel:
    """A linear model on hashed features that learns one event at a time. Use it from one thread at a time.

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
    ) -> None:
        rule = rule_of(optimizer)
        self._adopt(Learner(Settings.of(target, rule, task, drop, cross, bits), rule), ())

    def _adopt(self, learner: Learner, columns: Iterable[str]) -> None:
        self.learner = learner
        # The header of the first table that it learned from. With one, 10% is a number in every event.
        self.columns = tuple(columns)
        # What the single-event calls may take for granted, once the task is settled.
        self._codes: dict[Any, float] = {}
        self._takes_numbers = False
        self._one: Callable[[bytes, float], int] = lambda packed, code: NOT_FLAT
        self._answer = memoryview(learner.states["answer"][0])

    @property
    def events(self) -> int:
        """How many events it has learned."""
        return self.learner.events

    @property
    def task(self) -> str:
        return "classification" if self.learner.labels.classifying else "regression"

    @property
    def classes(self) -> list[Label]:
        labels = self.learner.labels
        return [labels.classes[index] for index in labels.order()]

    @property
    def metrics(self) -> dict[str, float]:
        """Progressive scores over all events, each predicted before it was learned, and the trivial baselines'."""
        everything = Window.between(np.zeros(1, TOTALS)[0], self.learner.totals)
        return everything.metrics(self.learner.labels.classifying)

    def windows(self, after: int = 0) -> list[Window]:
        """The latest stretches of a stream that end past event number `after`, each with its own metrics."""
        return self.learner.marks.windows(self.learner.totals, after)

    def learn_one(self, event: Event, label: Any) -> None:
        """Predicts the event, scores the prediction, and takes one step."""
        if self.columns:
            event = as_table_row(event)
        try:
            code = label if self._takes_numbers and -1e100 < label < 1e100 else self._codes[label]
            if self._one(pack(event), code) >= 0:
                return
        except (KeyError, ValueError, *UNPACKABLE):
            pass
        learner, plain = self.learner, label_of(label)
        fault = learner.learn_tokens(self._look(event), plain)
        # The first amount after 0s and 1s looks like a stray. It is kept, and learned if more of them follow.
        may_be_amount = learner.labels.kind == "flags" and learner.opening and isinstance(plain, int | float)
        if fault and not may_be_amount:
            raise InputError(f"The event cannot be learned: {fault}. If the task is misjudged, set task=.")
        if learner.opening is None:
            self._takes_numbers = not learner.labels.classifying
            if learner.labels.classifying:
                with contextlib.suppress(TypeError):
                    self._codes[label] = learner.labels.code(plain)

    def predict_one(self, event: Event) -> Any:
        """The likeliest class, or the number. A classifier that has seen no label answers None."""
        self._score(event)
        labels, answer = self.learner.labels, self._answer
        if len(classes := labels.classes) == 2:
            return classes[answer[1] > 0.5]
        if not labels.classifying:
            return answer[0]
        return classes[max(range(len(classes)), key=answer.__getitem__)] if classes else None

    def predict_proba_one(self, event: Event) -> dict[Label, float]:
        """The probability of each class seen so far."""
        self._score(event)
        labels = self.learner.labels
        if len(classes := labels.classes) == 2:
            second = self._answer[1]
            return {classes[0]: 1.0 - second, classes[1]: second}
        if not labels.classifying:
            raise InputError("This model predicts a number, which has no probabilities. Use predict_one.")
        return dict(zip(classes, self._answer, strict=False))

    def _score(self, event: Event) -> None:
        """Leaves the prediction in `_answer`."""
        if self.columns:
            event = as_table_row(event)
        try:
            if self._one(pack(event), UNLABELLED) < 0:
                self._look(event)
        except UNPACKABLE:
            self._look(event)

    def _look(self, event: Event) -> np.ndarray:
        """The careful way to predict, for whatever the quick one refused. It also compiles the quick one."""
        self._one = self.learner.one
        return self.learner.predict_one(event)

    def rank(
        self, context: Event, candidates: Iterable[Candidate], *, label: Any = None, column: str = "item"
    ) -> list[tuple[Candidate, float]]:
        """The candidates, each with its probability of a click, likeliest first. Ties keep their order.

        A candidate is a mapping, which is joined with the context, or else the value of `column`. `label` names
        the class that counts as a click. With a numeric target, the score is the predicted number.
        """
        candidates = list(candidates)
        rows = [{**context, **(each if isinstance(each, Mapping) else {column: each})} for each in candidates]
        if self.columns:
            rows = list(map(as_table_row, rows))
        answers = self.learner.predict(events_of_mappings(rows, self.learner.states))
        scores = answers[:, self._ranked_output(label)].tolist()
        return sorted(zip(candidates, scores, strict=True), key=lambda pair: -pair[1])

    def _ranked_output(self, label: Any) -> int:
        labels = self.learner.labels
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
        names = aligned(table.columns, table.has_header, self.columns, self.learner.settings.target)
        present = {*map(folded, names), *self.learner.settings.ignored}
        if missing := [name for name in self.columns if folded(name) not in present]:
            raise InputError(
                f"{table.name} lacks {missing!r:.300}, which the model learned from. Add them, if empty."
            )
        presumed: Any = "comma" if table.heading.decimal_comma_likely else "point"
        empty = True
        for block in table.blocks(every_row=True):
            frame = block.frame.rename(dict(zip(table.columns, names, strict=True)), strict=False)
            # A model that has met no table learned 10% as a category.
            yield self._answers(
                with_plain_numbers(frame, table.options.decimal, presumed) if self.columns else frame
            )
            empty = False
        if empty:
            yield self._answers(pl.DataFrame())

    def _answers(self, frame: pl.DataFrame) -> pl.DataFrame:
        answers = self.learner.predict(events_of_frame(frame, self.learner.states))
        if not self.learner.labels.classifying:
            return pl.DataFrame({"prediction": answers[:, 0]})
        if not self.classes:
            raise InputError("The model has learned no events yet.")
        probabilities = answers[:, self.learner.labels.order()]
        kind, *_ = self.output_columns.values()
        best = pl.Series([kind(label) for label in self.classes]).gather(probabilities.argmax(axis=1))
        return pl.DataFrame(dict(zip(self.output_columns, [best, *probabilities.T], strict=True)))

    def save(self, folder: Path | str) -> None:
        """Writes everything needed to predict and to go on learning."""
        learned, arrays = self.learner.to_stored()
        content = {"settings": asdict(self.learner.settings), "columns": self.columns, "learned": learned}
        save_folder(Path(folder), _FORMAT, _VERSION, content, arrays)

    @classmethod
    def load(cls, folder: Path | str, optimizer: Any = None) -> Self:
        """Reads what `save` wrote. Pass the `optimizer` if it is an instance that the registry does not know."""
        content, arrays = load_folder(Path(folder), _FORMAT, _VERSION)
        stored = content["settings"]
        settings = Settings(
            **stored | {"drop": tuple(stored["drop"]), "cross": tuple(map(tuple, stored["cross"]))}
        )
        rule = None
        # Predicting needs no rule.
        with contextlib.suppress(InputError):
            rule = rule_of(optimizer or settings.optimizer)
        model = cls.__new__(cls)
        model._adopt(Learner(settings, rule), content["columns"])
        model.learner.restore(content["learned"], arrays)
        return model
