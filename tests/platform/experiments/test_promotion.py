import copy

import numpy as np
import polars as pl
import pytest

from support import simulated
from support.nightly import Nightly
from support.spoiling import AMOUNTS, ANY_TARGET
from worthit.experiments import Reference

KNOWN = 1500
ROWS = simulated.independent(np.random.default_rng(0), rows=4000, later=0)[0].with_columns(pl.col("x0") + 9)
PRICES = ROWS.with_columns(y=100 + 10 * pl.col("y"))
CLASSES = ROWS.with_columns(y=pl.when(pl.col("y") > 0.8).then(pl.lit("yes")).otherwise(pl.lit("no")))


@pytest.fixture(scope="module")
def first_nights(tmp_path_factory):
    nights = {}
    for kind, frame in {"prices": PRICES, "classes": CLASSES}.items():
        nights[kind] = night = Nightly("y")
        assert night.retrain(frame[:KNOWN]).promote
        night.reference.save(folder := tmp_path_factory.mktemp(kind))
        night.reference = Reference.load(folder)
    return nights


@pytest.fixture(params=["prices", "classes"])
def schedule(request, first_nights):
    return copy.copy(first_nights[request.param]), PRICES if request.param == "prices" else CLASSES


@pytest.mark.parametrize("fault", ANY_TARGET)
def test_a_spoiled_night_is_held_and_the_next_sound_one_is_not(schedule, fault):
    nightly, frame = schedule
    assert not nightly.retrain(ANY_TARGET[fault](frame[:1700], "y", "x0", KNOWN)).promote
    assert nightly.retrain(frame[:1750]).promote


@pytest.mark.parametrize("fault", AMOUNTS)
def test_amounts_in_another_unit_are_held(first_nights, fault):
    assert (
        not copy.copy(first_nights["prices"]).retrain(AMOUNTS[fault](PRICES[:1700], "y", "x0", KNOWN)).promote
    )


@pytest.mark.parametrize("fault", ["shuffled labels", "flipped labels"])
def test_a_wholly_new_file_with_spoiled_labels_is_held(first_nights, fault):
    assert (
        not copy.copy(first_nights["classes"])
        .retrain(ANY_TARGET[fault](CLASSES[2000:], "y", "x0", 0))
        .promote
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame[:KNOWN],
        lambda frame: frame[: KNOWN + 3],
        lambda frame: frame,
        lambda frame: frame[400:1900],
        lambda frame: frame[2000:3200],
        lambda frame: frame[:1600].reverse().select(frame.columns[::-1]),
        lambda frame: frame[:1600].with_columns(added=pl.col("x1").sin()),
        lambda frame: frame[:1600].drop("x3").with_columns(x3=pl.col("x1") * 0 + frame["x3"][:1600] + 0.01),
        # A few labels are corrected.
        lambda frame: frame[:1600].with_columns(
            y=pl.when(pl.int_range(1600) < 30).then(pl.col("y").reverse()).otherwise("y")
        ),
        # The columns trade their meanings, which the new model learns.
        lambda frame: frame[2000:].with_columns(x1=pl.col("x2"), x2=pl.col("x1")),
    ],
)
def test_growth_drift_and_new_rows_are_no_reason_to_hold(schedule, change):
    nightly, frame = schedule
    decision = nightly.retrain(change(frame))
    assert decision.promote, decision.reason


def test_a_worse_setup_is_held_and_a_better_one_is_not(schedule):
    nightly, frame = schedule
    assert "worse than the champion's" in nightly.retrain(frame[:1510], drop=["x1"]).reason
    weak = Nightly("y")
    weak.retrain(frame[:KNOWN], drop=["x1"])
    assert weak.retrain(frame[:1510]).promote


def test_a_model_that_memorises_is_retrained_though_a_column_is_worked_out_afresh():
    nightly, trees = Nightly("y"), "sklearn.tree.DecisionTreeRegressor:min_samples_leaf=4"
    nightly.retrain(PRICES[:KNOWN], trees)
    assert nightly.retrain(PRICES[:1550], trees).promote
    assert nightly.retrain(PRICES[:1600].with_columns(pl.col("x3") + 1e-4), trees).promote


