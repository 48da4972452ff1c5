import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

from support.shop import as_csv, finding, saved, shop_rows
from worthit import InputError
from worthit.data import Target, compare_profiles, load_dataset, may_have_trained_on


def numbers(rows=400, seed=0):
    x = np.random.default_rng(seed).normal(size=(3, rows))
    return pl.DataFrame({"a": 50 + 7 * x[0], "b": x[1] / 100, "y": 3 + 2 * x[0] - x[1] + x[2]})


def held_out(frame, **options):
    return set(load_dataset(frame, "y", **options).validation_rows["a"])


def test_coefficients_come_back_in_the_users_units():
    frame = numbers().with_columns(c=pl.Series(["u", "v"] * 200))
    dataset = load_dataset(frame, "y", validation=0)
    batch, target = dataset.train.batch, dataset.target
    fitted = LinearRegression().fit(batch.X, batch.y * target.scale + target.mean)
    slopes, intercept = dataset.features.in_user_units(fitted.coef_, fitted.intercept_)
    raw = frame.select("a", "b", u=pl.col("c") == "u", v=pl.col("c") == "v").to_numpy().astype(float)
    exact = LinearRegression().fit(raw, frame["y"])
    assert dataset.features.names == ["a", "b", "c=u", "c=v"]
    np.testing.assert_allclose([*slopes, intercept], [*exact.coef_, exact.intercept_], rtol=1e-8)


def test_features_are_fitted_on_training_rows_only():
    train = pl.DataFrame({"a": [1.0, 2.0, 9.0, None], "c": list("uuvv"), "y": [1.5, 2.5, 3.5, 4.5]})
    dataset = load_dataset(
        train, "y", validation=pl.DataFrame({"a": [1e6, None], "c": ["w", "u"], "y": [0.0, 1.0]})
    )
    filled = np.array([1, 2, 9, 2])
    wanted = [[(1e6 - filled.mean()) / filled.std(), 0, 0, 0], [(2 - filled.mean()) / filled.std(), 1, 1, 0]]
    np.testing.assert_allclose(dataset.validation.batch.X, wanted)
    assert dataset.target.mean == 3


