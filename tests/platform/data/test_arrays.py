"""The bulk forms of counting and encoding, against plain ones."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from support.shop import dense, finding, saved
from worthit.data import load_dataset, open_table
from worthit.data.features.arrays import Arrays
from worthit.data.features.moments import Moments


@pytest.mark.parametrize("seed", range(6))
def test_moments_of_blocks_with_gaps_and_weights_are_those_of_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(7, 60)).round(1)
    columns[rng.random(columns.shape) < seed / 10] = np.nan
    rows, weights = np.flatnonzero(rng.random(60) < 0.8), None
    repeated = columns[:, rows]
    if seed % 2:
        weights = rng.integers(4, size=rows.size)
        repeated = repeated.repeat(weights, axis=1)
    moments = Moments.of(list(columns), rows, weights)
    np.testing.assert_array_equal(moments.missing, np.isnan(repeated).sum(axis=1))
    np.testing.assert_allclose(moments.median, np.nanmedian(repeated, axis=1))
    np.testing.assert_allclose(moments.mean, np.nanmean(repeated, axis=1), atol=1e-12)
    np.testing.assert_allclose(moments.squares / moments.known, np.nanvar(repeated, axis=1))


@pytest.mark.parametrize("rows", [120, 900])
def test_each_fold_has_the_words_of_its_own_training_rows(rows):
    rng = np.random.default_rng(rows)
    words = [f"w{number}{end}" for number in range(150) for end in ("", ",", "/or")] + ["--"]
    texts = [" ".join(rng.choice(words, rng.integers(9))) or None for _ in range(rows)]
    dataset = load_dataset({"note": texts, "y": rng.normal(size=rows)}, "y", validation="auto")
    for fold in dataset.folds:
        peer = CountVectorizer(binary=True, min_df=2)
        trained = peer.fit_transform(fold.training_cells["note"].fill_null(""))
        np.testing.assert_array_equal(dense(fold.train.batch.X), dense(trained))
        held_out = peer.transform(fold.held_out.cells["note"].fill_null(""))
        np.testing.assert_array_equal(dense(fold.validation.batch.X), dense(held_out))


def test_a_leak_is_found_among_many_columns():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(300, 400)), orient="row")
    frame = frame.with_columns(y=3 * pl.col("column_333") + 1)
    assert "'column_333'" in finding(load_dataset(frame, "y").findings, "target-leak")


@pytest.mark.parametrize(
    "late",
    [{"a": 1.5}, {"a": None, "new": 2}, {"b": "x:null", "new": "y"}, {"b": 7}, {"none": 3}, {"a": "word"}],
)
def test_a_json_line_unlike_the_first_loses_nothing(late, tmp_path):
    rows = [{"a": number, "b": "at 12:30", "none": None} for number in range(400)]
    rows[333] |= late
    frame = open_table(saved(tmp_path, "".join(f"{json.dumps(row)}\n" for row in rows), "a.jsonl")).read()
    assert {key: str(frame[key][333]) for key in late} == {key: str(value) for key, value in late.items()}


@pytest.mark.parametrize("cell", [" a b", "a b\t", '"a b "', "\u00a0a b", '""'])
@pytest.mark.parametrize("line", ["{},1\n", "1,{}\n"])
def test_one_padded_cell_among_clean_ones_is_stripped(cell, line, tmp_path):
    text = "p,q\n" + line.format("a b") * 40 + line.format(cell)
    cells = open_table(saved(tmp_path, text)).read()["p" if line[0] == "{" else "q"]
    assert cells[-1] == (None if cell == '""' else "a b")


def test_a_row_is_encoded_alike_in_float32_and_by_itself():
    """Many rows take compiled loops, and work out each repeated date once."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "shop": pl.Series(["North", "South", "West", None]).gather(rng.integers(4, size=900)),
            "sold": pl.Series(["2024-02-29 09:30:00", "2023-07-01 00:00:00", None]).gather(
                rng.integers(3, size=900)
            ),
            "x": rng.normal(size=900),
            "y": rng.normal(size=900),
        }
    )
    dataset = load_dataset(frame, "y")
    cells = dataset.cells.with_columns(dataset.cells["shop"].clone().scatter(0, "never seen"))
    chosen = np.arange(900) % 3 != 1
    alone = [dataset.features.encode(cells.slice(row, 1)) for row in np.flatnonzero(chosen)[:40]]
    together = dataset.features.encode(Arrays(cells).where(chosen), np.float32)
    np.testing.assert_allclose(together[:40], np.vstack(alone), atol=1e-6)
