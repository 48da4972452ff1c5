"""`worthit demo`."""

import os
from pathlib import Path

import click

from worthit.arguments import quoted
from worthit_flows.cli.main import worthit
from worthit_flows.cli.options import running_flows
from worthit_flows.cli.output import say


@click.command("demo")
def command() -> None:
    """Take a short tour. It needs no network, server or setting."""
    from worthit import workspace
    from worthit_flows.demo import STEPS

    folder = workspace.current().create().folder("demo")
    if folder.is_relative_to(Path.cwd()):
        folder = Path(os.path.relpath(folder))
    for number, step in enumerate(STEPS, 1):
        say(f"{number}. {step.__doc__}", bold=True)
        with running_flows():
            arguments = [str(argument) for argument in step(folder)]
        say(f"$ worthit {quoted(*arguments)}\n")
        worthit.main(arguments, "worthit", standalone_mode=False)
        say("")
    say("To see the curves in MLflow, run: worthit ui", bold=True)
