"""Who rated what."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from worthit.data import as_text
from worthit.errors import InputError
from worthit.recommending.rows import Rows
from worthit.training import column_threads, in_threads


@dataclass(frozen=True, eq=False)
class Occasions:
    """Each time that a user had an item: the entry of that pair in `Ratings`, the rating then, and the time.

    They are sorted by entry and time.
    """

    entries: np.ndarray
    values: np.ndarray
    times: np.ndarray | None

    def take(self, kept: np.ndarray) -> Self:
        """Those where `kept` is true."""
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        times = None if self.times is None else self.times.take(rows)
        return type(self)(self.entries.take(rows), self.values.take(rows), times)

    def distinct(self) -> Self:
        """Two lines of one order are one occasion, and the later line stands."""
        return self if self.times is None else self.take(_run_ends(self.entries) | _run_ends(self.times))

    def latest(self) -> Self:
        """The last one of each entry."""
        return self.take(_run_ends(self.entries))


@dataclass(frozen=True, eq=False)
class Ratings:
    """Entry k says that user number `users[k]` gave item number `items[k]` the rating `values[k]`.

    Numbers are positions in `user_ids` and `item_ids`, and each has at least one entry. No pair comes twice, and
    entries are sorted by user and item, so nothing depends on the order of a file. In a log of views or purchases,
    `rated` is False and every value is 1. `item_features` has a row for each item, if an items file was given.
    `times` has each pair's latest time, and `repeats` every occasion, if any pair had more than one.
    """

    user_ids: pl.Series
    item_ids: pl.Series
    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    times: np.ndarray | None = None
    rated: bool = True
    item_features: np.ndarray | None = None
    repeats: Occasions | None = None

    @classmethod
    def of(cls, users: Any, items: Any, values: Any = None, times: Any = None) -> Self:
        """From equally long sequences. A repeated pair keeps its latest rating: by time, then by position."""
        users, items = _series(users), _series(items)
        both = in_threads(numbered, (users, items), column_threads(len(users)))
        (user_ids, user_numbers), (item_ids, item_numbers) = both
        if (
            len({len(column) for column in (user_numbers, item_numbers, values, times) if column is not None})
            > 1
        ):
            raise InputError("The users, items, ratings and times must be equally many.")
        if values is not None and not np.isfinite(np.asarray(values, np.float64)).all():
            raise InputError("Every rating must be a finite number.")
        order = _stable_order(item_numbers, len(item_ids))
        order = order.take(_stable_order(user_numbers.take(order), len(user_ids))).astype(np.intp)
        users, items = user_numbers.take(order), item_numbers.take(order)
        ends = _run_ends(users) | _run_ends(items)
        begins = np.roll(ends, 1)
        entries = np.cumsum(begins, dtype=np.int32) - 1
        if times is not None:
            # Only the pairs that repeat need sorting.
            times, same = np.asarray(times, np.float64), np.flatnonzero(~(begins & ends))
            earliest_first = np.nan_to_num(times[order[same]], nan=-np.inf)
            order[same] = order[same[np.lexsort((earliest_first, entries[same]))]]
        every = Occasions(
            entries,
            np.ones(len(order), np.float32) if values is None else np.asarray(values, np.float64).take(order),
            None if times is None else times.take(order),
        ).distinct()
        pairs = cls(user_ids, item_ids, users[begins], items[begins], every.values, rated=values is not None)
        return pairs._with(every)

    def __len__(self) -> int:
        return len(self.users)

    @property
    def n_users(self) -> int:
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        return len(self.item_ids)

    @cached_property
    def by_user(self) -> Rows:
        starts = np.searchsorted(self.users, np.arange(self.n_users + 1, dtype=np.int32))
        return Rows(starts, self.items, self.values.astype(np.float32, copy=False))

    @cached_property
    def by_item(self) -> Rows:
        return Rows.group(self.items, self.users, self.values, self.n_items)

    @property
    def occasions(self) -> Occasions:
        return self.repeats or Occasions(np.arange(len(self), dtype=np.int32), self.values, self.times)

    @property
    def counts(self) -> np.ndarray:
        """How many occasions each pair had."""
        return np.bincount(self.repeats.entries) if self.repeats else np.ones(len(self), np.int32)

    def decayed_counts(self, half_life: float, now: float) -> np.ndarray:
        """Like `counts`, but an occasion is halved for every `half_life` before `now`. One with no time is oldest."""
        times = self.repeats.times if self.repeats else self.times
        if times is None or half_life == np.inf or np.isnan(times).all():
            return self.counts.astype(np.float32)
        halvings = np.subtract(times, now, out=np.empty(len(times), np.float32)).clip(max=0)
        halvings[np.isnan(halvings)] = np.nanmin(halvings)
        weights = np.exp2(halvings / np.float32(half_life))
        return np.bincount(self.repeats.entries, weights).astype(np.float32) if self.repeats else weights

    def without_times(self) -> Self:
        return replace(self, times=None, repeats=self.repeats and replace(self.repeats, times=None))

    def take(self, kept: np.ndarray) -> Self:
        """The entries where `kept` is true, with users and items numbered afresh."""
        return self.take_occasions(kept[self.repeats.entries] if self.repeats else kept)

    def take_occasions(self, kept: np.ndarray) -> Self:
        """The ratings as they would be had there been only these of the `occasions`."""
        every = self.occasions.take(kept)
        has_entry, entries = _renumbered(every.entries, len(self))
        has_user, users = _renumbered(self.users[has_entry], self.n_users)
        has_item, items = _renumbered(self.items[has_entry], self.n_items)
        pairs = replace(
            self,
            user_ids=self.user_ids.filter(has_user),
            item_ids=self.item_ids.filter(has_item),
            users=users,
            items=items,
            item_features=None if self.item_features is None else self.item_features[has_item],
        )
        return pairs._with(replace(every, entries=entries))

    def _with(self, every: Occasions) -> Self:
        repeats = every if len(every.entries) > len(self) else None
        latest = every.latest() if repeats else every
        return replace(self, values=latest.values, times=latest.times, repeats=repeats)

    def frame(self) -> pl.DataFrame:
        """The columns user and item, with rating and time where there are any."""
        columns = {
            "user": self.user_ids.gather(self.users),
            "item": self.item_ids.gather(self.items),
            "rating": self.values if self.rated else None,
            "time": self.times,
        }
        return pl.DataFrame({name: column for name, column in columns.items() if column is not None})


def as_ids(values: Any) -> pl.Series:
    """Ids as opaque text: 7 and "7" are one id, and "007" is another."""
    return as_text(_series(values))


def numbered(ids: Any) -> tuple[pl.Series, np.ndarray]:
    """The distinct ids as text, shortest first so that numbers come in order, and the position of each id."""
    given = _series(ids)
    distinct = given.unique()
    texts = as_text(distinct)
    if texts.has_nulls():
        raise InputError("Every rating needs a user and an item, but an id is missing.")
    ordered = texts.unique().to_frame("id").sort(pl.col("id").str.len_bytes(), "id")["id"]
    if given.dtype != pl.Categorical or given.is_empty():
        return ordered, positions(texts, ordered)[positions(given, distinct)]
    # A large file's ids come as small codes, which are far quicker to look up than to join.
    codes = distinct.to_physical().to_numpy()
    by_code = np.empty(codes.max() + 1, np.int32)
    by_code[codes] = positions(texts, ordered)
    return ordered, by_code[given.to_physical().to_numpy()]


def positions(ids: pl.Series, known: pl.Series) -> np.ndarray:
    """Where each id stands among the known ones, or -1."""
    table = known.to_frame("id").with_row_index("position")
    found = _looked_up(ids.to_frame("id"), table)
    if ids.len() and not found.count():
        # pandas saves a column of whole numbers as 7.0 once it has had a gap.
        whole = pl.col("id").str.replace(r"^(\d+)\.0$", "${1}")
        found = _looked_up(
            ids.to_frame("id").select(whole), table.with_columns(whole).unique("id", keep="first")
        )
    return found.cast(pl.Int32).fill_null(-1).to_numpy(writable=True)


def _looked_up(ids: pl.DataFrame, table: pl.DataFrame) -> pl.Series:
    return ids.join(table, on="id", how="left", maintain_order="left")["position"]


def _series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if getattr(values, "dtype", object) != object:  # noqa: E721 (numpy's object type is equal, not identical)
        return pl.Series(values)
    # Inferring one type for 7 and "007" would lose one of them.
    cells = (int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in values)
    return pl.Series([None if cell is None or cell != cell else str(cell) for cell in cells], dtype=pl.String)


def _run_ends(values: np.ndarray) -> np.ndarray:
    """Which values differ from the next, or are the last."""
    ends = np.ones(len(values), bool)
    np.not_equal(values[:-1], values[1:], out=ends[:-1])
    return ends


def _stable_order(keys: np.ndarray, count: int) -> np.ndarray:
    return Rows.group(
        keys, np.arange(len(keys), dtype=np.int32), np.zeros(len(keys), np.float32), count
    ).columns


def _renumbered(numbers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    present = np.zeros(count, bool)
    present[numbers] = True
    return present, (np.cumsum(present, dtype=np.int32) - 1)[numbers]
