"""A table as text for a spreadsheet, a README or a paper. Users' text stays text in each."""

import csv
import io
import re

from worthit.reporting.formatting import Table

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


def to_csv(table: Table) -> str:
    """With every digit. A spreadsheet would run a cell that begins like a formula, so that gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and re.match(r"[=+\-@\t\r]", cell) else cell for cell in row]
        for row in [table.columns, *table.rows]
    )
    return text.getvalue()


def to_markdown(table: Table) -> str:
    rules = ["--:" if table.is_numeric(column) else "--" for column in range(len(table.columns))]
    heading, *rows = [[escape_markdown(" ".join(cell.split())) for cell in row] for row in _cells(table)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, rules, *rows])


def to_latex(table: Table) -> str:
    """It needs the booktabs package."""
    sides = "".join("r" if table.is_numeric(column) else "l" for column in range(len(table.columns)))
    heading, *rows = [
        " & ".join(" ".join(cell.split()).translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
        for row in _cells(table)
    ]
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>#!|~]", r"\\\g<0>", text)


def _cells(table: Table) -> list[tuple[str, ...]]:
    return [tuple(table.columns), *table.texts()]
