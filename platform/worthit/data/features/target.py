"""The column to predict: which task it sets, and the mapping between its cells and a model's numbers."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from worthit.data.cells.numbers import as_numbers
from worthit.data.cells.text import as_keys, as_text, factorised
from worthit.data.features.moments import Moments
from worthit.data.files.limits import MAX_CLASSES, past_limit
from worthit.data.files.names import name_words, word_set
from worthit.data.files.notes import listed, shown
from worthit.data.parsing.columns import Column, odd_cells
from worthit.data.parsing.kinds import unread_as
from worthit.errors import InputError
from worthit.findings import Finding

Task: TypeAlias = Literal["regression", "binary", "multiclass"]

_CLASS_WORDS = word_set("class label category type digit species cluster group kind id code")
_AMOUNT_WORDS = word_set("rating stars score quality count number num n age days years rooms")
_FEW_CLASSES = 30
# Labels are counted as written, and several spellings may be one class.
_MOST_SPELLINGS = 5 * MAX_CLASSES


def choose_task(values: pl.Series, name: str = "") -> Task:
    """Words, or any two values, are classes; so are a few whole numbers from 0 or 1 up, unless named as an amount."""
    keys = as_keys(values).drop_nulls()
    numbers = as_numbers(keys).drop_nulls()
    if 2 * numbers.len() <= keys.len():
        return "binary" if keys.n_unique() <= 2 else "multiclass"
    return _task_of_numbers(np.unique(numbers.to_numpy()), numbers.len(), name or values.name)


def _task_of_numbers(distinct: np.ndarray, rows: int, name: str) -> Task:
    if distinct.size <= 2:
        return "binary"
    words = set(name_words(name))
    if (distinct % 1 != 0).any() or words & _AMOUNT_WORDS or rows < 3 * distinct.size:
        return "regression"
    numbered = distinct[0] in (-1, 0, 1) and distinct[-1] - distinct[0] < distinct.size <= _FEW_CLASSES
    return (
        "multiclass" if numbered or (words & _CLASS_WORDS and distinct.size <= MAX_CLASSES) else "regression"
    )


@dataclass(frozen=True)
class LabelCounts:
    """How often each value of the target occurs; None once there are too many for classes. They add up."""

    counts: Counter[Any] | None

    @classmethod
    def of(cls, column: Column, written: pl.Series, parsed: pl.Series) -> "LabelCounts":
        values = parsed if column.kind == "number" else written.filter(parsed.is_not_null())
        if values.head(2 * _MOST_SPELLINGS).n_unique() > _MOST_SPELLINGS:
            return cls(None)
        counts = values.drop_nulls().alias("value").value_counts()
        if counts.height > _MOST_SPELLINGS:
            return cls(None)
        if column.kind != "number":
            counts = counts.group_by(as_text(counts["value"])).agg(pl.col("count").sum())
        return cls(Counter(dict(counts.rows())))

    def __add__(self, other: "LabelCounts") -> "LabelCounts":
        counts = None if self.counts is None or other.counts is None else self.counts + other.counts
        return LabelCounts(counts if counts is None or len(counts) <= _MOST_SPELLINGS else None)


@dataclass(frozen=True)
class Target:
    """A model learns a class's index in `classes`, or else (value − mean) / scale."""

    column: Column
    classes: tuple[str, ...] = ()
    mean: float = 0.0
    scale: float = 1.0

    @classmethod
    def fit(
        cls, column: Column, labels: LabelCounts, training: Moments, task: str | None
    ) -> tuple["Target", list[Finding]]:
        name, counts = column.name, labels.counts
        if counts is not None and not counts:
            raise InputError(f"The target {name!r} has no values.")
        if column.kind != "number":
            classes, findings = _classes_of_words(column, counts) if counts else None, []
        else:
            values = np.array(sorted(counts or ()), np.float64)
            chosen = _task_of_numbers(values, counts.total(), name) if counts else "regression"
            if values.size != 1 and (task or chosen) == "regression":
                return cls._regression(column, training), _task_findings(name, values, "regression", task)
            classes = as_text(pl.Series(values)).to_list() if counts else None
            findings = _task_findings(name, values, chosen, task)
        if classes is None or len(classes) > MAX_CLASSES:
            fix = f"If it is an amount, set --read number={name}; else check that it is the right column."
            raise past_limit(
                f"The target {name!r}", len(classes or range(_MOST_SPELLINGS)), MAX_CLASSES, "classes", fix
            )
        if len(classes) == 1:
            raise InputError(
                f"The target {name!r} is constant: every row has {shown(classes[0])}. Nothing can be learned."
            )
        return cls(column, tuple(classes)), findings

    @classmethod
    def _regression(cls, column: Column, training: Moments) -> "Target":
        mean, scale = (float(value[0]) for value in training.filled())
        if not 0 < scale < np.inf:
            problem = (
                "has numbers past 1e150, too large to use" if scale else "is constant in the training rows"
            )
            raise InputError(f"The target {column.name!r} {problem}.")
        return cls(column, (), mean, scale)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def task(self) -> Task:
        return "regression" if not self.classes else "binary" if len(self.classes) == 2 else "multiclass"

    def encode(self, written: pl.Series) -> np.ndarray:
        """Cells as values in the target's own units, or as class indices. NaN is a missing value or unknown label."""
        parsed = self.column.parse(written)
        return self.to_model(parsed) if self.classes else parsed.cast(pl.Float64).to_numpy()

    def to_model(self, parsed: pl.Series) -> np.ndarray:
        """Parsed cells as what a model learns."""
        if not self.classes:
            # float32 arithmetic would lose the digits in which large values differ.
            return np.subtract(parsed.to_numpy(), self.mean, dtype=np.float64) / self.scale
        if parsed.dtype.is_float() and len(self.classes) == 2:
            first, second = (parsed.to_numpy() == key for key in self._keys.cast(parsed.dtype).to_numpy())
            return np.where(first | second, second, np.nan)
        distinct, codes = factorised(parsed)
        places = {key: place for place, key in enumerate(self._keys.cast(distinct.dtype).to_list())}
        return np.array([places.get(key, np.nan) for key in distinct.to_list()], np.float64).take(codes)

    @cached_property
    def _keys(self) -> pl.Series:
        return self.column.parse(pl.Series(self.classes))

    def decode(self, predicted: np.ndarray) -> pl.Series:
        """A model's values in the target's own units, or its class indices as labels of the type that training had."""
        if not self.classes:
            return pl.Series(self.name, np.asarray(predicted, np.float64) * self.scale + self.mean)
        labels = pl.Series(self.name, self.classes)
        if self.column.written_as == "boolean":
            labels = self.column.parse(labels) == "true"
        elif self.column.kind == "number" and self.column.written_as != "text":
            whole = labels.cast(pl.Int64, strict=False)
            labels = labels.cast(pl.Float64) if whole.has_nulls() else whole
        return labels.gather(np.asarray(predicted, np.int64))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Target":
        return cls(Column(**stored["column"]), tuple(stored["classes"]), stored["mean"], stored["scale"])


