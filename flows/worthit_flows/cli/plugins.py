"""`worthit plugins`: list, start and check plugins."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

import click

from worthit import registry
from worthit.arguments import quoted
from worthit.errors import InputError, WorthitError, unknown
from worthit_flows.cli.options import json_option, plugin_option
from worthit_flows.cli.output import print_json, print_table, say

_kind_option = click.option(
    "--kind", type=click.Choice(registry.KINDS, case_sensitive=False), help="Only plugins of this kind."
)


@click.group("plugins")
def command() -> None:
    """List plugins, start a new one, or check one."""


@command.command("list")
@click.argument("name", required=False)
@_kind_option
@plugin_option
@json_option
def list_(name: str | None, kind: str | None, as_json: bool) -> None:
    """Show the plugins that are installed or, given a NAME, its options and their defaults."""
    plugins = _named(name, kind) if name else registry.available(kind)
    if as_json:
        print_json({"plugins": [_record(plugin) for plugin in plugins], "broken": registry.broken()})
        return
    from worthit.reporting import Table

    if name:
        for plugin in plugins:
            say(f"{plugin.kind} {plugin.name}, from {plugin.package} {plugin.version}".strip(), bold=True)
            say(f"{plugin.summary}\n")
            if rows := [list(option.values()) for option in _options(plugin)]:
                print_table(Table(["option", "default", "takes", "meaning"], rows))
    else:
        rows = [[plugin.kind, plugin.name, plugin.package, plugin.summary] for plugin in plugins]
        print_table(Table(["kind", "name", "package", "summary"], rows))
    for item in registry.broken():
        say(str(item))


@command.command()
@click.argument("kind", type=click.Choice(registry.KINDS, case_sensitive=False), metavar="KIND")
@click.argument("name")
def new(kind: str, name: str) -> None:
    """Write an installable package in ./NAME, with a working plugin registered as NAME.

    KIND is experiment, optimizer, model, metric, or any other kind that `worthit plugins list --help` shows.
    """
    from worthit.scaffold import write_package

    folder = quoted(f"./{write_package(kind, name)}")
    say(f"Wrote {folder}. Next:\n  pip install --editable {folder}\n  worthit plugins check {name}")


@command.command()
@click.argument("spec", metavar="NAME")
@_kind_option
@plugin_option
@json_option
def check(spec: str, kind: str | None, as_json: bool) -> None:
    """Run the conformance checks on a plugin. NAME may carry options, as in adam:beta1=0.8."""
    from worthit.testing import check_plugin

    kinds = dict.fromkeys(plugin.kind for plugin in _named(registry.parse_spec(spec)[0], kind))
    records = []
    for each in kinds:
        with redirect_stdout(sys.stderr):
            outcomes = list(check_plugin(each, spec))
        records += [{"kind": each, **asdict(outcome)} for outcome in outcomes]
        if not as_json:
            say(f"{each} {spec}", bold=True)
            for outcome in outcomes:
                say(f"  {outcome.status:<8}{outcome.check}{': ' if outcome.detail else ''}{outcome.detail}")
    failed = sum(record["status"] == "failed" for record in records)
    if as_json:
        print_json({"passed": not failed, "checks": records})
    if failed:
        raise WorthitError(f"{spec} failed {failed} of {len(records)} checks.")


def _named(name: str, kind: str | None) -> list[registry.Plugin]:
    if plugins := registry.named(name, kind):
        return plugins
    error = unknown(kind or "plugin", name, (plugin.name for plugin in registry.available(kind)))
    raise InputError(" ".join([str(error), *map(str, registry.broken())]))


def _record(plugin: registry.Plugin) -> dict[str, Any]:
    facts = {key: getattr(plugin, key) for key in ("kind", "name", "package", "version", "summary")}
    return {**facts, "options": _options(plugin)}


def _options(plugin: registry.Plugin) -> list[dict[str, str]]:
    return [
        {
            "name": option.name,
            "default": "required" if option.required else registry.format_value(option.default),
            "takes": option.expected,
            "help": option.help,
        }
        for option in registry.declared_options(plugin.cls).values()
    ]
