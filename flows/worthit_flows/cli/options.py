"""The options that commands share, and the frame of a command that runs a flow."""

import contextlib
import functools
import glob
import os
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any

import click

from worthit import workspace
from worthit_flows.cli.output import print_json, print_result

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _load_plugins(context: click.Context, parameter: click.Parameter, files: tuple[str, ...]) -> None:
    for file in files:
        from worthit import registry

        registry.load_file(file)


def expand_wildcards(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> list[str]:
    """For an argument that takes many files, since Windows' shells pass `*.png` on as it is."""
    return [
        match
        for path in map(os.path.expanduser, given)
        for match in (not os.path.lexists(path) and sorted(glob.glob(path))) or [path]  # noqa: PTH207
    ]


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
plugin_option = click.option(
    "--plugin",
    multiple=True,
    metavar="FILE",
    callback=_load_plugins,
    expose_value=False,
    help="Load the plugins in a Python file. Repeatable.",
)
read_option = click.option(
    "--read",
    multiple=True,
    metavar="KEY=VALUE",
    help="Settle how a file is read, such as separator=';' or header=no. Repeatable; see docs/data.md.",
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    help="Seeds every random choice.",
)
name_option = click.option("--name", metavar="NAME", help="Register the model under this name.")
seeds_option = click.option(
    "--seeds", type=click.IntRange(1), metavar="N", help="Run each trial under N seeds, and rank their means."
)
budget_option = click.option(
    "--budget", metavar="TIME", help="Such as 15s or 2m. When it is spent, the best trial so far wins."
)
search_option = click.option(
    "--search",
    metavar="SPEC",
    help="How ranges such as lr=1e-4..1 are searched: optuna, optuna:trials=50 or grid. By default, optuna.",
)
metric_option = click.option(
    "--metric", metavar="SPEC", help="What ranks the trials; see `worthit plugins list --kind metric`."
)
executor_option = click.option(
    "--executor",
    metavar="SPEC",
    help="Where gradients are summed: serial, threads or dask. By default, all cores.",
)


def stacked(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, shown in this order."""
    return lambda function: functools.reduce(
        lambda inner, outer: outer(inner), reversed(decorators), function
    )


def table_options(*, sweep: bool = False) -> Decorator:
    """What `train`, `compare` and `learning-curve` share. With `sweep`, models and optimizers repeat."""
    repeats = " Repeatable, and commas sweep." if sweep else ""
    return stacked(
        click.argument("data"),
        click.option(
            "--target", required=True, metavar="COLUMN", help="What to predict: a name, or a number from 1."
        ),
        click.option(
            "--model",
            multiple=sweep,
            metavar="SPEC",
            help=f"A plugin such as boosted or auto, or an estimator's import path. By default, linear.{repeats}",
        ),
        click.option(
            "--optimizer",
            multiple=sweep,
            metavar="SPEC",
            help=f"Such as minibatch:batch_size=10:lr=0.1.{repeats}",
        ),
        click.option(
            "--transform",
            multiple=sweep,
            metavar="SPEC",
            help=f"Adds columns that are fitted inside each fold, such as splines.{repeats}",
        ),
        executor_option,
        click.option("--drop", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable."),
        click.option(
            "--epochs", type=click.IntRange(1), help="Passes over the data. By default the optimizer's own."
        ),
        click.option(
            "--validation",
            metavar="FRACTION|FILE",
            help="Score on one holdout of this share, or on this file; 0 trains on all. By default, on folds.",
        ),
        click.option(
            "--split",
            metavar="SPEC",
            help="How rows are held out: random, time:column=COLUMN or group:column=COLUMN. By default, auto.",
        ),
        click.option(
            "--folds", type=click.IntRange(1), metavar="K", help="By default 5, or 1 for a large table."
        ),
        metric_option,
        click.option(
            "--refit/--no-refit",
            default=None,
            help="Whether the winner is trained again on all the rows before it is stored. By default it is.",
        ),
        click.option(
            "--task",
            type=click.Choice(["regression", "classification"]),
            help="By default the target decides.",
        ),
        read_option,
        seed_option,
    )


training_options = stacked(
    click.option("--weight", metavar="COLUMN", help="A column that says how much each row counts."),
    click.option("--class-weight", type=click.Choice(["balanced"]), help="Make every class count the same."),
    click.option(
        "--patience",
        type=click.IntRange(1),
        metavar="EPOCHS",
        help="Stop early after this many epochs without a better validation loss, and keep the best.",
    ),
)


def flow_command(function: Callable[..., Any]) -> Callable[..., None]:
    """For a command whose function imports a flow, calls it and returns its result.

    Adds --json and --plugin, starts Prefect's server ahead of the imports, and prints the result. Options that
    were not given are not passed, so that the flow's own defaults hold.
    """

    @plugin_option
    @json_option
    @functools.wraps(function)
    def command(as_json: bool, **options: Any) -> None:
        with running_flows():
            result = function(**{key: value for key, value in options.items() if value not in (None, ())})
        if as_json:
            print_json(result.to_json())
        else:
            print_result(result)

    return command


@contextlib.contextmanager
def running_flows(*, start_server: bool = True) -> Iterator[None]:
    """Within the block, whatever plugins print goes to standard error, and SIGTERM is an interruption."""
    from worthit_flows.runtime import start_early

    if start_server:
        start_early(workspace.current().create())
    with workspace.quick_imports(), contextlib.redirect_stdout(sys.stderr), stopping_on_sigterm():
        yield


@contextlib.contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """SIGTERM raises SystemExit, so that runs are ended and servers stopped."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextlib.contextmanager
def using_the_store() -> Iterator[None]:
    """For a command that uses MLflow and runs no flow: its failures become messages."""
    with workspace.quick_imports():
        from worthit import tracking
        from worthit_flows.runtime import clear_failures

        if tracking.has_store():
            tracking.open_store()
    with clear_failures():
        yield
