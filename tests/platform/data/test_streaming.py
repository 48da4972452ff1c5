"""Tables larger than memory, made small by allowing little memory."""

import gzip
import pickle

import numpy as np
import polars as pl
import pytest

from support.shop import dense, finding
from worthit import InputError, registry
from worthit.data import load_dataset, open_table
from worthit.data.streaming import UnorderedSource
from worthit.training import fit

ROWS = 12_000
LITTLE = "memory_mb=0.5"


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, ROWS))
    columns = {"a": 1e6 + x[0], "b": np.where(x[2] > 2, np.nan, x[1]), "w": rng.integers(1, 4, ROWS)}
    return pl.DataFrame(columns | {"y": (x[0] - x[1] + rng.logistic(size=ROWS) > 0).astype(int)}).fill_nan(
        None
    )


def everything(batches):
    rows = np.concatenate([np.column_stack([dense(batch.X), batch.y]) for batch in batches])
    return rows[np.lexsort(rows.astype(np.float32).T[::-1])]


def through_pickle(function, items):
    return [
        pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(item)))))
        for item in items
    ]


@pytest.mark.parametrize("name", ["rows.csv.gz", "rows.parquet", "one-group.parquet"])
def test_a_streamed_table_has_the_rows_and_statistics_of_the_table_in_memory(frame, name, tmp_path):
    frame = (
        frame.drop("b")
        .with_columns(c=np.random.default_rng(1).integers(100, size=ROWS))
        .with_columns(c=pl.format("k{}", "c"))
    )
    path = tmp_path / name
    if name.endswith("gz"):
        path.write_bytes(gzip.compress(frame.write_csv().encode(), 1))
    else:
        frame.write_parquet(path, row_group_size=ROWS if name.startswith("one") else 2000)
    whole, streamed = (load_dataset(path, "y", weight="w", read=read) for read in (None, LITTLE))
    assert (whole.streamed, streamed.streamed, streamed.features.sparse) == (False, True, True)
    assert (streamed.train.n_rows, streamed.train.total_weight) == (
        whole.train.n_rows,
        whole.train.total_weight,
    )
    assert set(streamed.validation_rows["a"]) <= set(whole.validation_rows["a"])
    for _ in ("parsed", "read back from disk"):
        chunks = list(streamed.train.chunks(seed=0, epoch=0))
        np.testing.assert_allclose(everything(chunks), everything([whole.train.batch]), atol=1e-5)
        assert sum(chunk.total_weight for chunk in chunks) == whole.train.total_weight


def test_numeric_parquet_is_surveyed_from_a_sample_and_encoded_as_for_prediction(frame, tmp_path):
    frame = frame.with_columns(y=pl.when(pl.int_range(ROWS) == 777).then(None).otherwise("y"))
    frame.write_parquet(path := tmp_path / "rows.parquet", row_group_size=1000)
    dataset = load_dataset(path, "y", read="memory_mb=0.15", validation=0)
    assert dataset.features.numeric.mean[0] != pytest.approx(frame.drop_nulls("y")["a"].mean(), abs=1e-6)
    assert "row 778" in finding(dataset.findings, "missing-target")
    assert dataset.rows == ROWS - 1
    X = np.concatenate([shard.load().X for shard in dataset.train.shards()])
    np.testing.assert_allclose(X, dataset.features.read(frame.drop_nulls("y"))[0], atol=1e-5)


@pytest.mark.parametrize("shops", [5, 90])
def test_parquet_categories_are_all_found_and_encoded_as_for_prediction(frame, shops, tmp_path):
    rng = np.random.default_rng(shops)
    spellings = ["North", "north ", "South", "n/a", None]
    region = [spellings[index] for index in rng.integers(5, size=ROWS)]
    region[7001] = region[9500] = "Islands"
    frame = frame.with_columns(
        region=pl.Series(region),
        shop=pl.Series(rng.integers(shops, size=ROWS)).cast(str).str.replace("^", "S").cast(pl.Categorical),
        store_id=rng.integers(3, size=ROWS),
        y=pl.col("y").replace_strict({0: "no", 1: "Yes"}),
    )
    frame.write_parquet(path := tmp_path / "rows.parquet", row_group_size=1500)
    whole, streamed = (load_dataset(path, "y", read=read) for read in (None, "memory_mb=0.2"))
    assert isinstance(streamed.train, UnorderedSource)
    assert "region=islands" in streamed.features.names
    assert (streamed.classes, streamed.features.sparse) == (whole.classes, shops > 64)
    assert set(whole.features.names) <= set(streamed.features.names)
    trained = streamed.folds[-1].encoder.batch(whole.folds[-1].training_cells)
    np.testing.assert_array_equal(everything(streamed.train.chunks(0, 0)), everything([trained]))

    frame.sort("region").write_parquet(path, row_group_size=1500)
    assert not isinstance(load_dataset(path, "y", read="memory_mb=0.2").train, UnorderedSource)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_sorted_by_label_trains_as_well_as_a_shuffled_one(frame, suffix, tmp_path):
    path = tmp_path / f"sorted.{suffix}"
    frame.sort("y").write_csv(path) if suffix == "csv" else frame.sort("y").write_parquet(
        path, row_group_size=5000
    )
    dataset = load_dataset(path, "y", read=LITTLE)
    chunks = list(dataset.train.chunks(seed=0, epoch=0))
    assert len(chunks) > 1
    assert all(0.35 < chunk.y.mean() < 0.65 for chunk in chunks)
    best = fit("logistic", "lbfgs", dataset.train, dataset.validation).history.validation_loss[-1]
    assert (
        fit("logistic", "sgd", dataset.train, dataset.validation, epochs=1).history.validation_loss[-1]
        < 1.01 * best
    )


