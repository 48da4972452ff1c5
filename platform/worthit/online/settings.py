"""What is fixed when an online model is created."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from worthit import registry
from worthit.data import match_columns
from worthit.errors import InputError, unknown
from worthit.online.state import MAX_CROSSES, MAX_NAMED_COLUMNS
from worthit.training import Rule

TASKS = ("classification", "regression")
ROLES = ("target", "event_id", "event_time")
MIN_BITS, MAX_BITS = 8, 28
# Each crossed column needs one of the tags that fit in a key.
MAX_CROSSED_COLUMNS = 126


@dataclass(frozen=True)
class Settings:
    """Column names are kept in lower case, and the plugins as their SPECs."""

    target: str | None
    optimizer: str
    task: str | None
    drop: Sequence[str]
    cross: Sequence[Any]
    bits: int
    learner: str = "linear"
    # The columns by which late labels are joined.
    event_id: str | None = None
    event_time: str | None = None

    def __post_init__(self) -> None:
        if self.task is not None and self.task not in TASKS:
            raise unknown("task", self.task, TASKS)
        if not isinstance(self.bits, int) or not MIN_BITS <= self.bits <= MAX_BITS:
            raise InputError(
                f"bits must be a whole number from {MIN_BITS} to {MAX_BITS}, but got {self.bits!r}."
            )
        vars(self).update(
            {role: folded(name) for role in ROLES if (name := getattr(self, role))},
            drop=tuple(sorted(set(map(folded, listed(self.drop))))),
            cross=tuple(sorted(set(map(pair_of, listed(self.cross))))),
        )
        if len(self.cross) > MAX_CROSSES or len(self.crossed) > MAX_CROSSED_COLUMNS:
            raise InputError(f"A model takes up to {MAX_CROSSES} crosses of {MAX_CROSSED_COLUMNS} columns.")
        if len(self.ignored) + len(self.crossed) > MAX_NAMED_COLUMNS:
            raise InputError(f"A model can drop or cross up to {MAX_NAMED_COLUMNS:,} columns.")
        if unusable := set(self.crossed) & set(self.ignored):
            raise InputError(f"{min(unusable)!r} is the target or is dropped, so it cannot be crossed.")

    @property
    def crossed(self) -> list[str]:
        return sorted({name for pair in self.cross for name in pair})

    @property
    def ignored(self) -> list[str]:
        return [*self.drop, *filter(None, (self.target, self.event_id, self.event_time))]

    def aligned(self, columns: Sequence[str], has_header: bool, known: Sequence[str]) -> list[str]:
        """A table's columns under the `known` names: in any spelling, or by place with or without the target."""
        if has_header:
            spelled = {column: name for name, column in match_columns(columns, known).items()}
            return [spelled.get(column, column) for column in columns]
        features = [name for name in known if folded(name) != self.target]
        return list(next(names for names in (known, features, columns) if len(names) == len(columns)))

    def require_same(self, asked: "Settings", given: list[str], name: str) -> None:
        """Refuses a change to any of the `given` settings, which would make nonsense of the weights."""
        for key in given:
            old, new = asdict(self)[key], asdict(asked)[key]
            if old != new:
                raise InputError(
                    f"{name!r} was started with {key} {old or None!r}, and cannot go on with {new!r}. "
                    f"Leave {key} out, or choose another name."
                )


def rule_of(optimizer: object) -> Rule:
    rule = registry.create("optimizer", optimizer)
    if not isinstance(rule, Rule):
        rules = [plugin.name for plugin in registry.available("optimizer") if issubclass(plugin.cls, Rule)]
        raise InputError(
            f"{rule.name!r} needs all the data at each step, so it cannot learn from a stream. "
            f"Choose an update rule: {', '.join(rules)}."
        )
    options = registry.declared_options(type(rule))
    for name in ("batch_size", "average", "patience", "schedule"):
        unchanged = name not in options or getattr(rule, name) in (options[name].default, "constant")
        if not unchanged and (name, getattr(rule, name)) != ("batch_size", 1):
            raise InputError(
                f"{rule.name}: a stream takes one step for each event and has no end, so leave out {name}."
            )
    return rule


def folded(name: object) -> str:
    """A column's name as the hash sees it."""
    return str(name).encode(errors="replace").strip().lower().decode()


def listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str) else list(values or ())


def pair_of(cross: Any) -> tuple[str, str]:
    names = list(cross) if not isinstance(cross, str) else cross.split("*")
    if len(names) == 1:
        names = re.split("[,:]", str(names[0]))
    if len(names) != 2 or not all(map(folded, names)):
        raise InputError(f"A cross is two column names, as in 'user*item', but got {cross!r}.")
    first, second = sorted(map(folded, names))
    return first, second
