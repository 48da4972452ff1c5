import inspect
import math
import os
from dataclasses import dataclass
from decimal import Decimal
from typing import ClassVar

import numpy as np
import pytest

from support.problems import Stream, problem
from worthit import InputError, registry
from worthit.training import Objective, Rule, Solver, compile_rule, fit


def clipped(values, limit):
    return np.minimum(np.maximum(values, -limit), limit)


@dataclass(frozen=True)
class Clip(Rule):
    name: ClassVar[str] = "clip"
    limit: float = 0.1

    def update(self, weight, gradient, state, rate, step):
        return weight - rate * clipped(gradient, self.limit), state


@dataclass(frozen=True)
class Branching(Clip):
    def update(self, weight, gradient, state, rate, step):
        if abs(gradient) > self.limit:
            gradient = math.copysign(self.limit, gradient)
        return weight - rate * gradient, state


@dataclass(frozen=True)
class Selecting(Clip):
    def update(self, weight, gradient, state, rate, step):
        size = np.where(gradient > 0, np.clip(gradient, 0, self.limit), np.clip(gradient, -self.limit, None))
        return weight - rate * size, state


@dataclass(frozen=True)
class Foreign(Clip):
    def update(self, weight, gradient, state, rate, step):
        limit = float(Decimal(self.limit))
        return weight - rate * clipped(gradient, limit), state


@dataclass(frozen=True)
class ForeignAndBranching(Clip):
    def update(self, weight, gradient, state, rate, step):
        limit = float(Decimal(self.limit))
        return weight - rate * (gradient if abs(gradient) < limit else math.copysign(limit, gradient)), state


@pytest.mark.parametrize("model", ["linear", "mlp"])
@pytest.mark.parametrize("rule", [Clip, Branching, Selecting, Foreign, ForeignAndBranching])
def test_every_way_of_writing_a_rule_gives_the_same_result(rule, model):
    source = problem(model, rows=100)
    expected = fit(model, Clip(lr=0.1), source, epochs=2, compiled=False)
    fitted = fit(model, rule(lr=0.1), source, epochs=2)
    np.testing.assert_allclose(fitted.parameters, expected.parameters, atol=1e-12)
    is_slowed = rule in (Foreign, ForeignAndBranching)
    assert [finding.code for finding in fitted.findings] == ["rule-not-compiled"] * is_slowed


def test_the_finding_names_the_line_and_the_cost():
    (finding,) = fit("linear", Foreign(), problem("linear"), epochs=1).findings
    line = inspect.getsourcelines(Foreign.update)[1] + 1
    assert f"{__file__}, line {line}: `limit = float(Decimal(self.limit))`" in finding.message
    assert finding.evidence["microseconds_per_step"] > 0


def test_sweeping_options_compiles_nothing_new():
    first, second = compile_rule(Clip(limit=0.1)), compile_rule(Clip(limit=1, lr=0.5, batch_size=3))
    assert first.apply is second.apply
    assert len(second.apply_all.dispatcher.signatures) == 1


def test_a_rule_that_is_descent_only_at_times_is_not_taken_for_it():
    @dataclass(frozen=True)
    class WarmUp(Rule):
        def update(self, weight, gradient, state, rate, step):
            return weight - rate * np.minimum(step / 100, 1.0) * gradient, state

    assert compile_rule(registry.create("optimizer", "sgd")).is_descent
    assert not compile_rule(WarmUp()).is_descent


def test_a_rule_whose_state_does_not_match_its_slots_is_told_so():
    @dataclass(frozen=True)
    class Miscounted(Clip):
        slots: ClassVar[int] = 1

        def update(self, weight, gradient, state, rate, step):
            return weight, (gradient, gradient)

    with pytest.raises(InputError, match="2 values of state, but slots is 1"):
        fit("linear", Miscounted(), problem("linear"), epochs=1)


@dataclass(frozen=True)
class Svrg(Solver):
    name: ClassVar[str] = "svrg"

    def step(self, objective, parameters, memory):
        anchor, full = parameters, objective(parameters)[1]
        rate = objective.safe_rate(parameters, 20)
        for batch in objective.batches(20):
            parameters = parameters - rate * (
                objective.on(batch, parameters)[1] - objective.on(batch, anchor)[1] + full
            )
        return parameters


def test_variance_reduction_reaches_the_exact_optimum_from_a_stream():
    source = problem("logistic")
    fitted = fit("logistic", Svrg(), Stream(source), epochs=25)
    np.testing.assert_allclose(fitted.parameters, fit("logistic", "auto", source).parameters, atol=1e-4)


def test_the_estimates_from_one_pass_average_to_the_objective():
    objective = Objective(registry.create("model", "logistic:class_weight=balanced"), problem("logistic"))
    at = np.linspace(-1, 1, 7)
    values, gradients = zip(*(objective.on(batch, at) for batch in objective.batches(50)), strict=True)
    assert np.mean(values) == pytest.approx(objective(at)[0])
    np.testing.assert_allclose(np.mean(gradients, axis=0), objective(at)[1])


def test_a_rule_that_trips_numba_itself_still_runs_on_a_network():
    @dataclass(frozen=True, kw_only=True)
    class Watchful(Rule):
        name = "watchful"

        def update(self, weight, gradient, state, rate, step):
            return weight - rate * gradient * os.path.exists(os.curdir), state  # noqa: PTH110

    source = problem("mlp", rows=100)
    fitted = fit("mlp", Watchful(lr=0.1), source, epochs=1)
    np.testing.assert_allclose(
        fitted.parameters, fit("mlp", "minibatch:lr=0.1:batch_size=32", source, epochs=1).parameters
    )
    assert [finding.code for finding in fitted.findings] == ["rule-not-compiled"]
