"""Counts of what was odd in a table, which add up over its partitions and end as findings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from worthit.findings import Finding

# Each code's message and action. `first` is the place and text of the first case.
_WORDING = {
    "malformed-rows": (
        "Left out {rows} that did not fit the table; {first}.",
        "Mend the file, or set --read separator=CHARACTER.",
    ),
    "short-rows": (
        "Read the absent last cells of {rows} as missing; {first}.",
        "Mend the file if a cell is absent from the middle of a row.",
    ),
    "footer-rows": (
        "Left out {rows} of totals or notes; {first}.",
        "If it is data, set --read footer=keep.",
    ),
    "total-kept": (
        "Kept {rows} labelled as a total, whose numbers do not add up; {first}.",
        "If it is no data, delete it.",
    ),
    "empty-rows": ("Left out {rows} whose cells are all empty; {first}.", ""),
    "comment-lines": ("Left out {rows} of comment; {first}.", ""),
    "unseen-category": (
        "Column {column!r} has {cells} with a value that was rare or absent in training; {first}.",
        "Such a value has no effect.",
    ),
    "repeated-header": ("Left out {rows} repeating the header; {first}.", ""),
    "absent-column": ("Column {column!r} is absent from some files, and missing in {rows}; {first}.", ""),
    "late-column": (
        "Ignored column {column!r}, which appears only after the start of the data; {first}.",
        "To use it, give it in the first rows too.",
    ),
    "odd-cells": (
        "Column {column!r} has {cells} unlike the rest, read as missing; {first}.",
        "Mend the file, or set --read category={column}.",
    ),
    "missing-target": ("Left out {rows} with no usable value in the target {column!r}; {first}.", ""),
    "zero-weight": ("Left out {rows} whose weight in {column!r} is 0; {first}.", ""),
    "unknown-labels": (
        "Left out {rows} of validation data with a label that {column!r} lacks in training; {first}.",
        "Spell the labels alike in both files.",
    ),
}
_MOST_PER_CODE = 10


@dataclass(frozen=True)
class Note:
    """`count` cases of one thing, and the first of them."""

    code: str
    count: int
    place: str
    example: str = ""
    column: str = ""

    def finding(self) -> Finding:
        message, action = _WORDING[self.code]
        example = f": {self.example}" if self.example else ""
        words = {
            "rows": counted(self.count, "row"),
            "cells": counted(self.count, "cell"),
            "column": self.column,
            "first": f"{'see' if self.count == 1 else 'the first is at'} {self.place}{example}",
        }
        evidence: dict[str, float | str] = {"count": self.count, "place": self.place, "column": self.column}
        if self.code == "missing-target" and self.example.casefold().strip("'") in ("na", "n/a", "null"):
            action = "If that is a label, set --read na=keep."
        return Finding(self.code, message.format(**words), action.format(**words), evidence)


@dataclass
class Notes:
    """Notes with the same code and column are one note, whose counts add up."""

    _notes: dict[tuple[str, str], Note] = field(default_factory=dict)

    def add(self, notes: Iterable[Note]) -> None:
        for note in notes:
            first = self._notes.get((note.code, note.column))
            self._notes[note.code, note.column] = (
                replace(first, count=first.count + note.count) if first else note
            )

    def __iter__(self) -> Iterator[Note]:
        return iter(self._notes.values())

    def of(self, code: str) -> list[Note]:
        return [note for note in self if note.code == code]

    def findings(self) -> list[Finding]:
        findings = []
        for code in _WORDING:
            notes = self.of(code)
            findings += [note.finding() for note in notes[:_MOST_PER_CODE]]
            if rest := notes[_MOST_PER_CODE:]:
                findings.append(Finding(code, f"The same goes for {listed(note.column for note in rest)}."))
        return findings


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(value: object) -> str:
    """A cell for a message: quoted, short, and with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listed(values: Iterable[object], most: int = 8) -> str:
    every = list(values)
    return ", ".join(map(shown, every[:most])) + (f" and {len(every) - most:,} more" if every[most:] else "")
