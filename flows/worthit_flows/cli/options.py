"""The options that every command has, and the command that runs a flow."""

import contextlib
import glob
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

import click
from click.core import ParameterSource

import worthit_flows
from worthit import workspace
from worthit_flows import options
from worthit_flows.cli.output import print_json, print_result
from worthit_flows.options.shared import READ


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
output_option = click.option(
    "--output", metavar="FILE", help="A .csv, .tsv, .jsonl or .parquet file. By default, CSV is printed."
)
read_option = click.option("--read", **READ.metadata)


def flow_command(kind: "type[options.FlowOptions]", name: str) -> click.Command:
    """It starts Prefect's server ahead of the imports, calls the flow with what was typed, and prints the result."""

    @click.command(name, help=kind.__doc__, params=kind.parameters())
    @plugin_option
    @json_option
    @click.pass_context
    def command(context: click.Context, as_json: bool, **values: Any) -> None:
        typed = [key for key in values if context.get_parameter_source(key) != ParameterSource.DEFAULT]
        with running_flows():
            flow = getattr(worthit_flows, kind.flow_name().replace("-", "_"))
            result = flow(**{key: values[key] for key in typed})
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
