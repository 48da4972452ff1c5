import math
import random
import sys
import time
from pathlib import Path
from typing import Literal

import pytest

import worthit
from worthit import InputError, experiments, registry
from worthit.experiments import FunctionTask, TrialContext, trials_of


@pytest.fixture(autouse=True)
def _forget_experiments():
    yield
    registry.reset()


def result_of(function, *task, **context):
    (trial,) = trials_of(worthit.experiment(name="tried")(function))
    return FunctionTask(*task).fit(trial, TrialContext(**context))


def test_keyword_arguments_become_typed_options():
    @worthit.experiment
    def typed(
        trial,
        size: int,
        lr=1,
        kind: Literal["a", "b"] = "a",
        data: Path = Path("x.csv"),
        share: float = worthit.option(0.5, "A share.", below=1),
        layers=(1, 2),
    ):
        return size, lr, kind, data, share, layers

    made = registry.create("experiment", "typed:size=3:lr=0.5:kind=B:data=y.csv")
    assert made(None) == (3, 0.5, "b", Path("y.csv"), 0.5, (1, 2))
    assert made == typed(size=3, lr=0.5, kind="b", data="y.csv")
    for spec, cause in [
        ("typed", "needs size"),
        ("typed:size=1:share=2", "below 1"),
        ("typed:sise=1", "'size'"),
    ]:
        with pytest.raises(InputError, match=cause):
            registry.create("experiment", spec)


def generator(trial):
    yield 1


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda lr=0.1: 0, "trial first"),
        (lambda trial, name="a": 0, "called name"),
        (generator, "plain function"),
    ],
)
def test_a_function_that_cannot_be_an_experiment_is_refused(function, cause):
    with pytest.raises(InputError, match=cause):
        worthit.experiment(name="tried")(function)


def test_defining_it_again_replaces_it():
    for value in (1, 2):
        worthit.experiment(name="again")(lambda trial, value=value: value)
    assert registry.create("experiment", "again")(None) == 2


CURVES = {
    "converged": [lambda t, e: 0.6**t, lambda t, e: 0.7**t + 0.002 * e, lambda t, e: max(1 - t / 10, 0)],
    "improving": [lambda t, e: 1 - t / 59, lambda t, e: 0.98**t, lambda t, e: 1 - t / 59 + 0.02 * e],
    "noisy": [lambda t, e: 0.7**t + 0.15 * e, lambda t, e: 0.1 * e],
    "stalled": [lambda t, e: 0.0, lambda t, e: abs(t - 15) / 15 if t < 15 else (t - 15) / 100],
    "diverged": [lambda t, e: 1.2**t, lambda t, e: 1 / (t + 1) if t < 50 else math.nan],
}


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1, -1), (1e-6, 0), (300, -1000), (1, 0.5)])
@pytest.mark.parametrize(("verdict", "curve"), [(key, one) for key, some in CURVES.items() for one in some])
def test_the_verdict_holds_for_losses_that_are_negative_or_go_to_zero(verdict, curve, scale, shift):
    def run(trial):
        chance = random.Random(trial.seed)
        for step in range(60):
            trial.log(step, validation_loss=scale * curve(step, chance.gauss(0, 1)) + shift)

    verdicts = [result_of(run, seed=seed).verdict for seed in range(10)]
    assert verdicts.count(verdict) >= 9, verdicts


def test_an_accuracy_is_judged_the_other_way_up():
    result = result_of(lambda trial: [trial.log(t, val_acc=0.9 - 0.5**t) for t in range(30)], "val_acc")
    assert (result.verdict, result.metrics["val_acc"]) == ("converged", pytest.approx(0.9))
    assert "val_acc went from -0.1 to 0.9" in result.findings[0].message


def test_overfitting_is_not_divergence():
    def run(trial):
        for step in range(30):
            trial.log(step, train_loss=0.8**step, validation_loss=0.8**step + step / 20)

    result = result_of(run)
    assert [finding.code for finding in result.findings] == ["stalled", "overfitting"]


def test_what_it_returns_is_logged():
    assert result_of(lambda trial: 0.25).metrics["validation_loss"] == 0.25
    assert result_of(lambda trial: {"f1": 0.5, "model": object()}, "f1").metrics["f1"] == 0.5
    assert result_of(lambda trial: trial.log(0, validation_loss=1) or math.nan).verdict == "diverged"


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda trial: trial.log(0, val_loss=1), "Did you mean 'val_loss'"),
        (lambda trial: trial.log(0.5, validation_loss=1), "whole step"),
        (lambda trial: trial.log(0, validation_loss=[1, 2]), "single numbers"),
    ],
)
def test_wrong_logging_is_explained(function, cause):
    with pytest.raises(InputError, match=cause):
        result_of(function)


@pytest.mark.parametrize("asks", [False, True])
def test_past_its_deadline_it_ends_with_the_score_so_far(asks):
    def run(trial):
        for step in range(1000):
            if asks and trial.should_stop:
                return {"saved": 1}
            trial.log(step, validation_loss=10 - step)
        return None

    result = result_of(run, deadline=0.0)
    assert (result.metrics["validation_loss"], "saved" in result.metrics) == (10, asks)
    assert result.findings[-1].code == "cut-short"


def test_under_a_budget_a_long_trial_is_ended_and_the_next_one_wins():
    @worthit.experiment
    def sleepy(trial, seconds: float = 0.0):
        time.sleep(seconds)
        return seconds if seconds >= 0 else sys.exit()

    ranking = experiments.search(FunctionTask(), trials_of("sleepy:seconds=3600,0"), budget="0.4s")
    assert [entry.status for entry in ranking.entries] == ["completed", "stopped"]


def test_its_file_imports_the_modules_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "beside_it.py").write_text("LOSS = 7")
    (tmp_path / "script.py").write_text(
        "import beside_it, worthit\n@worthit.experiment\ndef script(trial):\n    return beside_it.LOSS"
    )
    registry.load_file(tmp_path / "script.py")
    assert registry.create("experiment", "script")(None) == 7