@pytest.mark.parametrize(
    ("values", "name", "task", "classes"),
    [
        ([0, 1], "y", "binary", ("0", "1")),
        ([True, False], "y", "binary", ("false", "true")),
        (["Spam", "Spam", "spam.", "ham"], "y", "binary", ("ham", "Spam")),
        ([0, 1, 2], "y", "multiclass", ("0", "1", "2")),
        ([3, 4, 5, 6], "y", "regression", ()),
        ([1, 2, 3, 4], "rating", "regression", ()),
        ([10, 20, 70], "class", "multiclass", ("10", "20", "70")),
        ([0.5, 1, 2], "y", "regression", ()),
        (list("abcdefABCDEF"), "y", "multiclass", tuple("ABCDEFabcdef")),
    ],
)
def test_the_task_follows_from_the_target(values, name, task, classes):
    column = pl.Series(name, values * (60 // len(values)), strict=False)
    dataset = load_dataset(numbers(60).drop("y").with_columns(column), name, validation=0)
    assert (dataset.task, dataset.classes) == (task, classes)
    target = Target.from_json(json.loads(json.dumps(dataset.target.to_json())))
    if classes:
        np.testing.assert_array_equal(
            target.encode(target.decode(dataset.train.batch.y)), dataset.train.batch.y
        )


def test_the_task_can_be_set():
    frame = numbers(60).with_columns(y=pl.Series([3, 4, 5] * 20))
    assert load_dataset(frame, "y", task="classification").classes == ("3", "4", "5")
    with pytest.raises(InputError, match="regression needs numbers"):
        load_dataset(frame.with_columns(y=pl.Series(["u", "v"] * 30)), "y", task="regression")


def test_a_row_keeps_its_side_as_the_table_grows_or_is_reordered():
    frame = numbers(3000)
    held = held_out(frame)
    assert 520 < len(held) < 680
    assert held_out(frame.head(1000)) == held & set(frame["a"].head(1000))
    assert held_out(frame.reverse().select("y", "b", "a")) == held_out(frame, drop="b") == held
    assert len(held_out(frame, seed=1) & held) < 170
    assert held_out(frame, validation=0.1) < held


def test_copies_of_a_row_share_a_side_whatever_their_ids():
    frame = pl.concat([numbers(200)] * 3).with_row_index("id")
    assert set(load_dataset(frame, "y").validation_rows["a"].value_counts()["count"]) == {3}


def test_rows_that_repeat_by_nature_are_on_both_sides():
    frame = pl.DataFrame(np.random.default_rng(0).integers(2, size=(1000, 3)), ["a", "b", "y"])
    rows = load_dataset(frame, "y").validation_rows
    assert rows.n_unique() == 8
    assert 160 < rows.height < 240


def test_ids_are_left_out_and_measurements_are_not():
    count = np.arange(1, 101)
    others = {
        "customerID": [f"c{n * 7919 % 1000}" for n in count],
        "token": [f"{n * 104729:x}z" for n in count],
    }
    frame = pl.DataFrame({"row": count, "year": 1900 + count, "store_id": count % 5, **others}).hstack(
        numbers(100)
    )
    dataset = load_dataset(frame, "y")
    assert dataset.features.inputs == {"year": "number", "store_id": "category", "a": "number", "b": "number"}
    assert "'row', 'customerID', 'token'" in finding(dataset.findings, "ids-left-out")


@pytest.mark.parametrize(
    ("target", "leak"),
    [
        (pl.col("y"), pl.col("y") * 1.2 + 5),
        (pl.col("y"), pl.col("y").exp()),
        (pl.col("y") > 3, pl.col("y")),
        (pl.col("y") > 3, pl.when(pl.col("y") > 3).then(pl.lit("paid")).otherwise(pl.lit("due"))),
        (pl.col("y") > 3, pl.when(pl.col("y") > 3).then(pl.col("b"))),
        (pl.col("y"), pl.when(pl.col("y") > 3).then(pl.col("b"))),
        (pl.col("y"), pl.when(pl.col("b") > 0.005).then(pl.col("y") + 5)),
        (pl.col("y") > 3, pl.when(pl.col("b") > 0.005).then(pl.col("y"))),
    ],
)
def test_a_column_that_gives_the_target_away_is_a_finding(target, leak):
    frame = numbers(1000).with_columns(y=target, later=leak, flag=pl.col("b") > 0).sort("y")
    assert "--drop later" in finding(load_dataset(frame, "y").findings, "target-leak")
    assert load_dataset(frame, "y", drop="later").findings == []


def test_weights_are_no_feature():
    frame = numbers(50).with_columns(w=pl.int_range(50) % 3)
    dataset = load_dataset(frame, "y", weight="W", validation=0)
    assert (dataset.features.width, dataset.train.total_weight) == (2, frame["w"].sum())
    with pytest.raises(InputError, match="'-1' at row 1"):
        load_dataset(frame.with_columns(pl.col("w") - 1), "y", weight="w")


def test_validation_labels_with_a_full_stop_are_scored_right(tmp_path):
    train = saved(
        tmp_path,
        "".join(
            f"{20 + i}, {'Private' if i % 3 else '?'}, {'>50K' if i % 2 else '<=50K'}\n" for i in range(30)
        ),
    )
    test = saved(tmp_path, "age, work, income\n25, Private, <=50K.\n38, State, >50K.\n40, ?, maybe\n", "test")
    dataset = load_dataset(train, 3, validation=test)
    assert dataset.validation.batch.y.tolist() == [0, 1]
    assert "line 4" in finding(dataset.findings, "unknown-labels")
    with pytest.raises(
        InputError, match=r"training has the labels '<=50K', '>50K'.*line 1 of test has 'low'"
    ):
        load_dataset(train, 3, validation=saved(tmp_path, "25, Private, low\n38, Private, high\n", "test"))


def test_the_fingerprint_follows_the_content(tmp_path):
    text = as_csv(shop_rows())
    files = [
        saved(tmp_path, text, "a"),
        saved(tmp_path, text, "b"),
        saved(tmp_path, text.replace("1005", "1004"), "c"),
    ]
    same, copy, edited = (load_dataset(file, "price").fingerprint for file in files)
    assert same == copy != edited != load_dataset(files[2], "price", validation=files[0]).fingerprint
    assert len({load_dataset(numbers(seed=seed), "y").fingerprint for seed in (0, 0, 1)}) == 2


def test_profiles_show_what_changed():
    def table(seed):
        return numbers(800, seed).with_columns(c=np.random.default_rng(seed).choice(list("uvw"), 800))

    def changes(frame):
        return compare_profiles(old, load_dataset(frame, "y").profile)

    old = json.loads(json.dumps(load_dataset(table(0), "y").profile))
    assert changes(table(1)) == []
    assert [each.code for each in changes(table(1).head(60))] == ["rows-collapsed"]
    assert "gone: 'b'; new: 'd'" in finding(changes(table(1).rename({"b": "d"})), "columns-changed")
    assert "in 'a';" in finding(changes(table(1).with_columns(pl.col("a") + 7)), "data-shift")
    assert "in 'c';" in finding(changes(table(1).with_columns(pl.col("c").replace("u", "z"))), "data-shift")


def test_validation_rows_keep_the_columns_that_another_model_may_need():
    assert set(load_dataset(numbers(), "y", drop="b", validation=numbers(9)).validation_rows.columns) == {
        "a",
        "b",
        "y",
    }


def test_pandas_periods_bins_and_mixed_objects_become_features():
    frame = pd.DataFrame(numbers(60).to_dict(as_series=False))
    frame = frame.assign(
        month=pd.period_range("2020-01", periods=60, freq="M"),
        band=pd.cut(frame.a, 3),
        mixed=[1, "2.5", None] * 20,
        thin=pd.arrays.SparseArray([0.0, 1.5] * 30),
    )
    kinds = {
        "a": "number",
        "b": "number",
        "month": "date",
        "band": "category",
        "mixed": "number",
        "thin": "number",
    }
    assert load_dataset(frame, "y").features.inputs == kinds


@pytest.mark.parametrize("stored", ["in_memory", "streamed"])
@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.with_columns(added=pl.col("a") * pl.col("b")),
        lambda frame: frame.drop("exported"),
        lambda frame: frame.with_columns(exported=2),
        lambda frame: frame.with_columns(pl.col("y").reverse()),
    ],
)
def test_the_rows_of_a_version_1_model_are_known_whatever_else_changes(stored, change):
    """Release 0.1.0 made these records from the first rows of this table."""
    old = json.loads((Path(__file__).parent / "stored_splits" / f"{stored}.json").read_text())
    held_out = np.unpackbits(np.frombuffer(bytes.fromhex(old["held_out"]), np.uint8)).view(bool)
    rows = change(numbers(8000).with_columns(exported=1)).head(old["rows"])
    said = may_have_trained_on(old["record"], rows)
    assert said[~held_out].all()
    assert (~said).sum() > 150
