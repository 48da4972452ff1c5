import numpy as np
import polars as pl
import pytest

from support import simulated
from worthit import InputError
from worthit.data import load_dataset


def table(make, **options):
    return make(np.random.default_rng(1), later=1, **options)[0]


def loaded(frame, split="auto", **options):
    return load_dataset(frame, "y", **{"validation": "auto"} | options, split=split)


def sides(dataset, column):
    return [(fold.training_cells[column], fold.held_out.cells[column]) for fold in dataset.folds]


def codes(dataset):
    return {finding.code: str(finding) for finding in dataset.findings}


def with_noise(frame, **columns):
    random = np.random.default_rng(2)
    return frame.with_columns(**{name: make(random, frame.height) for name, make in columns.items()})


def shuffled(frame):
    return frame.sample(fraction=1, shuffle=True, seed=0)


def some_dates(random, rows):
    return np.datetime64("1950-01-01") + random.integers(20_000, size=rows)


def test_folds_by_time_train_on_the_past_and_end_at_the_latest_rows():
    frame = table(simulated.drifting).sample(fraction=1, shuffle=True, seed=0)
    frame = frame.with_columns(date=pl.when(pl.int_range(pl.len()) >= 7).then("date"))
    dataset = loaded(frame, "time:column=DATE", folds=4)
    pairs = sides(dataset, "date")
    assert all(
        train.max() < test.min() and (train.null_count(), test.null_count()) == (7, 0)
        for train, test in pairs
    )
    assert [test.len() for _, test in pairs] == pytest.approx([250] * 4, abs=6)
    assert pairs[-1][1].max() == dataset.cells["date"].max()


def test_a_group_has_one_fold_and_keeps_it_as_the_table_grows():
    frame = table(simulated.grouped)
    whole, early = (
        sides(loaded(rows, "group:column=patient_id"), "patient_id") for rows in (frame, frame[:700])
    )
    assert all(set(train).isdisjoint(test) for train, test in whole)
    assert sum(test.len() for _, test in whole) == frame.height
    assert all(set(before) <= set(after) for (_, before), (_, after) in zip(early, whole, strict=True))


def test_groups_may_have_long_numbers():
    frame = table(simulated.grouped).with_columns(pl.col("patient_id").rank("dense").cast(int) + 10**14)
    assert loaded(frame).split.column == "patient_id"


@pytest.mark.parametrize("validation", ["auto", 0.3])
def test_a_random_split_does_not_look_at_the_labels(validation):
    frame = table(simulated.independent)
    first, second = (
        loaded(rows, "random", validation=validation) for rows in (frame, frame.with_columns(-pl.col("y")))
    )
    assert first.held_out.cells["x0"].equals(second.held_out.cells["x0"])


def test_a_rare_class_is_in_every_fold_and_scaling_is_learned_inside_each():
    dataset = loaded(table(simulated.independent).with_columns(y=pl.col("y").rank() > 990))
    assert [fold.validation.batch.y.sum() for fold in dataset.folds] == [2] * 5
    for fold in dataset.folds:
        np.testing.assert_allclose(fold.train.batch.X.mean(axis=0), 0, atol=1e-12)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda frame: frame, ("group", "patient_id")),
        (lambda frame: frame.sample(fraction=1, shuffle=True, seed=0), ("group", "patient_id")),
        # With no telling name, the runs give it away.
        (lambda frame: frame.rename({"patient_id": "who"}), ("group", "who")),
        # And without runs, the groups' being small.
        (lambda frame: shuffled(frame).rename({"patient_id": "who"}), ("group", "who")),
        (
            lambda frame: shuffled(frame).select(
                pl.exclude("patient_id"), who=pl.col("patient_id").rank("dense")
            ),
            ("group", "who"),
        ),
        (lambda frame: with_noise(frame, born=some_dates, visit=some_dates), ("group", "patient_id")),
        # The rows to come will be in the same neighbourhoods.
        (lambda frame: frame.rename({"patient_id": "neighbourhood"}), ("random", None)),
    ],
)
def test_auto_finds_groups(change, expected):
    dataset = loaded(change(table(simulated.grouped)))
    assert (dataset.split.name, dataset.split.column) == expected
    assert ("split-chosen" if expected[1] else "other-split") in codes(dataset)


