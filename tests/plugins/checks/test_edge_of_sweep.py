import math

import pytest

from worthit import analysis, registry
from worthit.external import expand_models


def suggestions(plugins, losses):
    points = [analysis.SweepPoint((plugin, None), loss) for plugin, loss in zip(plugins, losses, strict=True)]
    return [finding.evidence["try"] for finding in analysis.judge_sweep(points)]


@pytest.mark.parametrize(
    ("spec", "losses", "wanted"),
    [
        ("sgd:lr=0.001,0.01,0.1", [3, 2, 1], ["sgd:lr=0.1,1.0,10.0"]),
        ("sgd:lr=0.001,0.01", [1, math.inf], ["sgd:lr=0.001,0.0001,1e-05"]),
        ("minibatch:batch_size=10,20:lr=0.5", [2, 1], ["minibatch:lr=0.5:batch_size=20,40,80"]),
        ("sgd:lr=0.001,0.01,0.1", [2, 1, 2], []),
        ("sgd:lr=0.001,0.01,0.1", [2, 1, math.inf], []),
        ("sgd:lr=0.001,0.01,0.1", [2, 1.000001, 1], []),
        ("minibatch:batch_size=1,10", [1, 2], []),
        ("sgd:schedule=constant,linear", [1, 2], []),
    ],
)
def test_only_a_clear_best_at_an_edge_that_can_move_is_reported(spec, losses, wanted):
    assert suggestions(registry.expand("optimizer", spec), losses) == wanted


def test_a_suggestion_stays_within_the_options_bounds():
    [spec] = suggestions(registry.expand("optimizer", "momentum:beta=0.5,0.9"), [2, 1])
    values = [rule.beta for rule in registry.expand("optimizer", spec)]
    assert values[0] == 0.9 < values[1] < values[2] < 1


def test_an_outside_estimator_is_swept_further_too():
    ridge = "sklearn.linear_model.Ridge"
    assert suggestions(expand_models(f"{ridge}:alpha=1,10"), [2, 1]) == [f"{ridge}:alpha=10,100,1000"]
