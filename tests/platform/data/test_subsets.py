import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

from worthit import InputError, tables
from worthit.data import load_dataset, load_pool

rng = np.random.default_rng(0)
x = rng.normal(size=1000).round(6)
FRAME = pl.DataFrame({"x": x, "other": rng.normal(size=1000), "y": 50 + 7 * x + rng.normal(size=1000)})


def targets(source):
    return set((source.batch.y * source.loss_scale**0.5 + source.target_mean).round(8).tolist())


def sides(pool, rows, repeat):
    fold = pool.fold(rows, repeat)
    return fold.train, fold.validation


def test_subsets_are_nested_and_each_repeat_validates_on_other_rows():
    dataset, pool = load_pool(FRAME, "y", validation="auto")
    small, validation = sides(pool, 50, 0)
    large = sides(pool, pool.size, 0)[0]
    assert targets(small) < targets(large) <= targets(load_dataset(FRAME, "y").train)
    assert targets(validation) == targets(dataset.validation)
    for repeat in range(1, 4):
        train, other = sides(pool, pool.size, repeat)
        assert targets(other).isdisjoint(targets(train) | targets(validation))


def test_features_are_fitted_on_the_subset_alone():
    train = sides(load_pool(FRAME, "y")[1], 20, 1)[0].batch
    np.testing.assert_allclose([train.X.mean(axis=0), train.X.std(axis=0)], [[0, 0], [1, 1]], atol=1e-9)


def test_copies_of_a_row_do_not_leak_into_validation():
    pool = load_pool(pl.concat([FRAME, FRAME, FRAME]), "y", validation="auto")[1]
    for repeat in range(5):
        train, validation = sides(pool, pool.size, repeat)
        assert targets(train).isdisjoint(targets(validation))


def test_a_validation_file_serves_every_repeat():
    pool = load_pool(FRAME[:800], "y", validation=FRAME[800:])[1]
    first, second = sides(pool, 100, 0), sides(pool, 100, 1)
    assert (pool.size, targets(first[1])) == (800, targets(second[1]))
    assert targets(first[0]) != targets(second[0])


def test_a_small_subset_has_its_share_of_a_rare_class():
    pool = load_pool(FRAME.with_columns(y=pl.col("x") > 1.9), "y")[1]
    assert all(1 <= sides(pool, 50, repeat)[0].batch.y.sum() <= 2 for repeat in range(5))


def test_a_large_sorted_file_without_a_header_is_sampled_from_end_to_end(tmp_path):
    order = np.arange(40_000)
    rows = pl.DataFrame({"a": np.random.default_rng(1).normal(size=order.size), "b": order / order.size})
    rows.write_csv(tmp_path / "sorted.csv", include_header=False)
    dataset, pool = load_pool(tmp_path / "sorted.csv", 2, sample=1000, read="memory_mb=1")
    assert dataset.rows == 1000
    assert pool.total == pytest.approx(40_000, rel=0.05)
    assert (dataset.target.mean, dataset.target.scale) == pytest.approx((0.5, 12**-0.5), abs=0.02)


def test_a_table_past_the_memory_budget_keeps_all_of_its_rows(tmp_path):
    pl.DataFrame(np.random.default_rng(2).normal(size=(3000, 30))).write_csv(tmp_path / "long.csv")
    dataset, pool = load_pool(tmp_path / "long.csv", "column_0", read="memory_mb=1")
    assert (dataset.rows, dataset.cells.height, pool.total) == (3000, 3000, 3000)


@pytest.mark.parametrize("model", ["linear", "sklearn.linear_model.Ridge"])
def test_losses_are_scikit_learns_in_the_targets_units(model):
    dataset, pool = load_pool(FRAME, "y")
    [trial] = tables.plan_trials(tables.models_of(model), tables.optimizers_of("auto"), dataset)
    pairs = [(side.batch.X, dataset.target.decode(side.batch.y).to_numpy()) for side in sides(pool, 60, 2)]
    exact = Ridge().fit(*pairs[0])
    wanted = [np.mean((exact.predict(X) - y) ** 2) / 2 for X, y in pairs]
    assert tables.subset_losses(trial, pool, None, 60, 2) == pytest.approx(wanted, rel=1e-6)


@pytest.mark.parametrize(
    ("options", "message"), [({"validation": 0}, "needs validation"), ({"sample": 5}, "at least")]
)
def test_what_cannot_make_a_curve_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        load_pool(FRAME, "y", **options)


def test_under_a_split_by_time_a_subset_is_one_share_of_each_folds_past():
    pool = load_pool(FRAME.with_row_index("day"), "y", validation="auto", split="time:column=day")[1]
    for repeat, past in enumerate([900, 800, 700, 600, 500]):
        fold = pool.fold(pool.size // 2, repeat)
        assert fold.training_cells.height == past // 2
        assert fold.training_cells["day"].max() < fold.held_out.cells["day"].min()


def test_subsets_of_grouped_rows_hold_whole_groups_and_none_that_is_scored():
    frame = FRAME.with_columns(patient=pl.int_range(1000) // 5)
    pool = load_pool(frame, "y", validation="auto", split="group:column=patient")[1]
    fold = pool.fold(100, 1)
    assert (fold.training_cells["patient"].value_counts()["count"] < 5).sum() <= 1
    assert set(fold.training_cells["patient"]).isdisjoint(fold.held_out.cells["patient"])
