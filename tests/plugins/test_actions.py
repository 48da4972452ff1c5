"""Each action against a deficit that was planted in generated rows, so that its true gain is known."""

import tomllib

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, xlogy

from support.commands import words_of
from worthit import advice, data, registry, tables
from worthit.experiments import Budget
from worthit.testing import parametrize_with_checks


def plane(rows=1500):
    """y = 2a + b + noise of variance 1."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, rows))
    return pl.DataFrame({"a": a, "b": b, "y": 2 * a + b + noise})


def classes(sharpness, flipped=0.0):
    rng = np.random.default_rng(1)
    a, b = rng.normal(size=(2, 2000))
    wrong = rng.random(2000) < flipped
    is_up = (rng.random(2000) < expit(sharpness * (a + b))) ^ wrong
    return pl.DataFrame({"id": np.arange(2000), "a": a, "b": b, "y": np.where(is_up, "up", "down")}), wrong


@pytest.fixture
def project_of(tmp_path):
    def make(rows, prices=None, model=None, optimizer="auto", split="random", **options):
        rows.write_csv(file := tmp_path / "my rows.csv")
        dataset, pool = data.load_pool(file, "y", validation="auto", split=split)
        models, optimizers = tables.models_of(model), tables.optimizers_of(optimizer)
        [trial] = tables.plan_trials(models, optimizers, dataset, epochs=options.get("epochs"))
        command = advice.Command(str(file), {"target": "y", "split": split, **options})
        project = advice.TableProject(pool, trial, command, tmp_path, prices)
        project.start(Budget(3600))
        return project

    return make


def measured(code, project):
    [action] = advice.advise(project, [registry.create("action", code)])
    return action


@parametrize_with_checks("action", *(plugin.cls for plugin in registry.available("action")))
def test_conforms(plugin, check):
    check(plugin)


def test_filling_a_column_gains_what_the_closed_form_says(project_of):
    # With a missing in half the rows, the squared error is 1 + 4 / 2, of which two thirds would go.
    rows = plane().with_columns(a=pl.when(pl.int_range(1500) % 2 == 0).then("a"))
    action = measured("fill-missing", project_of(rows))
    assert action.low < 2 / 3 < action.high < 0.8
    assert "'a' is missing in 50%" in action.evidence


def test_a_value_that_does_not_exist_is_not_worth_filling(project_of):
    has = pl.int_range(1500) % 2 == 0
    rows = plane().with_columns(
        a=pl.when(has).then("a"), y=pl.col("y") - pl.when(has).then(0).otherwise(2 * pl.col("a"))
    )
    assert measured("fill-missing", project_of(rows)).gain < 0.1


def test_flipped_labels_are_counted_listed_and_left_out(project_of):
    rows, wrong = classes(sharpness=5, flipped=0.15)
    action = measured("fix-labels", project_of(rows, advice.Prices(cost_per_label=1, point_worth=100)))
    assert action.status == "worthwhile"
    assert action.numbers["wrong_share"] == pytest.approx(0.15, abs=0.03)
    assert action.numbers["buy"] == action.numbers["suspects"]
    suspects = pl.read_csv(action.file)
    assert wrong[suspects["id"]].mean() > 0.8
    assert suspects["where"][0].startswith(f"line {suspects['id'][0] + 2}")
    assert (suspects["expected"] != suspects["y"]).all()
    kept = pl.read_parquet(words_of(action.command)[2])["id"].cast(pl.Int64)
    assert wrong[kept].mean() < 0.6 * wrong.mean()


def test_mending_labels_in_a_harder_task_gains_what_the_true_chances_say(project_of):
    rows = classes(sharpness=2.5, flipped=0.15)[0]
    true = expit(2.5 * (rows["a"] + rows["b"]).to_numpy())
    right, flipped = (-np.mean(xlogy(true, p) + xlogy(1 - true, 1 - p)) for p in (true, 0.15 + 0.7 * true))
    action = measured("fix-labels", project_of(rows))
    assert action.gain == pytest.approx(1 - right / flipped, abs=0.08)
    assert action.low < 1 - right / flipped < action.high


def test_beside_wrong_labels_other_gains_are_shares_of_the_loss_on_right_ones(project_of):
    rows, rng = plane().with_columns(y=4 * pl.col("a") + pl.col("y")), np.random.default_rng(2)
    swapped = pl.when(pl.Series(rng.random(1500) < 0.15)).then(pl.col("y").shuffle(3)).otherwise("y")
    project = project_of(rows.with_columns(y=swapped), model="linear:l2=1200")
    found = advice.advise(project, [registry.create("action", code) for code in ("fix-labels", "tune")])
    [tuning] = [one for one in found if one.code == "tune"]
    # The plane has a variance of 37. Swaps leave 0.85 of its slopes, and today's penalty half of that.
    on_right_labels, alone = 1 - (1 + 37 * 0.15**2) / (1 + 37 * 0.575**2), measured("tune", project)
    assert 1.2 * alone.gain < tuning.gain < on_right_labels
    assert tuning.low == pytest.approx(alone.low)


def test_an_action_that_is_short_of_time_takes_the_last_folds(project_of):
    project = project_of(plane())
    project.seconds, project.deadline = 2000, 0
    short = project.affording(1)
    assert (len(short.dataset.folds), len(project.dataset.folds)) == (2, 5)
    assert short.estimate == project.estimate
    assert np.array_equal(short.rows.truth, project.rows.truth[project.rows.folds >= 3])
    assert short.predict(short.retrained()) == pytest.approx(short.predictions, abs=1e-4)
    with pytest.raises(advice.NotMeasuredError, match="4,000 s"):
        project.affording(10)


def test_a_gain_that_one_row_brings_is_drawn_towards_nothing(project_of):
    project = project_of(plane())
    truth, today = project.rows.truth, project.predictions
    stray = today + 40 * (np.arange(len(today)) == 0)
    halved = truth + (today - truth) / 2**0.5
    assert project.gain(halved).value == pytest.approx(0.5, abs=0.01)
    assert project.gain(today, stray).value < 0.4


def test_swapped_numbers_are_found(project_of):
    rows, rng = plane().with_columns(y=4 * pl.col("a") + pl.col("y")), np.random.default_rng(2)
    swapped = pl.when(pl.Series(rng.random(1500) < 0.15)).then(pl.col("y").shuffle(3)).otherwise("y")
    action = measured("fix-labels", project_of(rows.with_columns(y=swapped)))
    assert action.status == "worthwhile"
    assert action.numbers["wrong_share"] == pytest.approx(0.15, abs=0.05)


@pytest.mark.parametrize(
    "rows", [classes(sharpness=1)[0], plane(), plane().with_columns(y=(pl.col("y") / 3).exp())]
)
def test_a_hard_or_skewed_task_is_not_taken_for_wrong_labels(project_of, rows):
    assert measured("fix-labels", project_of(rows)).gain == 0


def test_more_rows_gain_what_least_squares_says_and_are_bought_while_they_pay(project_of):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 40))
    rows = pl.DataFrame(X).with_columns(y=X.sum(axis=1) + rng.normal(size=200))
    cheap, dear = (
        measured("more-rows", project_of(rows, advice.Prices(cost, None, 100))) for cost in (1, 1000)
    )
    assert cheap.low < 1 - (1 + 40 / 759) / (1 + 40 / 159) < cheap.high
    # The true best: 100 × 100 × 40 / 1.25 n² = 1, so about 560 rows in all.
    assert 200 < cheap.numbers["buy"] < 900
    assert dear.numbers["buy"] == 0


def test_a_level_that_wanders_is_worth_a_schedule(project_of):
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2022, 9, 26), eager=True)
    rows = plane(1000).with_columns(day=days, y=pl.col("y") + (pl.int_range(1000) / 150) ** 2)
    action = measured("fresher-rows", project_of(rows, split="time:column=day"))
    assert action.status == "worthwhile"
    assert "every 10 days" in action.evidence
    written = tomllib.loads(action.file.read_text())
    assert (written["schedule"], written["split"]) == ({"interval": "10d"}, "time:column=day")


def test_too_few_epochs_are_worth_more_and_a_solver_that_has_arrived_is_not(project_of):
    short = project_of(plane(), optimizer="batch:lr=0.05", epochs=4)
    action, best = measured("train-longer", short), project_of(plane())
    assert action.gain == pytest.approx(1 - (best.estimate.value / short.estimate.value) ** 2, abs=0.01)
    assert f"--epochs {action.numbers['epochs']}" in action.command
    assert measured("train-longer", best).gain == 0


def test_a_crushing_penalty_is_worth_tuning_and_a_sound_one_is_not(project_of):
    assert measured("tune", project_of(plane(400), model="linear:l2=1e5")).gain == pytest.approx(
        5 / 6, abs=0.05
    )
    assert measured("tune", project_of(plane(400))).status == "not-worthwhile"


def test_a_gain_in_another_metric_is_a_share_of_that(project_of):
    action = measured("tune", project_of(plane(400), model="linear:l2=1e5", metric="mae"))
    assert action.gain == pytest.approx(1 - 6**-0.5, abs=0.05)


def test_an_action_with_no_time_or_with_a_bug_says_so_and_spares_the_others(project_of):
    class Broken(advice.Action):
        name = "broken"

        def measure(self, project):
            return 1 / 0

    project, others = project_of(plane(400)), [registry.create("action", "more-rows")]
    sized, broken = advice.advise(project, [Broken(), *others])
    assert (sized.code, broken.status) == ("more-rows", "not-measured")
    assert "ZeroDivisionError" in broken.evidence
    project.budget = Budget(1, started=0)
    [late] = advice.advise(project, others)
    assert (late.gain, late.status) == (None, "not-measured")
    assert "--budget" in late.command
