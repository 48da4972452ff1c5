import itertools
from dataclasses import make_dataclass, replace

import pytest

from support.pictures import ppocr_models
from worthit import registry
from worthit.ceiling import Pipeline, Stage
from worthit.scaffold.examples.pipeline import MyPlugin
from worthit.testing import check_plugin, parametrize_with_checks

BUILT_IN = [plugin.name for plugin in registry.available("pipeline") if plugin.package == "worthit"]


@parametrize_with_checks("pipeline", *BUILT_IN, MyPlugin())
def test_conforms(plugin, check):
    check(replace(plugin, models=str(ppocr_models())) if plugin.name == "ppocr" else plugin)


def pipeline(run=abs, oracle=None, score=lambda output, truth: output == truth):
    return Pipeline([Stage("only", run, oracle)], score).as_plugin("wrong", examples=[(-1, 1)])


counter = itertools.count()


@pytest.mark.parametrize(
    ("check", "wrong"),
    [
        (
            "builds_a_pipeline",
            make_dataclass("Wrong", [], namespace={"name": "w", "build": lambda _: []}, frozen=True),
        ),
        ("runs_on_its_examples", pipeline(run=len)),
        ("runs_on_its_examples", pipeline(score=lambda output, truth: 100)),
        ("scores_in_full_with_every_oracle", pipeline(oracle=lambda value, truth: value)),
        ("gives_the_same_output_twice", pipeline(run=lambda value: next(counter))),
    ],
)
def test_a_wrong_pipeline_is_caught(check, wrong):
    assert check in [
        outcome.check for outcome in check_plugin("pipeline", wrong) if outcome.status == "failed"
    ]
