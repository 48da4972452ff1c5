import contextlib
import csv
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import worthit_flows
from worthit import InputError, benchmarking, registry
from worthit.benchmarking import scores, tuning
from worthit.reporting import Table, to_csv, to_latex, to_markdown

PLUGINS = """
from dataclasses import dataclass
import worthit
from worthit.training import Rule, Solver

@dataclass(frozen=True, kw_only=True)
class Broken(Solver):
    name = "broken"

    def step(self, objective, parameters, memory):
        raise RuntimeError("a bug")

@dataclass(frozen=True, kw_only=True)
class Ranged(Rule):
    name = "ranged"
    tuning_ranges = {"beta": (0.5, 0.9), "batch_size": (4, 400), "lr": None}
    beta: float = 0.9

    def update(self, weight, gradient, state, rate, step):
        return weight, state

@worthit.experiment
def bowl(trial, optimizer: str = "adam"):
    x, lr = 1.0, getattr(worthit.registry.create("optimizer", optimizer), "lr", None) or 0.01
    for step in range(30):
        trial.log(step, validation_loss=x**2)
        x -= lr * x

@worthit.hookimpl
def register_optimizers():
    return [Broken, Ranged]
"""
SUITE = """
plugin = "mine.py"
optimizers = ["broken", "minibatch:lr=1e6", "minibatch:lr=1e-9", "minibatch", "lbfgs"]
seeds = 2
trials = 3

[[problem]]
data = "rows.csv"
target = "y"
model = "linear:l2=0"
epochs = 10
"""


