"""A guess never overrules a well-formed file, and whatever is guessed is a finding."""

import datetime
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest

from support.shop import finding, saved
from worthit import InputError
from worthit.data import Target, load_dataset, open_table

WESTERN = ["£5", "€7", "crème", "Peña", "è", "ñ", "Straße", "Århus", "ação", "it’s", "m²", "£££", "ÉTÉ"]


def with_column(folder, name, cells, target=lambda i: i * 0.37 % 5):
    rows = "".join(f"{cell},{i % 7}.5,{target(i)}\n" for i, cell in enumerate(cells))
    return saved(folder, f"{name},x,y\n{rows}")


def parsed(dataset, name, cells):
    column = next(column for column in dataset.features.columns if column.name == name)
    return column.parse(pl.Series(cells)).to_list()


def codes(dataset):
    return [each.code for each in dataset.findings]


@pytest.mark.parametrize("seed", range(20))
def test_windows_1252_is_read_however_few_its_accents(seed, tmp_path):
    words = random.Random(seed).sample(WESTERN, 2)
    table = open_table(saved(tmp_path, f"x,c\n1.5,{words[0]}\n2.5,{words[1]}\n".encode("cp1252")))
    assert table.read()["c"].to_list() == words
    assert "encoding=" in finding(table.findings, "encoding-guessed")


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["сдал", "не сдал"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("shift_jis", ["東京の店", "大阪の店"]),
    ],
)
def test_other_scripts_are_refused_until_their_encoding_is_named(encoding, words, tmp_path):
    text = f"{words[0]}{words[1]},c\n1.5,ok\n" + "".join(f"{i}.5,{words[i % 2]}\n" for i in range(30))
    path = saved(tmp_path, text.encode(encoding))
    with pytest.raises(InputError, match="--read encoding="):
        open_table(path)
    assert set(open_table(path, f"encoding={encoding}").read()["c"]) == {"ok", *words}


@pytest.mark.parametrize(
    "years", [(2000, 2005, 2010), (2024, 2019, 2001), (400, 450, 500), ("1/22/20", "1/23/20", "1/24/20")]
)
def test_years_dates_and_steps_can_be_names(years, tmp_path):
    text = "Country,{},{},{}\n".format(*years) + "".join(f"c{i},{i}.1,{i}.2,{i * 3}.5\n" for i in range(9))
    assert open_table(saved(tmp_path, text)).columns == ("Country", *map(str, years))


def test_a_first_row_of_years_among_years_is_data(tmp_path):
    assert not open_table(
        saved(tmp_path, "".join(f"a{i},{1990 + i},{1995 + i}\n" for i in range(9)))
    ).has_header


def test_several_rows_of_labels_under_the_header(tmp_path):
    text = 'Q1,Q2\nHow old are you?,Would you renew?\n{"id": 1},{"id": 2}\n' + "31,Yes\n45,No\n28,No\n" * 5
    table = open_table(saved(tmp_path, text))
    assert set(table.read()["Q2"]) == {"Yes", "No"}
    assert "2 rows" in finding(table.findings, "units-row")


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        ("Total,2.5,9", 7),
        ("Total,,9", 7),
        ("Mean,5.5,2", 7),
        ("Total,18,55", 6),
        ("Total,3,55.1", 6),
        ("Total,18,55\nAverage,3,9.2", 6),
    ],
)
def test_a_total_must_add_up(last, rows, tmp_path):
    table = open_table(
        saved(tmp_path, "firm,a,b\n" + "".join(f"f{i},{i}.5,{i * i}\n" for i in range(6)) + last)
    )
    assert table.read().height == rows
    assert "line 8" in finding(table.findings, "footer-rows" if rows == 6 else "total-kept")


def test_empty_rows_and_comments_are_findings(tmp_path):
    table = open_table(saved(tmp_path, "a,b\n1,2\n,\n\n3,4\n# checked\n5,6\n7,8\n"))
    assert table.read().height == 4
    assert "line 3" in finding(table.findings, "empty-rows")
    assert "line 6" in finding(table.findings, "comment-lines")


@pytest.mark.parametrize(
    ("name", "cells", "is_id"),
    [
        ("trial", list(range(20)) * 3, False),
        ("row", [*range(58), 3, 4], False),
        ("trial", range(60), True),
        ("", range(60, 0, -1), True),
        ("Unnamed: 0", [i * 7 % 60 for i in range(60)], True),
        ("size", range(60, 0, -1), False),
    ],
)
def test_an_id_is_unique(name, cells, is_id, tmp_path):
    assert len(load_dataset(with_column(tmp_path, name, cells), "y").features.inputs) == 2 - is_id


@pytest.mark.parametrize(
    ("labels", "read", "kept"),
    [
        (["NA", "EMEA", "APAC"], None, True),
        (["NA", "Europe", "Asia"], None, True),
        (["NA", "YES", "NO"], None, False),
        (["NA", "cat", "dog"], None, False),
        (["n/a", "cat", "dog"], "na=keep", True),
        (["NA", "EMEA", "APAC"], "na=missing", False),
    ],
)
def test_na_is_a_label_among_codes(labels, read, kept, tmp_path):
    dataset = load_dataset(with_column(tmp_path, "c", labels * 10), "c", read=read)
    assert (len(dataset.classes), "missing-target" in codes(dataset)) == (2 + kept, not kept)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["59:30", "1:00:45", "45:00"], [59.5, 60.75, 45]),
        (["12:30", "1:02:00", "20:15.0"], [12.5, 62, 20.25]),
        (["14:30", "16:15:00", "09:45"], [14.5, 16.25, 9.75]),
    ],
)
def test_a_column_of_times_has_one_unit(cells, values, tmp_path):
    dataset = load_dataset(with_column(tmp_path, "took", cells * 10), "y")
    assert [parsed(dataset, "took", [cell])[0] for cell in cells] == pytest.approx(values)


