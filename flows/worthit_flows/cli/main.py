"""Finds the commands, and turns errors into one message and an exit code."""

import atexit
import gc
import importlib
import io
import os
import sys
from importlib.util import find_spec

import click

from worthit.errors import InputError, WorthitError, unknown
from worthit.workspace import on_deep_stack, redact
from worthit_flows import options
from worthit_flows.cli.options import flow_command
from worthit_flows.cli.output import say

COMMANDS = (
    "demo",
    "advise",
    "inspect",
    "train",
    "compare",
    "sweep",
    "benchmark",
    "learning-curve",
    "online",
    "predict",
    "evaluate",
    "recommender",
    "ocr",
    "ceiling",
    "run",
    "serve",
    "ui",
    "runs",
    "models",
    "plugins",
)


class _LazyGroup(click.Group):
    """Imports only the command that was asked for. One without a module of its own just runs a flow."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if find_spec(module := f"worthit_flows.cli.{cmd_name}"):
            return importlib.import_module(module).command
        return flow_command(getattr(options, f"{cmd_name.title().replace('-', '')}Options"), cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in COMMANDS or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if args[0] not in (added := _added_commands()):
            raise unknown("command", args[0], [*COMMANDS, *added])
        return args[0], added[args[0]], args[1:]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_commands(ctx, formatter)
        if added := _added_commands():
            with formatter.section("Commands from plugins"):
                formatter.write_dl([(name, one.get_short_help_str(80)) for name, one in added.items()])


def _added_commands() -> dict[str, click.Command]:
    """A plugin cannot take the name of a built-in command."""
    from worthit import registry

    return {name: one for name, one in registry.commands().items() if name not in COMMANDS}


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="worthit")
def worthit() -> None:
    """Run machine-learning experiments, and learn what is worth doing next."""


def main() -> None:
    """Exits with 0 on success, 2 on bad input and 1 on any other failure."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Files and pipes get UTF-8. On Windows they would get a code page, which lacks most letters.
            is_chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if is_chosen else "utf-8", errors="backslashreplace")
    # To colour an error, numba swaps sys.stdout and back. From another thread, that sent a result to standard error.
    os.environ["NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING"] = "1"
    # An idle BLAS thread spins for 2 to this power of cycles. By default, long enough to hold up Prefect's server.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    # Otherwise the exit would search every library's objects for garbage.
    atexit.register(gc.freeze)
    try:
        # On Windows, click would expand even quoted wildcards, such as a stream's glob and city*item.
        on_deep_stack(worthit, prog_name="worthit", windows_expand_args=False)
    except WorthitError as error:
        say(f"Error: {redact(str(error))}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
