"""The checks of experiments, searchers, splitters and metrics pass the built-ins, and catch real mistakes."""

from pathlib import Path

import pytest

from worthit import registry
from worthit.scaffold import write_package
from worthit.testing import check_plugin

pytestmark = pytest.mark.usefixtures("bare_workspace")


def failures(kind, name):
    return [outcome.check for outcome in check_plugin(kind, name) if outcome.status == "failed"]


@pytest.mark.parametrize("kind", ["searcher", "splitter", "metric"])
def test_the_built_ins_conform(kind):
    assert {
        one.name: failed for one in registry.available(kind) if (failed := failures(kind, one.name))
    } == {}


@pytest.mark.parametrize(
    ("kind", "right", "wrong", "check"),
    [
        ("experiment", "Random(trial.seed)", "Random()", "same_seed_gives_the_same_numbers"),
        ("experiment", "            break", "            pass", "stops_when_it_should"),
        ("experiment", "trial.log(epoch,", "trial.log(epoch % 7,", "steps_never_go_back"),
        ("experiment", "slope -= lr", "slope -= float('nan') * lr", "logs_or_returns_finite_numbers"),
        ("searcher", 'Random(f"{seed} {len(tried)}")', "Random()", "same_trials_give_the_same_proposal"),
        ("searcher", " {len(tried)}", "", "moves_on_while_trials_are_running"),
        ("searcher", "span.at(chance.random())", "chance.random()", "proposes_within_the_ranges"),
        ("searcher", "span.at(chance.random())", "span.at(chance.random() / 3)", "finds_the_good_half"),
        ("splitter", "default_rng(rows.seed)", "default_rng()", "same_rows_give_the_same_folds"),
        ("splitter", "units=blocks", "units=blocks // 2", "keeps_each_unit_on_one_side"),
        (
            "splitter",
            "np.arange(len(rows))",
            "rows.labels.argsort().argsort()",
            "folds_do_not_follow_the_target",
        ),
        ("splitter", "Fold(~test, test)", "Fold(test | ~test, test)", "gives_sound_folds"),
        ("splitter", "places < share", "places > share", "holds_out_about_the_share"),
        ("metric", "[bool] = False", "[bool] = True", "better_predictions_rank_first"),
        ("metric", "(0, math.inf)", "(0, 0.1)", "scores_lie_within_its_bounds"),
        (
            "metric",
            "np.abs(predicted - truth)",
            "np.abs(predicted - truth).cumsum()",
            "ignores_the_order_of_the_rows",
        ),
        (
            "metric",
            "predicted - truth",
            "np.subtract(predicted, truth, predicted)",
            "leaves_its_arguments_as_they_are",
        ),
    ],
)
def test_a_scaffold_passes_until_it_is_broken(kind, right, wrong, check):
    file = write_package(kind, "mine", Path()) / "mine_for_worthit.py"
    registry.load_file(file)
    assert failures(kind, "mine") == []
    assert right in file.read_text()
    file.write_text(file.read_text().replace(right, wrong))
    registry.load_file(file)
    assert check in failures(kind, "mine")
