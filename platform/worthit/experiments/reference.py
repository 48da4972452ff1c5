"""What is stored with each version of a model, so that later data and later models can be judged against it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from worthit.experiments.intervals import Estimate
from worthit.storage import load_folder, save_folder

_FORMAT, _VERSION = "reference", 1
# Of more rows than fit, those with the lowest keys are kept: a fair sample, and the same one every night.
_MOST_ROWS, _MOST_VALUES = 100_000, 400_000


@dataclass(frozen=True, eq=False)
class KnownRows:
    """The rows that a model learns from: a hash of each one's features, and its label.

    `held_out_keys` are the keys of the task's held-out rows. `count` is the number of all rows, where these are only
    a sample. `details` is JSON of the task's own, such as which columns the keys cover.
    """

    keys: np.ndarray
    labels: np.ndarray
    held_out_keys: np.ndarray
    count: int
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def copies(self) -> float:
        """The share of the rows whose features are those of an earlier one."""
        return 1 - len(np.unique(self.keys)) / len(self.keys)


@dataclass(frozen=True, eq=False)
class Reference:
    """A version's promise, and a sample of its rows with their labels and held-out predictions.

    Every row whose key is at most `limit` is in `keys`, which are sorted. A label is NaN where rows with one key
    disagree, and a prediction where the row was never held out. `gain` is the share of the baseline's loss that the
    version clearly removed, and `correlation` that of its predictions with the labels. `copies` is as in
    `KnownRows`.
    """

    rows: int
    setup: str
    promised: Estimate | None
    gain: float
    correlation: float
    classes: tuple[str, ...]
    details: Mapping[str, Any]
    limit: int
    keys: np.ndarray
    labels: np.ndarray
    predictions: np.ndarray
    copies: float = 0.0

    @classmethod
    def of(cls, known: KnownRows, predictions: np.ndarray, **facts: Any) -> Self:
        """`predictions` are for the held-out rows, and `facts` are the fields from `setup` to `classes`."""
        keys, first, inverse = np.unique(known.keys, return_index=True, return_inverse=True)
        labels = known.labels[first].astype(np.float32)
        labels[inverse[known.labels != known.labels[first][inverse]]] = np.nan
        kept = min(_MOST_ROWS, _MOST_VALUES // max(1, int(np.prod(predictions.shape[1:]))))
        limit = int(keys[kept - 1]) if len(keys) > kept else int(np.iinfo(keys.dtype).max)
        keys, labels = keys[:kept], labels[:kept]
        stored = np.full((len(keys), *predictions.shape[1:]), np.nan, np.float32)
        place, found = _located(keys, known.held_out_keys)
        with np.errstate(over="ignore"):
            stored[place[found]] = predictions[found]
        return cls(
            known.count,
            details=known.details,
            limit=limit,
            keys=keys,
            labels=labels,
            predictions=stored,
            copies=known.copies,
            **facts,
        )

    def recognise(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For other rows: the place of each here, and masks of those that are surely known and surely new.

        A row whose features repeat under different labels is new, since having met its like is no advantage.
        """
        place, found = _located(self.keys, keys)
        known = found & ~np.isnan(self.labels[place])
        return place, known, ~known & (keys <= self.limit)

    def known_share(self, keys: np.ndarray) -> float:
        """Among those of these rows that it can tell."""
        _, known, new = self.recognise(keys)
        share = float(known.sum() / max(known.sum() + new.sum(), 1))
        # Of a streamed table it has met only a sample, so most of the rows that the model knows seem new.
        met = len(self.keys) / (self.rows * (1 - self.copies) * self.limit / np.iinfo(self.keys.dtype).max)
        return share if met > 0.9 else min(share / met, 0.99)

    def class_indices(self, classes: Sequence[str]) -> np.ndarray:
        """Where each of the version's classes stands among these, or -1."""
        places = {name.casefold(): index for index, name in enumerate(classes)} | {
            name: index for index, name in enumerate(classes)
        }
        return np.array([places.get(name, places.get(name.casefold(), -1)) for name in self.classes], int)

    def save(self, folder: Path) -> None:
        arrays = {name: getattr(self, name) for name in ("keys", "labels", "predictions")}
        content = {name: value for name, value in vars(self).items() if name not in arrays}
        content["promised"] = self.promised and asdict(self.promised)
        save_folder(folder, _FORMAT, _VERSION, content, arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        content, arrays = load_folder(folder, _FORMAT, _VERSION)
        promised = content["promised"] and Estimate(**content["promised"])
        content |= {"promised": promised, "classes": tuple(content["classes"]), **arrays}
        return cls(**content)


def _located(ordered: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    place = np.minimum(np.searchsorted(ordered, keys), len(ordered) - 1)
    return place, ordered[place] == keys