@pytest.mark.parametrize("mend", [{"drop": ["tax"]}, {}])
def test_an_honest_model_displaces_a_champion_that_leaks(schedule, mend):
    frame, nightly = schedule[1][:1600], Nightly("y")
    leaking = ANY_TARGET["leaking column"](frame, "y", "x0", 0)
    nightly.retrain(leaking)
    decision = nightly.retrain(leaking if mend else frame, **mend)
    assert (decision.promote, "'tax', which gives the target away" in decision.reason) == (True, True)


def test_rows_with_equal_features_are_not_taken_for_relabelled_ones():
    frame, nightly = CLASSES.select(pl.col("x0", "x1").round(1), "y"), Nightly("y")
    nightly.retrain(frame[:2000])
    assert nightly.retrain(frame[2000:]).promote


def test_nights_of_drifting_data_are_promoted():
    frame, nightly = simulated.drifting(np.random.default_rng(0), step=0.06)[0], Nightly("y")
    assert all(nightly.retrain(frame[:end]).promote for end in range(1000, 2001, 125))


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda frame: frame.with_columns(x0="x1", x1="x0"), "swapped"),
        (lambda frame: frame.with_columns(pl.col("x0") / 100), "'x0' is about"),
        (lambda frame: frame.with_columns(refund=pl.when(ROWS["y"][:1700] > 0.8).then(1.0)), "leak"),
    ],
)
def test_a_hold_names_its_cause(schedule, spoil, said):
    nightly, frame = schedule
    decision = nightly.retrain(spoil(frame[:1700]))
    assert (decision.promote, said in decision.reason) == (False, True), decision.reason


def test_a_lost_class_is_held_and_a_new_one_is_not():
    frame = ROWS.with_columns(y=pl.format("grade {}", pl.col("y").round().clip(-1, 2).cast(int)))
    nightly = Nightly("y")
    nightly.retrain(frame[:KNOWN].filter(pl.col("y") != "grade -1"))
    assert nightly.retrain(frame[:2000]).promote
    assert (
        "class 'grade 2' has 0 rows" in nightly.retrain(frame[:3000].filter(pl.col("y") != "grade 2")).reason
    )


def test_mending_many_labels_is_promoted_and_spoiling_them_again_is_not():
    nightly, spoiled = (
        Nightly("y"),
        ANY_TARGET["a sixth of the labels shuffled"](CLASSES[:KNOWN], "y", "x0", 0),
    )
    nightly.retrain(spoiled)
    assert nightly.retrain(CLASSES[:KNOWN]).promote
    assert not nightly.retrain(spoiled).promote


def test_a_new_file_whose_labels_are_mostly_noise_is_held(first_nights):
    frame = PRICES[2000:].with_columns(
        y=pl.when(pl.int_range(pl.len()) % 3 == 0).then("y").otherwise(pl.col("y").shuffle(0))
    )
    assert not copy.copy(first_nights["prices"]).retrain(frame).promote


def test_a_change_to_a_stricter_split_is_not_taken_for_a_worse_model():
    frame, nightly = simulated.grouped(np.random.default_rng(0), later=1)[0], Nightly("y")
    nightly.retrain(frame[:-20], split="random")
    assert nightly.retrain(frame, split="group").promote


def test_a_rare_class_may_be_ranked_by_another_metric_or_on_one_holdout():
    frame, nightly = ROWS.with_columns(y=pl.col("y") > 3), Nightly("y")
    nightly.retrain(frame[:KNOWN])
    assert copy.copy(nightly).retrain(frame[:1700], metric="accuracy").promote
    assert nightly.retrain(frame[:1700], validation=0.2).promote


def test_a_streamed_table_that_is_cut_short_is_held(tmp_path):
    frame, nightly = simulated.independent(np.random.default_rng(0), rows=32_000, later=0)[0], Nightly("y")
    promoted = []
    for rows in (30_000, 21_000, 32_000):
        frame[:rows].write_parquet(file := tmp_path / f"{rows}.parquet", row_group_size=4000)
        promoted.append(nightly.retrain(file, read="memory_mb=1").promote)
    assert promoted == [True, False, True]
