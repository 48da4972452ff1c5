import math
import random
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pytest

import worthit
from worthit import InputError, experiments, registry
from worthit.experiments import Agenda, Budget, FunctionTask, SweepFolder, TrialContext, Tried, trials_of


class Prompt(FunctionTask):
    """Spares the tests a child process."""

    def keeps_deadline(self, trial):
        return True


@pytest.fixture(autouse=True)
def steps():
    taken = []

    @worthit.experiment
    def bowl(trial, x: float = 0.0, lr: float = 0.5, depth: int = 1):
        if x > 8:
            raise ArithmeticError
        for step in range(9):
            taken.append(step)
            trial.log(step, validation_loss=(x - 3) ** 2 + (math.log10(lr) + 3) ** 2 + depth + 1 / (step + 1))

    yield taken
    registry.reset()


def search(spec, **options):
    return experiments.search(Prompt(), trials_of(spec), **options)


def test_a_search_finds_the_bottom_and_stops_weak_trials(steps):
    ranking = search("bowl:x=-10..10:lr=1e-6..1", searcher="optuna:trials=50")
    best = ranking.best.trial.options
    assert (best["x"], math.log10(best["lr"])) == (pytest.approx(3, abs=0.7), pytest.approx(-3, abs=0.7))
    assert ranking.best.trial.name == f"bowl:x={best['x']}:lr={best['lr']}"
    assert ranking.added[0].trial.name == "bowl:x=0.0:lr=0.5"
    assert len(ranking.added) == 50
    assert len(steps) < 0.8 * 9 * 50
    statuses = [entry.status for entry in ranking.entries]
    assert statuses == sorted(statuses, key=["completed", "stopped", "failed"].index)


def test_a_grid_has_both_ends_and_a_log_scale():
    ranking = search("bowl:lr=1e-4..1:depth=1..2", searcher="grid")
    points = {(entry.trial.options["lr"], entry.trial.options["depth"]) for entry in ranking.added}
    assert points == {(lr, depth) for lr in (1e-4, 1e-3, 0.01, 0.1, 1) for depth in (1, 2)}


def test_whole_numbers_are_tried_once_each_and_specs_take_turns():
    ranking = search(["bowl:x=1,2:depth=1..4", "bowl:x=5"])
    assert len({entry.trial.name for entry in ranking.added}) == len(ranking.added) == 9
    assert [entry.trial.options["x"] for entry in ranking.added[:5]] == [5, 1, 2, 1, 2]


def test_a_budget_that_is_spent_still_gives_a_result():
    ranking = search("bowl:x=-5..5", budget=Budget(1.0, started=0.0))
    assert [entry.status for entry in ranking.added] == ["completed"]


def test_a_search_in_which_every_trial_raises_gives_up():
    assert len(search("bowl:x=9..10", budget="1h").added) == 12


def played(agenda, spec, most=None):
    names = []
    for job in agenda.jobs(trials_of(spec), lambda needed: None):
        if len(names) == most:
            break
        names.append(job.trial.name)
        agenda.add(job, experiments.run_anywhere("", agenda.learning, job, TrialContext()))
    return names


@pytest.mark.parametrize("seeds", [[0], [0, 1]])
def test_an_interrupted_search_goes_on_as_if_it_had_not_been(tmp_path, seeds):
    def agenda(folder=None):
        return Agenda(Prompt(), seeds, searcher="optuna:trials=14", folder=folder)

    whole, cut = played(agenda(), "bowl:x=-5..5"), random.Random(len(seeds)).randrange(5, 13)
    before = played(agenda(SweepFolder(tmp_path)), "bowl:x=-5..5", cut)
    with (tmp_path / "proposals.jsonl").open("a") as file:
        file.write('\n["bowl:x=-5')
    assert before + played(again := agenda(SweepFolder(tmp_path)), "bowl:x=-5..5") == whole
    assert [finding.code for finding in again.findings] == ["resumed"]


@pytest.mark.parametrize(
    ("spec", "advice"), [("x=-4..1", "x=-1.5..3.5"), ("x=0..6", None), ("depth=1..9", None)]
)
def test_a_best_value_at_the_end_of_its_range_is_pointed_out(spec, advice):
    played(agenda := Agenda(Prompt(), searcher="grid"), f"bowl:{spec}")
    assert [finding.action.split()[-1] for finding in agenda.findings] == [advice] * bool(advice)


def test_only_the_best_third_go_on_and_never_at_the_last_step():
    searcher = registry.create("searcher", "optuna")
    tried = [Tried({}, loss, [loss + 2, loss + 1, loss, loss]) for loss in range(1, 7)]
    assert searcher.bars(tried) == {1: 5, 2: 4}
    assert searcher.bars([Tried({}, loss, [loss]) for loss in range(6)]) == {}


def test_a_searcher_that_breaks_its_contract_is_named():
    @dataclass(frozen=True, kw_only=True)
    class Lost(experiments.Searcher):
        name: ClassVar[str] = "lost"

        def propose(self, space, tried, seed):
            return {"y": 1}

    with pytest.raises(InputError, match="lost must propose a value for each of: x"):
        search("bowl:x=0..1", searcher=Lost())


@pytest.mark.parametrize(
    ("text", "seconds"), [("15s", 15), ("2m", 120), ("1h 30m", 5400), ("0.5", 0.5), (3, 3)]
)
def test_lengths_of_time(text, seconds):
    assert Budget.of(text).seconds == seconds


@pytest.mark.parametrize("text", ["0s", "-1", "soon", "5ms", "", True, math.nan])
def test_what_is_no_length_of_time_is_refused(text):
    with pytest.raises(InputError, match="The budget must be"):
        Budget.of(text)


def test_a_trial_resumes_after_its_output_has_changed_but_not_its_input(tmp_path):
    @worthit.experiment
    def copies(trial, source: Path, log: Path):
        log.write_text(log.read_text() + "ran")
        return float(source.read_text())

    source, log = tmp_path / "source.txt", tmp_path / "log.txt"
    log.touch()
    counts = []
    for number in ("1", None, "22"):
        number and source.write_text(number)
        trial = copies(source=str(source), log=str(log))
        counts.append(len(played(Agenda(Prompt(), folder=SweepFolder(tmp_path)), trial)))
    assert counts == [1, 0, 1]
