"""`worthit runs`."""

import sys
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from worthit.reporting import Table
from worthit_flows.cli.options import json_option, using_the_store
from worthit_flows.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from worthit.tracking import RunSummary

_LONGEST_OUTCOME = 110
_name_option = click.option("--name", metavar="NAME", help="Only the runs of this name.")


@click.group("runs", invoke_without_command=True, subcommand_metavar="[COMMAND] [ARGS]...")
@_name_option
@click.option(
    "-n", "--limit", type=click.IntRange(1, 50_000), default=20, show_default=True, help="How many to list."
)
@json_option
@click.pass_context
def command(context: click.Context, name: str | None, limit: int, as_json: bool) -> None:
    """List the latest runs, or prune old ones."""
    if context.invoked_subcommand:
        return
    with using_the_store():
        from worthit import tracking
        from worthit_flows.housekeeping import open_runs

        store = open_runs()
        runs = tracking.latest_runs(store, limit, name) if store else []
    if as_json:
        print_json({"runs": runs})
    elif runs:
        print_table(_table(runs))
    else:
        say("No runs yet. Try: worthit demo")


@command.command()
@_name_option
@click.option(
    "--older-than",
    type=click.FloatRange(0, 1e5),
    default=30,
    show_default=True,
    metavar="DAYS",
    help="Spare newer runs.",
)
@click.option(
    "--keep", type=click.IntRange(0), default=5, show_default=True, help="Spare the latest of each name."
)
@click.option("--yes", is_flag=True, help="Delete without asking.")
@json_option
def prune(name: str | None, older_than: float, keep: int, yes: bool, as_json: bool) -> None:
    """Show which old runs would be deleted, then ask. Every registered model is kept, with its run."""
    age = timedelta(days=older_than)
    with using_the_store():
        from worthit import tracking
        from worthit_flows import housekeeping

        store = housekeeping.open_runs()
        expired = tracking.plan_pruning(store, age, keep, name) if store else []
        abandoned = [] if name else housekeeping.abandoned_work(age)
        size = sum(entry.size for entry in expired)
        if expired and not as_json:
            print_table(_table([entry.run for entry in expired]))
        if (expired or abandoned) and not as_json:
            trials = sum(len(entry.trial_ids) for entry in expired)
            unfinished = (
                f", and the saved progress of {len(abandoned):,} unfinished runs" if abandoned else ""
            )
            files = f"{size / 1e6:,.1f} MB of files"
            say(f"\nTo delete: {len(expired):,} runs with {trials:,} trials and {files}{unfinished}.")
            yes = yes or (sys.stdin.isatty() and click.confirm("Delete them for good?", err=True))
        if yes and store:
            housekeeping.prune(store, expired, abandoned)
    if as_json:
        print_json(
            {"runs": [entry.run for entry in expired], "unfinished": abandoned, "bytes": size, "deleted": yes}
        )
    elif expired or abandoned:
        say("Deleted." if yes else "Nothing was deleted. To go ahead, add --yes.")
    else:
        say("Nothing to prune.")


def _table(runs: "list[RunSummary]") -> Table:
    rows = [
        [
            f"{run.started.astimezone():%Y-%m-%d %H:%M}",
            run.flow,
            run.name or "",
            run.status.lower(),
            run.seconds and round(run.seconds, 1),
            run.run_id[:8],
            run.outcome
            if len(run.outcome) <= _LONGEST_OUTCOME
            else f"{run.outcome[: _LONGEST_OUTCOME - 1]}…",
        ]
        for run in runs
    ]
    return Table(["started", "flow", "name", "status", "seconds", "run", "outcome"], rows, spare=["seconds"])