@pytest.fixture
def suite(bare_workspace, tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    (folder := tmp_path / "elsewhere [1]").mkdir()
    rows.assign(y=rows.a - 2 * rows.b + rng.normal(size=300)).to_csv(folder / "rows.csv", index=False)
    (folder / "mine.py").write_text(PLUGINS)
    (folder / "suite.toml").write_text(SUITE)
    return folder / "suite.toml"


def test_a_suite_is_tuned_timed_and_recorded_whatever_its_optimizers_do(cli, suite, mlflow_client):
    result = cli("benchmark", suite, "--by", "examples", "--output", "tables", "--json").json
    results = {one["optimizer"]: one for one in result["results"]}
    assert [one["status"] for one in results.values()] == [
        "failed",
        "diverged",
        "missed",
        "reached",
        "reached",
    ]
    assert [one["seconds_to_target"] is None for one in results.values()] == [True] * 3 + [False] * 2
    assert {one["name"] for one in result["optimizers"][:2]} == {"minibatch", "lbfgs"}
    assert [one["score"] for one in result["optimizers"][2:]] == [0, 0, 0]
    assert "a bug" in results["broken"]["error"]
    assert results["minibatch:lr=1e-9"]["tuned"] == {}

    rows = pd.read_csv(suite.with_name("rows.csv"))
    residuals = np.linalg.lstsq(np.c_[rows[list("abc")], np.ones(300)], rows.y)[1][0]
    best, baseline = residuals / 600, rows.y.var(ddof=0) / 2
    assert result["problems"][0]["target_loss"] == pytest.approx(best + 0.01 * (baseline - best), rel=0.01)

    runs = mlflow_client.search_runs([mlflow_client.get_run(result["run_id"]).info.experiment_id])
    parents = [run.data.tags.get("mlflow.parentRunId") for run in runs]
    assert parents.count(result["run_id"]) == 5
    assert [parents.count(one["run_id"]) for one in results.values()] == [2] * 5
    stored = mlflow_client.get_run(results["lbfgs"]["run_id"]).data.metrics
    assert stored["examples_to_target"] == results["lbfgs"]["examples_to_target"]
    assert len(list(csv.DictReader(Path("tables/benchmark.csv").read_text().splitlines()))) == 5
    assert Path(result["report"]).read_text().count("data-curves=") == 3


def test_an_interrupted_benchmark_takes_up_its_runs_again(cli, suite, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    command = "benchmark", suite, "--by", "examples", "--no-tune", "--json"
    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
        patch.setattr("worthit_flows.benchmarks.flow._recorded", interrupt)
        worthit_flows.benchmark(str(suite), by="examples", tune=False)
    result = cli(*command).json
    [resumed] = [finding for finding in result["findings"] if finding["code"] == "resumed"]
    assert resumed["evidence"]["trials"] == 4


def test_a_users_experiment_is_a_problem(cli, suite):
    suite.write_text('plugin = "mine.py"\nseeds = 1\n[[problem]]\nexperiment = "bowl"\ntarget_loss = 0.01')
    result = cli("benchmark", suite, "--optimizer", "adam:lr=0.5,0.2", "--no-tune", "--json").json
    steps = [math.ceil(math.log(0.1) / math.log(1 - lr)) for lr in (0.5, 0.2)]
    assert [one["examples_to_target"] for one in result["results"]] == steps


def test_only_what_a_spec_leaves_open_is_tuned(suite):
    given = ["adam:beta1=0.5..0.9", "adam:lr=0.01", "ranged", "ranged:beta=0.9", "adam:c1=1:c2=1"]
    contenders = benchmarking.read_suite(suite, given).contenders
    ranges = [set(tuning.tuning_ranges(one, None)) for one in contenders[:5]]
    assert ranges == [{"lr", "beta1"}, set(), {"beta", "batch_size"}, {"batch_size"}, set()]
    settings = tuning.other_settings(contenders[2], None, 3, 0)
    assert sorted(one.batch_size for one in settings) == [4, 40, 400]


def test_the_built_in_suite_has_five_problems_and_the_users_optimizer_first():
    suite = benchmarking.read_suite(None, "muon")
    assert (len(suite.problems), suite.contenders[0].optimizer) == (5, registry.create("optimizer", "muon"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seeds = 2", "seed = 2", "Did you mean 'seeds'"),
        ("seeds = 2", "seeds = 0", "whole number from 1"),
        ("seeds = 2", "seeds = 1000", "from 1 to 100"),
        ('"lbfgs"', '"lbgfs"', "Did you mean 'lbfgs'"),
        ('target = "y"', "", "problem 1: target is missing"),
        ("rows.csv", "none.csv", "none.csv"),
        ("linear:l2=0", "boosted", "trains itself"),
        ("[[problem]]", "[problem]", "at least one"),
        ("trials = 3", "trials = ", "not valid TOML"),
    ],
)
def test_a_wrong_suite_is_refused_with_its_cause(suite, old, new, cause):
    suite.write_text(SUITE.replace(old, new))
    with pytest.raises(InputError, match=cause):
        benchmarking.read_suite(suite)


def test_the_score_is_the_area_under_the_profile():
    def result(name, seconds):
        fields = dict.fromkeys(benchmarking.Result.__dataclass_fields__)
        return benchmarking.Result(**fields | {"optimizer": name, "by_seed": {"seconds": seconds}})

    times = {"slow": [10, 20, 10], "quick": [1, 2.1, 1], "twin": [1.1, 2, 1], "never": [math.inf] * 3}
    ranked = benchmarking.standings([result(*item) for item in times.items()])
    assert [(one.name, one.tied) for one in ranked] == [
        ("quick", True),
        ("twin", True),
        ("slow", False),
        ("never", False),
    ]
    assert [one.score for one in ranked[2:]] == [pytest.approx(2 / 3), 0]


def test_the_interval_of_a_median_holds_it_nine_times_in_ten():
    rng = np.random.default_rng(0)
    for seeds in (5, 8, 20):
        intervals = [scores.median_with_interval(rng.lognormal(size=seeds))[1:] for _ in range(400)]
        assert 0.88 < np.mean([low <= 1 <= high for low, high in intervals]) < 0.98


def test_a_name_stays_text_in_every_table():
    table = Table(["name", "score"], [["=a|b_c & \\input{x}", -1.5]])
    assert to_csv(table).splitlines()[1] == "'=a|b_c & \\input{x},-1.5"
    assert to_markdown(table).splitlines()[2] == r"| =a\|b\_c & \\input{x} | -1.5 |"
    assert r"=a\textbar{}b\_c \& \textbackslash{}input\{x\} & -1.5 \\" in to_latex(table)
