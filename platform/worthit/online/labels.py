"""What a stream's labels mean: classes or numbers, decided from its first events unless the user said."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow.compute as pc

from worthit.data import MISSING, as_keys, choose_task
from worthit.online.contracts import MAX_CLASSES

# The task can change, and the events so far are then learned again, until this many have come,
# and `_CLEAR_AFTER` with another label than the usual one.
OPENING_EVENTS = 1000
_CLEAR_AFTER = 30
_FLAGS = (-1, 0, 1)
_POSITIVE = ("true", "yes", "y", "t", "click", "clicked", "spam", "positive", "pos")
_NEGATIVE = ("0", "-1", "false", "no", "n", "f", "negative", "neg")

Label = bool | int | float | str


class LabelEncoder:
    """Gives each label a code: its class's index in order of arrival, its number, or NaN if it is unusable."""

    def __init__(self, kind: str, classes: list[Label] | None = None) -> None:
        # "classes", "numbered" (classes that are numbers, among which text is a mistake), "flags" (0s and 1s,
        # among which anything else is) or "number".
        self.kind = kind
        self.classes = classes or []
        self.classifying = kind != "number"
        # After the opening events, a third value among 0s and 1s is a mistake and not a new class.
        self.closed = False
        self._indices = {_key(label): index for index, label in enumerate(self.classes)}

    def code(self, label: Label | None) -> float:
        if self.fault(label):
            return math.nan
        assert label is not None
        if not self.classifying:
            return float(label)
        if (key := _key(label)) not in self._indices:
            self._indices[key] = len(self.classes)
            self.classes.append(label)
        return float(self._indices[key])

    def codes(self, cells: pl.Series) -> np.ndarray:
        # Through Arrow: a Polars query would queue behind those of the thread that parses.
        texts = cells.to_arrow()
        if not self.classifying:
            numbers = pl.Series(pc.utf8_trim_whitespace(texts)).cast(pl.Float64, strict=False).to_numpy()
            return np.where(np.abs(numbers) < 1e100, numbers, np.nan)
        coded = texts.dictionary_encode("encode")
        codes = [self.code(label_of(cell)) for cell in coded.dictionary.to_pylist()]
        return np.array(codes, float)[coded.indices.to_numpy()]

    def fault(self, label: Label | None) -> str | None:
        """Why the label cannot be learned from."""
        if label is None:
            return "it has no label"
        if self.kind != "classes" and (isinstance(label, str) or abs(label) >= 1e100):
            return f"its label {label!r:.60} is not a usable number"
        if not self.classifying or _key(label) in self._indices:
            return None
        if len(self.classes) >= MAX_CLASSES:
            return f"its label {label!r:.60} would be one class more than the limit of {MAX_CLASSES:,}"
        if self.kind == "flags" and label not in _FLAGS:
            return f"its label {label!r} is unlike the others, which are 0 or 1"
        if self.kind == "numbered" and isinstance(label, float):
            return f"its label {label!r} is not a whole number, as those of the classes are"
        if (
            self.kind != "classes"
            and len(self.classes) == 2
            and self.closed
            and set(self.classes) <= {*_FLAGS}
        ):
            return (
                f"its label {label!r} is neither {self.classes[0]!r} nor {self.classes[1]!r} "
                "(a model started with the task classification takes new classes at any time)"
            )
        return None

    def index(self, label: Label | None) -> int | None:
        return None if label is None else self._indices.get(_key(label))

    def positive(self) -> int | None:
        """The index of the class that stands for a click: true, yes, or else the later of two in sorted order."""
        keys = [_key(label) for label in self.classes]
        for index, key in enumerate(keys):
            if key in _POSITIVE:
                return index
        if len(keys) < 2:
            return 0 if keys == [1] else 1
        return self.order()[-1] if len(keys) == 2 else None

    def order(self) -> list[int]:
        """The classes' indices, sorted by label."""
        keys = [(isinstance(label, str), _key(label)) for label in self.classes]
        return sorted(range(len(keys)), key=keys.__getitem__)


def label_of(raw: Any) -> Label | None:
    """A label as a plain Python value, with numbers read out of text. None if it is missing."""
    if isinstance(raw, np.generic):
        raw = raw.item()
    if raw is None or isinstance(raw, bool):
        return raw
    text = str(raw).strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        number = float(text)
    except ValueError:
        return None if not text or text.casefold() in MISSING else text
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def flag_of(raw: Any) -> int | None:
    """1 for a click and 0 for none, however it is spelled. None for any other label."""
    word = str(label_of(raw)).casefold()
    return 0 if word in _NEGATIVE else 1 if word in ("1", *_POSITIVE) else None


def kind_of(labels: list[Label], target: str) -> tuple[str, bool]:
    """The kind of target that a stream's first labels suggest, by the rule for tables, and whether it is settled."""
    numbers = [label for label in labels if not isinstance(label, str)]
    distinct = set(numbers)
    if 2 * len(numbers) < len(labels):
        return "classes", len(labels) >= _CLEAR_AFTER
    is_clear = len(labels) >= OPENING_EVENTS and len(labels) - max(Counter(labels).values()) >= _CLEAR_AFTER
    if _are_flags_with_strays(numbers):
        return "flags", is_clear
    if any(isinstance(number, float) for number in distinct) or (
        len(distinct) > 2 and choose_task(pl.Series(list(map(int, numbers))), target) == "regression"
    ):
        return "number", len(distinct) >= _CLEAR_AFTER or is_clear
    return "numbered", len(labels) >= _CLEAR_AFTER if isinstance(numbers[0], bool) else is_clear


def _are_flags_with_strays(numbers: Sequence[float]) -> bool:
    """A stray 0.37 or 99 among clicks must not make them amounts for good. A 2 may be a third class."""
    counts = Counter(numbers)
    no, yes = counts[-1] + counts[0], counts[1]
    few_others = len(numbers) - no - yes <= max(1, min(len(numbers) // 50, yes // 2))
    return (
        len(numbers) >= _CLEAR_AFTER
        and min(no, yes) >= 3
        and few_others
        and bool(counts.keys() - {*_FLAGS, 2})
    )


@lru_cache(maxsize=4 * MAX_CLASSES)
def _key(label: Label) -> Label:
    return as_keys(pl.Series([label]))[0] if isinstance(label, str) else label