def as_target(column: Column, written: pl.Series, task: str | None) -> Column:
    """How to parse a column that is the target."""
    if task not in (None, "regression", "classification"):
        raise InputError(f"The task must be regression or classification, but got {task!r}.")
    if column.kind in ("date", "vector"):
        raise InputError(
            f"The target {column.name!r} holds {column.kind}s, and worthit predicts numbers and classes. "
            "Check that it is the right column."
        )
    if column.kind == "number" or written.dtype.is_numeric():
        zeros_lead = written.dtype == pl.String and written.str.contains(r"^0\d+$").any()
        return replace(column, kind="category" if zeros_lead and task != "regression" else "number")
    if task == "regression":
        if 2 * as_numbers(written).count() <= written.count():
            raise InputError(
                f"A regression needs numbers, but the target {column.name!r} holds "
                f"{listed(written.drop_nulls().unique(maintain_order=True), 3)}. Choose a model that classifies."
            )
        return replace(column, kind="number")
    # Of one that is mostly plain numbers, `refuse_spoiled_numbers` says more.
    if task is None and (kind := unread_as(written)) and 2 * as_numbers(written).count() <= written.count():
        raise InputError(
            f"The target {column.name!r} looks like {kind}, in a spelling that worthit does not read: "
            f"{listed(written.drop_nulls().unique(maintain_order=True), 3)}. Save it as plain numbers, or set "
            "--task classification if these are classes."
        )
    letters = {label for label in as_text(written).drop_nulls().unique() if len(label) == 1}
    # In letter recognition, a and A are two classes.
    both_cases = sum(letter.isupper() and letter.lower() in letters for letter in letters)
    return replace(column, kind="category", keep_case=column.keep_case or both_cases > 5)


def refuse_spoiled_numbers(written: pl.Series, first_place: object) -> None:
    """Of a target that is mostly numbers: its words are classes only if they look so, as J and Q among cards do."""
    numbers = as_numbers(written)
    odd = written.gather(odd_cells(written, numbers))
    words, distinct = odd.unique(maintain_order=True), np.unique(numbers.drop_nulls().to_numpy())
    are_amounts = _task_of_numbers(distinct, numbers.count(), written.name) == "regression" and (
        distinct.size > 10 or (distinct % 1 != 0).any()
    )
    are_strays = words.len() > 3 and 3 * odd.len() / words.len() < numbers.count() / distinct.size
    if are_amounts or are_strays:
        name = written.name
        raise InputError(
            f"The target {name!r} is mostly numbers, but {odd.len() / written.count():.0%} of its cells are not: "
            f"{listed(words, 5)}; the first is at {first_place}. Mend them, or set --read number={name} to leave "
            f"those rows out, or --read category={name} if all are classes."
        )


def _classes_of_words(column: Column, counts: Counter[str]) -> list[str]:
    """Each class under its commonest spelling."""
    spellings = sorted(counts, key=lambda spelling: (-counts[spelling], spelling))[::-1]
    by_key = dict(zip(column.parse(pl.Series(spellings)), spellings, strict=True))
    return [by_key[key] for key in sorted(by_key)]


def _task_findings(name: str, values: np.ndarray, chosen: Task, asked: str | None) -> list[Finding]:
    """A few whole numbers can be meant either way, so the choice is made known."""
    if (
        asked
        or not 2 < values.size <= _FEW_CLASSES
        or (values % 1 != 0).any()
        or np.ptp(values) > _FEW_CLASSES
    ):
        return []
    reading, other = (
        ("an amount", "classes, set --model softmax")
        if chosen == "regression"
        else ("classes", "an amount, set --model linear")
    )
    message = (
        f"The target {name!r}, whole numbers from {values[0]:g} to {values[-1]:g}, is read as {reading}."
    )
    return [Finding("task-chosen", message, f"To read them as {other}.")]