@pytest.mark.parametrize(("first", "last"), [(1945, 1994), (1928, 2006), (1995, 2024), (2024, 2040)])
def test_years_of_two_digits_stay_together(first, last, tmp_path):
    days = [datetime.datetime(year, 3, 14, tzinfo=datetime.UTC) for year in range(first, last + 1)]
    cells = [f"{day:%d/%m/%y}" for day in days]
    dataset = load_dataset(with_column(tmp_path, "born", cells), "y")
    assert parsed(dataset, "born", cells) == [day.timestamp() for day in days]
    assert ("century-chosen" in codes(dataset)) == (first < 1969)


def test_dates_in_both_orders_are_refused(tmp_path):
    with pytest.raises(InputError, match="dates=dmy"):
        load_dataset(
            with_column(tmp_path, "day", ["13/01/2024", "14/01/2024", "01/15/2024", "01/02/2024"]), "y"
        )


def test_digits_with_leading_zeros_are_codes(tmp_path):
    path = with_column(tmp_path, "area", ["02134", "10001", "94110"] * 10)
    assert load_dataset(path, "y").features.inputs["area"] == "category"
    assert load_dataset(path, "y", read="number=area").features.inputs["area"] == "number"


@pytest.mark.parametrize(("cells", "count"), [(["AA", "Aa", "aa"], 3), (["Lyon", "LYON", "Nice"], 2)])
def test_letter_case_is_kept_or_its_merging_is_a_finding(cells, count, tmp_path):
    dataset = load_dataset(with_column(tmp_path, "c", cells * 10), "y")
    assert (dataset.features.width - 1, "labels-merged" in codes(dataset)) == (count, count == 2)


@pytest.mark.parametrize("cell", [lambda i: f"{i}.5{'KM'[i % 2]}", lambda i: f"{i % 28 + 1} février 2024"])
def test_an_unread_spelling_is_named(cell, tmp_path):
    path = with_column(tmp_path, "c", map(cell, range(40)))
    assert "line 2" in finding(load_dataset(path, "y").findings, "unread-spelling")
    with pytest.raises(InputError, match="spelling that worthit does not read"):
        load_dataset(path, "c")


def test_each_file_of_a_folder_has_its_own_decimal_mark(tmp_path):
    saved(tmp_path, "x,y\n" + "".join(f"{i}.125,{i}.5\n" for i in range(1, 40)), "a.csv")
    saved(tmp_path, "x;y\n" + "".join(f"{i},125;{i},5\n" for i in range(1, 9)), "b.csv")
    mean = load_dataset(tmp_path, "y", validation=0).features.numeric.mean
    assert mean == pytest.approx([np.mean([*range(1, 40), *range(1, 9)]) + 0.125])


def test_a_delta_table_with_removed_files_is_refused(tmp_path):
    pl.DataFrame({"x": [1, 2]}).write_parquet(tmp_path / "part.parquet")
    (log := tmp_path / "_delta_log").mkdir()
    saved(log, '{"add":{"path":"part.parquet"}}', "0.json")
    assert open_table(tmp_path).rows == 2
    saved(log, '{"remove":{"path":"part.parquet"}}', "1.json")
    with pytest.raises(InputError, match="Delta table"):
        open_table(tmp_path)


@pytest.mark.parametrize("target", [3, "3"])
def test_a_frames_integer_labels_are_names(target):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)) + 100 * np.arange(4))
    dataset = load_dataset(frame, target, validation=0)
    assert round(dataset.target.mean) == 300
    np.testing.assert_allclose(dataset.features.read(frame[[2, 0, 1]])[0], dataset.train.batch.X)


@pytest.mark.parametrize("labels", [[False, True], [0, 1], ["0", "1"], ["false", "true"], ["no", "yes"]])
@pytest.mark.parametrize("stored", [False, True])
def test_labels_keep_their_type(labels, stored, tmp_path):
    frame = pl.DataFrame({"x": np.arange(20) * 0.3, "y": labels * 10})
    frame.write_parquet(path := tmp_path / "rows.parquet")
    target = Target.from_json(load_dataset(path if stored else frame, "y").target.to_json())
    decoded = target.decode(np.array([0, 1]))
    assert (decoded.dtype, decoded.to_list()) == (frame["y"].dtype, labels)


def test_the_fingerprint_is_of_the_bytes_that_were_opened(tmp_path):
    path = saved(tmp_path, "x,y\n1,2\n3,4\n")
    table, before = open_table(path), open_table(path).fingerprint()
    with path.open("a") as file:
        file.write("5,6\n")
    assert (table.read().height, table.fingerprint()) == (2, before)
    saved(tmp_path, "x,y\n1,2\n3,5\n", "new.csv").replace(path)
    with pytest.raises(InputError, match="changed while it was being read"):
        table.fingerprint()
