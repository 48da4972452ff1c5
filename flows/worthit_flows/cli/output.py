"""Prints results. Users' text is never read as markup, and cannot command the terminal."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from worthit.findings import Finding
from worthit.reporting import Table, printable
from worthit.storage import to_jsonable

if TYPE_CHECKING:
    from worthit_flows.runtime import FlowResult

_MOST_ROWS = 50
_PIPE_WIDTH = 200
_NEVER_WRAPPED = 17


def print_json(content: object) -> None:
    click.echo(json.dumps(to_jsonable(content), indent=2, allow_nan=False))


def say(text: str, *, err: bool = False, bold: bool = False) -> None:
    """A line of results, or with `err` a line of progress. Long lines are left for the terminal to wrap."""
    click.secho(printable(text), err=err, bold=bold or None)


def print_table(table: Table) -> None:
    from rich import box
    from rich.console import Console, JustifyMethod
    from rich.table import Table as RichTable
    from rich.text import Text

    console = Console()
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    lines = [list(map(printable, row)) for row in [table.columns, *table.texts()]]
    widths = {index: max(len(line[index]) for line in lines) for index in range(len(table.columns))}
    for title in table.spare:
        if title in table.columns and sum(widths.values()) + 2 * (len(widths) - 1) > console.width:
            del widths[table.columns.index(title)]
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, width in widths.items():
        justify: JustifyMethod = "right" if table.is_numeric(index) else "left"
        shown.add_column(
            Text(lines[0][index]), justify=justify, overflow="fold", no_wrap=width <= _NEVER_WRAPPED
        )
    for rank, line in enumerate(lines[1:]):
        shown.add_row(*(Text(line[index]) for index in widths), style="bold" if rank == table.best else "")
    with console.capture() as rendered:
        console.print(shown, crop=False)
    # Unlike rich, click can print any letter where the locale is ASCII.
    click.echo("\n".join(map(str.rstrip, rendered.get().splitlines())), color=console.is_terminal)


def print_findings(findings: Iterable[Finding], *, err: bool = False) -> None:
    for finding in findings:
        click.echo(f"- {printable(str(finding))} {click.style(f'[{finding.code}]', dim=True)}", err=err)


def print_result(result: "FlowResult") -> None:
    """A flow's table, summary, findings, registration and report."""
    if lines := list(result.screen()):
        for line, bold in lines:
            say(line, bold=bold)
    else:
        if table := result.table():
            shown = table.rows[:_MOST_ROWS] if result.report else table.rows
            print_table(replace(table, rows=shown))
            more = len(table.rows) - len(shown)
            click.echo(f"The report has {more:,} more rows.\n" if more else "")
        if summary := result.summary():
            say(summary, bold=True)
        print_findings(result.findings)
    if result.registration and result.registration.promoted and not result.registration.doubtful:
        say(str(result.registration))
    if result.report:
        say(f"Report: {result.report}")
