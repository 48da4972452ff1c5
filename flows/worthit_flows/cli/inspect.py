"""`worthit inspect`."""

from typing import TYPE_CHECKING

import click

from worthit.reporting import Table, number
from worthit.workspace import quick_imports
from worthit_flows.cli.options import json_option, plugin_option, read_option
from worthit_flows.cli.output import print_findings, print_json, print_table, say

if TYPE_CHECKING:
    from worthit_flows.inspection import InspectedColumn, Inspection

_MOST_CHARACTERS = 24


@click.command("inspect")
@click.argument("data")
@click.option("--target", metavar="COLUMN", help="What is to be predicted: a name, or a number from 1.")
@read_option
@plugin_option
@json_option
def command(data: str, target: str | None, read: tuple[str, ...], as_json: bool) -> None:
    """Show how DATA is read: its layout, each column's kind, and whatever is left out."""
    with quick_imports():
        from worthit_flows.inspection import inspect

    found = inspect(data, target, read)
    if as_json:
        print_json(found)
        return
    say(_summary(found), bold=True)
    print_table(Table(["column", "kind", "missing", "range", "examples"], list(map(_row, found.columns))))
    if found.target:
        from worthit.data import listed

        classes = f", with the classes {listed(found.target['classes'])}" if found.target["classes"] else ""
        say(f"The task of predicting {found.target['name']!r} is {found.target['task']}{classes}.")
    print_findings(found.findings)


def _summary(found: "Inspection") -> str:
    from worthit.data import counted

    layout = found.layout
    facts = [counted(layout["files"], "file")] * (layout["files"] > 1)
    facts.append("a header" if layout["header"] else "no header")
    if "separator" in layout:
        facts.append(f"separator {layout['separator']!r}")
    if "encoding" in layout:
        facts += [layout["encoding"], f"data from line {layout['first_line']}"]
    sampled = f" What follows is of a sample of {found.rows_read:,} rows." * (found.rows_read < found.rows)
    return f"{counted(found.rows, 'row')} and {counted(len(found.columns), 'column')}: {', '.join(facts)}.{sampled}"


def _row(column: "InspectedColumn") -> list[object]:
    ends = [
        end if isinstance(end, str) else number(end) for end in (column.low, column.high) if end is not None
    ]
    examples = (" ".join(example.split()) for example in column.examples)
    short = (
        each if len(each) <= _MOST_CHARACTERS else f"{each[: _MOST_CHARACTERS - 3]}..." for each in examples
    )
    return [column.name, column.kind, column.missing, " to ".join(ends), " | ".join(short)]