@pytest.mark.parametrize(
    ("change", "column"),
    [
        (lambda frame: frame.sample(fraction=1, shuffle=True, seed=0), "date"),
        (
            lambda frame: frame.with_columns(pl.col("date").dt.epoch("s")).rename({"date": "timestamp"}),
            "timestamp",
        ),
        (lambda frame: frame.with_columns(year=1990 + pl.int_range(pl.len()) // 100).drop("date"), "year"),
        (lambda frame: frame.rename({"date": "date_of_birth"}), None),
        (lambda frame: frame.rename({"date": "last_updated"}), "last_updated"),
        (lambda frame: shuffled(frame).rename({"date": "expiry"}), None),
        (
            lambda frame: (
                shuffled(frame)
                .with_columns(pl.col("date").dt.strftime("%Y%m").cast(int))
                .rename({"date": "month"})
            ),
            "month",
        ),
    ],
)
def test_auto_finds_time(change, column):
    split = loaded(change(table(simulated.drifting, step=0.08))).split
    assert (split.name, split.column) == ("time" if column else "random", column)


def test_auto_takes_neither_a_category_of_large_groups_nor_a_whole_amount_for_groups():
    random, frame = np.random.default_rng(3), table(simulated.independent, rows=3000)
    kind, size = random.integers(60, size=3000), random.integers(400, size=3000)
    effect = random.normal(size=60)[kind] + size / 50
    assert (
        loaded(frame.with_columns(pl.col("y") + effect, c=kind.astype(str), size=size)).split.name == "random"
    )


def test_auto_finds_a_few_named_groups():
    frame, level = table(simulated.independent), np.random.default_rng(3).normal(size=8).repeat(125)
    frame = frame.with_columns(pl.col("y") + 2 * level, subject=pl.int_range(1000) // 125)
    assert loaded(frame).split.column == "subject"


def test_auto_sees_a_dropped_column_and_ignores_one_that_changes_nothing():
    assert loaded(table(simulated.grouped), drop="patient_id").split.column == "patient_id"
    frame = with_noise(
        table(simulated.independent),
        date=some_dates,
        user_id=lambda random, rows: random.integers(200, size=rows),
    )
    split = loaded(frame).split
    assert (split.name, split.reason) == (
        "random",
        "Splitting by 'date', 'user_id' does not change the score.",
    )


@pytest.mark.parametrize(
    ("make", "size", "column"),
    [(simulated.drifting, {"days": 5000}, "date"), (simulated.grouped, {"groups": 3000}, "patient_id")],
)
def test_a_streamed_table_is_split_as_one_in_memory_would_be(make, size, column, tmp_path):
    frame = table(make, **size)
    frame.write_parquet(tmp_path / "rows.parquet", row_group_size=1000)
    dataset = loaded(tmp_path / "rows.parquet", read="memory_mb=1")
    assert (dataset.streamed, dataset.split.column) == (True, column)
    [(train, test)] = sides(dataset, column)
    assert train.max() < test.min() if column == "date" else set(train).isdisjoint(test)
    assert sum(len(shard.load()) for shard in dataset.train.shards()) == dataset.train.n_rows
    assert dataset.train.n_rows == pytest.approx(0.8 * frame.height, rel=0.08)
    assert dataset.whole().train.n_rows == frame.height


@pytest.mark.parametrize(
    ("split", "options", "said"),
    [
        ("group:column=ward", {"folds": 5}, "5 folds need as many groups, but column 'ward' has 3"),
        ("time:column=ward", {}, "'ward' is not a time"),
        ("time:column=wart", {}, "Did you mean 'ward'"),
        ("time:column=y", {}, "is the target"),
        ("time", {}, "No column looks like a time"),
        ("group", {}, "No column looks like a group"),
        ("group:column=ward", {"validation": 0}, "names no rows"),
        ("random", {"validation": 0.3, "folds": 3}, "only one of them"),
        ("random", {"folds": 51}, "from 1 to 50"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(split, options, said):
    frame = with_noise(
        table(simulated.independent), ward=lambda random, rows: random.choice(["a", "b", "c"], rows)
    )
    with pytest.raises(InputError, match=said):
        loaded(frame, split, **options)
