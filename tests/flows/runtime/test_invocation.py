"""The command in a report is made from the flow's options, and must be one that the CLI takes."""

import inspect

import click
import pytest

import worthit_flows
from support.commands import words_of
from worthit.arguments import quoted
from worthit_flows.cli.main import worthit
from worthit_flows.runtime import Flow
from worthit_flows.runtime.invocation import Invocation
from worthit_flows.runtime.questions import QUESTIONS


def test_every_option_of_every_flow_comes_back_from_its_command(bare_workspace):
    flows = [getattr(worthit_flows, name) for name in worthit_flows.__all__]
    flows = {flow.name: flow for flow in flows if isinstance(flow, Flow)}
    assert set(flows) - set(QUESTIONS) == {"predict", "recommender-top"}
    for name in QUESTIONS:
        words = [name] if worthit.get_command(None, name) else name.split("-", 1)
        command = worthit.get_command(None, words[0])
        command = command.get_command(None, words[1]) if words[1:] else command
        parameters = inspect.signature(flows[name].function).parameters
        options = {one.name: sample(one) for one in command.params if one.name in parameters}
        called = Invocation.of(name, flows[name].function, options)
        typed = words_of(called.command())
        assert typed[: 1 + len(words)] == ["worthit", *words]
        parsed = command.make_context(name, typed[1 + len(words) :], **worthit.context_settings).params
        for key, value in called.given.items():
            assert parsed[key] == (tuple(value) if isinstance(value, list) else value), (name, key)
        assert "{" not in called.question()


def sample(parameter):
    kind = parameter.type
    if getattr(parameter, "is_flag", False):
        return not parameter.secondary_opts
    if isinstance(kind, click.Choice):
        value = kind.choices[0]
    elif isinstance(kind, click.types.IntParamType | click.types.FloatParamType):
        value = max(min(7, getattr(kind, "max", None) or 7), getattr(kind, "min", None) or 0)
        value = value / 2 if isinstance(kind, click.types.FloatParamType) else value
    else:
        value = "it's a $(name); x"
    return [value, value] if parameter.multiple or parameter.nargs == -1 else value


@pytest.mark.parametrize(
    ("data", "command"),
    [
        ("a b.csv", f"worthit train {quoted('a b.csv')} --target y"),
        ("<DataFrame>", "train(data='<DataFrame>', target='y')"),
    ],
)
def test_defaults_are_left_out_and_objects_need_python(bare_workspace, data, command):
    options = {"data": data, "target": "y", "seed": 0, "name": None}
    assert Invocation.of("train", worthit_flows.train.function, options).command() == command