def test_a_pass_is_seeded_and_can_start_midway(frame, tmp_path):
    frame.write_csv(path := tmp_path / "rows.csv")
    source = load_dataset(path, "y", read=LITTLE).train

    def order(*arguments):
        return [chunk.X.tobytes() for chunk in source.chunks(*arguments)]

    assert order(0, 0)[1:] == order(0, 0, 1)
    assert order(0, 1) != order(0, 0) != order(1, 0)


@pytest.mark.parametrize("read", [None, LITTLE])
def test_workers_read_their_own_shards_with_the_same_result(frame, read, tmp_path):
    frame.write_csv(path := tmp_path / "rows.csv")
    local, remote = load_dataset(path, "y", read=read), load_dataset(path, "y", read=read, map=through_pickle)
    assert remote.features == local.features
    handles = [pickle.dumps(shard) for shard in remote.train.shards()]
    assert max(map(len, handles)) < 10_000
    loaded = everything(pickle.loads(handle).load() for handle in handles)
    np.testing.assert_array_equal(loaded, everything(shard.load() for shard in local.train.shards()))


def test_a_file_rewritten_during_training_is_refused_and_one_that_grows_is_not(frame, tmp_path):
    frame.write_csv(path := tmp_path / "rows.csv")
    first, *_, last = load_dataset(path, "y", read=LITTLE).train.shards()
    with path.open("a") as file:
        file.write("1,2,3,1\n")
    assert len(last.load())
    frame.reverse().write_csv(path)
    with pytest.raises(InputError, match="changed while it was being read"):
        first.load()


@pytest.mark.parametrize("most_partitions", [256, 16])
def test_a_sample_of_a_sorted_file_is_fair(most_partitions, tmp_path):
    pl.DataFrame({"n": np.arange(ROWS), "m": 1}).write_csv(path := tmp_path / "rows.csv")
    table = open_table(path, "memory_mb=0.1")
    sample, other = (
        pl.concat([rows.frame["n"] for rows in table.draw(2000, seed, most_partitions)]).cast(int)
        for seed in (1, 2)
    )
    assert sample.n_unique() == 2000
    assert np.abs(np.histogram(sample, 4, (0, ROWS))[0] - 500).max() < 130
    assert not other.equals(sample)


@pytest.mark.parametrize("group_rows", [50, 1000])
def test_unordered_numbers_come_in_small_chunks_that_hold_each_training_row_once(frame, group_rows, tmp_path):
    frame.write_parquet(path := tmp_path / "rows.parquet", row_group_size=group_rows)
    source = load_dataset(path, "y", read="memory_mb=0.15").train
    chunks = list(source.chunks(seed=0, epoch=0))
    assert max(map(len, chunks)) < 400
    np.testing.assert_array_equal(everything(chunks), everything([shard.load() for shard in source.shards()]))
    for start in (1, 7, len(chunks) - 1, len(chunks)):
        assert [one.X.tobytes() for one in source.chunks(0, 0, start)] == [
            one.X.tobytes() for one in chunks[start:]
        ]


@pytest.mark.parametrize("memory_mb", [0.25, 2])
def test_many_files_each_sorted_by_label_train_as_shuffled_ones(memory_mb, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120_000, 2))
    frame = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": X @ [1, -1] + rng.logistic(size=len(X)) > 0})
    for index, part in enumerate(frame.iter_slices(4000)):
        part.sort("y").write_parquet(tmp_path / f"{index}.parquet", row_group_size=400)
    dataset = load_dataset(tmp_path, "y", read={"memory_mb": memory_mb})
    assert all(abs(chunk.y.mean() - 0.5) < 0.07 for chunk in dataset.train.chunks(0, 0))
    model = registry.create("model", "logistic")
    parameters = fit(model, "sgd", dataset.train, epochs=1).parameters
    chances = model.predict(parameters, dataset.features.read(frame)[0])[:, 1]
    assert np.abs(chances - 1 / (1 + np.exp(-X @ [1, -1]))).mean() < 0.025


def test_without_room_on_disk_every_row_is_still_used_and_a_finding_says_so(frame, tmp_path, monkeypatch):
    monkeypatch.setattr("worthit.data.spill._LEAST_FREE_BYTES", 2**70)
    frame.write_csv(path := tmp_path / "rows.csv")
    train = load_dataset(path, "y", read=LITTLE).train
    fitted = fit("logistic", "sgd", train, epochs=1)
    assert fitted.history.examples[-1] == train.n_rows
    assert "no room" in finding(fitted.findings, "not-shuffled")
