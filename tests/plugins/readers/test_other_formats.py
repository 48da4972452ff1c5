import datetime
import decimal
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from support.shop import finding, saved
from worthit.data import Wanted, as_numbers, as_times, load_dataset, open_table, sniff


def test_libsvm_gives_the_matrix_that_scikit_learn_wrote(tmp_path):
    X = sparse.random(300, 90, 0.1, "lil", random_state=0)
    X[:, 5] = np.random.default_rng(0).normal(100, 2, (300, 1))
    dump_svmlight_file(
        X.tocsr(), np.arange(300) % 2 * 2 - 1, str(path := tmp_path / "train"), comment="made here"
    )
    dataset = load_dataset(path, validation=0)
    assert (dataset.classes, dataset.features.sparse) == (("-1", "1"), True)
    weights = np.random.default_rng(1).normal(size=90)
    slopes, intercept = dataset.features.in_user_units(weights, 0.0)
    np.testing.assert_allclose(dataset.train.batch.X @ weights, X @ slopes + intercept)
    unlabelled = dataset.features.read(saved(tmp_path, "5:100 7:0.5 9999:1\n1 5:100 7:0.5\n", "new"))[
        0
    ].toarray()
    np.testing.assert_array_equal(unlabelled[0], unlabelled[1])


def test_a_bad_libsvm_line_is_reported():
    block = sniff(b"1 1:1\n").parse(b"1 1:1\n0 2:x\n\n0\n", 1)
    assert (list(block.lines), [row.line for row in block.malformed]) == ([1, 4], [2])


def test_json_lines_are_flattened_and_a_bad_line_costs_only_itself(tmp_path):
    lines = [f'{{"n": {n}, "user": {{"tags": ["a", "b"]}}}}' for n in range(900)]
    lines[500], lines[600], lines[700] = '{"n": ', "[1]", '{"n": "seven", "late": true}'
    table = open_table(saved(tmp_path, "\n".join(lines)))
    frame = table.read()
    assert (frame.height, frame.row(0, named=True)) == (898, {"n": "0", "user.tags": "a b", "late": None})
    assert "2 rows that did not fit the table; the first is at line 501" in finding(
        table.findings, "malformed-rows"
    )


def test_parquet_columns_of_every_type_become_features(tmp_path):
    n = range(40)
    columns = {
        "^odd.*$": [i % 7 for i in n],
        "*": [decimal.Decimal(i % 5) / 4 for i in n],
        "flag": [i % 3 == 0 for i in n],
        "level": pd.Categorical(["uv"[i % 2] for i in n]),
        "at": pd.date_range("2024-01-01", periods=40, freq="7h", tz="Europe/Paris"),
        "clock": [datetime.time(i % 24) for i in n],
        "took": pd.to_timedelta(list(n), "s"),
        "blob": [bytes([i % 2, 255]) for i in n],
        "embedding": [[i % 4, 1.5 * i] for i in n],
        "place": [{"x": i % 6, "name": "pq"[i % 2]} for i in n],
        "nothing": None,
        "y": [i * 0.37 % 1 for i in n],
    }
    frame = pd.DataFrame(columns).set_axis([i * 3 % 40 for i in n])
    frame.to_parquet(path := tmp_path / "all.parquet")
    features = load_dataset(path, "y").features
    assert features.inputs == {
        **dict.fromkeys(["^odd.*$ ", "* ", "clock", "took", "place.x"], "number"),
        **dict.fromkeys(["flag", "level", "blob", "place.name"], "category"),
        **{"at": "date", "embedding": "vector"},
    }
    np.testing.assert_allclose(features.read(frame)[0], features.read(path)[0])


def test_a_workbook_keeps_every_digit_and_leading_zeros(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Small").write_row(0, 0, ["other"])
        sheet = book.add_worksheet("Main")
        for index, row in enumerate(
            [["code", "x"], ["007", 1.2345678901e-7], ["008", 1 / 3], ["009", "=1/0"]]
        ):
            sheet.write_row(index, 0, row)
    table = open_table(path)
    frame = table.read()
    assert frame["code"].to_list() == ["007", "008", "009"]
    assert frame["x"].cast(pl.Float64, strict=False).to_list()[:2] == [1.2345678901e-7, 1 / 3]
    assert "'Main'" in finding(table.findings, "sheet-chosen")
    assert open_table(path, "sheet=small").columns == ("other",)


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        old, sheet = book.add_worksheet("Old"), book.add_worksheet("Shown")
        for index, row in enumerate([["2024"]] + [[1]] * 50):
            old.write_row(index, 0, row)
        sheet.activate()
        old.hide()
        sheet.merge_range("C2:C3", "team")
        sheet.merge_range("D2:E2", "Hours")
        sheet.write_row("D3", ["2023", "2024"])
        sheet.merge_range("C4:C5", "north")
        sheet.merge_range("C6:C7", "south")
        sheet.write_column("D4", [1, 2, 3, 4])
        sheet.write_column("E4", [0.25, 1.5, 59.5, 70], book.add_format({"num_format": "[h]:mm"}))
    frame = open_table(path, expect=["2024"]).read()
    assert frame["team"].to_list() == ["north", "north", "south", "south"]
    assert as_numbers(frame["2024"]).to_list() == [6, 36, 59.5 * 24, 70 * 24]


def test_parquet_types_that_polars_lacks_are_converted_or_named(tmp_path):
    frame = pd.DataFrame(
        {
            "at": pd.date_range("2024-01-01", periods=30, freq="7h", tz="+05:30"),
            "month": pd.period_range("2020-01", periods=30, freq="M"),
            "band": pd.interval_range(0, 30),
            "y": np.arange(30) * 0.37 % 1,
        }
    )
    others = {
        "tags": pa.array([[("a", 1)]] * 30, pa.map_(pa.string(), pa.int32())),
        "payload": pa.array(["{}"] * 30, pa.json_()),
        "large": pa.array(map(decimal.Decimal, range(7, 67, 2)), pa.decimal256(50, 2)),
    }
    table = pa.Table.from_pandas(frame)
    for name, column in others.items():
        table = table.append_column(name, column)
    pq.write_table(table, path := tmp_path / "odd.parquet")
    dataset = load_dataset(path, "y")
    assert dataset.features.inputs == {"at": "date", "large": "number"}
    assert "'month', 'band', 'tags', 'payload'" in finding(dataset.findings, "unread-type")
    for data in (path, frame):
        assert as_times(open_table(data).read()["at"]).to_list() == [at.timestamp() for at in frame["at"]]


@pytest.mark.parametrize(
    "kind",
    [
        pa.string(),
        pa.large_string(),
        pa.string_view(),
        pa.null(),
        pa.dictionary(pa.int8(), pa.string()),
        pa.dictionary(pa.uint32(), pa.large_string(), ordered=True),
    ],
    ids=str,
)
def test_parquet_text_is_the_same_as_a_dictionary_however_it_was_saved(kind, tmp_path):
    words = [None] * 12 if kind == pa.null() else ["b", "a", None, "c", "", "a", *[None] * 3, "d", "a", "é"]
    groups = [pa.table({"a.b": pa.array(words[at : at + 3], kind)}) for at in range(0, 12, 3)]
    pq.write_table(pa.concat_tables(groups), path := tmp_path / "rows.parquet", row_group_size=3)
    [partition] = open_table(path).partitions
    for start, stop in [(0, 12), (2, 7), (6, 9), (9, 10)]:
        cells = replace(partition, start=start, stop=stop).read(Wanted(categories=("a.b",))).frame["a.b"]
        assert cells.to_list() == words[start:stop]
