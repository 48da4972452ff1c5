"""The options that settle what a file leaves ambiguous."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias

from worthit.arguments import one_or_many
from worthit.errors import InputError, unknown
from worthit.registry import declared_options, option

Read: TypeAlias = "ReadOptions | str | Iterable[str] | Mapping[str, Any] | None"

_COLUMN_LISTS = ("number", "category", "text", "date")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left unset is worked out from the file."""

    format: str | None = option(None, "The reader plugin, by name.")
    encoding: str | None = option(None, "The text encoding, such as shift_jis.")
    separator: str = option("", "The text between cells, or one of tab, space and none.")
    header: bool | None = option(None, "Whether the table starts with column names.")
    skip: int | None = option(None, "Lines above the table.", at_least=0)
    units: bool | None = option(None, "Whether a row of units follows the header.")
    footer: Literal["drop", "keep"] = option(
        "drop", "What to do with rows of totals, and notes below the table."
    )
    sheet: str | None = option(None, "The worksheet, by name or number.")
    decimal: Literal["point", "comma"] | None = option(None, "The decimal mark.")
    dates: Literal["dmy", "mdy"] | None = option(None, "The order of day and month in 01/02/2024.")
    case: Literal["fold", "keep"] = option("fold", "Whether Yes and yes are one label or category.")
    na: Literal["missing", "keep"] | None = option(
        None, "Whether NA, n/a and null are labels and categories."
    )
    number: str = option("", "Columns to read as numbers, with commas between.")
    category: str = option("", "Columns to read as categories.")
    text: str = option("", "Columns to read as free text.")
    date: str = option("", "Columns to read as dates.")
    memory_mb: float = option(256.0, "Data larger than this is streamed from disk.", above=0)

    def __post_init__(self) -> None:
        try:
            if self.encoding is not None:
                "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            raise InputError(f"Unknown encoding {self.encoding!r}. Try utf-8, cp1251 or shift_jis.") from None

    @classmethod
    def parse(cls, given: Read) -> "ReadOptions":
        """From `"decimal=comma"`, a list of such settings, or a mapping."""
        if isinstance(given, ReadOptions):
            return given
        declared = declared_options(ReadOptions)
        values: dict[str, Any] = {}
        for written, value in _settings(given):
            key = written.strip().casefold()
            if key not in declared:
                raise unknown("read option", written, declared)
            if key in _COLUMN_LISTS:
                names = one_or_many(value)
                value = ",".join(map(str, [values[key], *names] if key in values else names))
            values[key] = declared[key].convert("--read", value)
        return cls(**values)

    @classmethod
    def help(cls) -> str:
        """One sentence for a command's help."""
        return f"Settle how to read the data; repeatable. Keys: {', '.join(f.name for f in fields(cls))}."

    def kinds(self) -> dict[str, str]:
        """The kind asked for each column that was named."""
        return {name: kind for kind in _COLUMN_LISTS for name in getattr(self, kind).split(",") if name}


def _settings(given: str | Iterable[str] | Mapping[str, Any] | None) -> Iterable[tuple[str, Any]]:
    if isinstance(given, Mapping):
        yield from given.items()
        return
    for setting in [given] if isinstance(given, str) else given or ():
        key, equals, value = str(setting).partition("=")
        if not equals:
            raise InputError(f"--read takes KEY=VALUE, such as decimal=comma, but got {setting!r}.")
        yield key, value
