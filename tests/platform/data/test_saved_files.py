"""Files as people save them give the same dataset and the same features at prediction time as the clean file."""

import bz2
import csv
import datetime
import gzip
import io
import json

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from support.shop import HEADER, as_csv, assert_same_dataset, dense, finding, saved, shop_rows
from worthit import InputError
from worthit.data import load_dataset, open_table

ROWS = shop_rows()
CLEAN = as_csv(ROWS)
TOP, BODY = CLEAN.split("\n", 1)
FRAME = pl.DataFrame(ROWS, HEADER, orient="row")


def numbers_as(thousands, point, **dialect):
    def cell(value):
        is_amount = isinstance(value, float) or (isinstance(value, int) and value > 9999)
        return f"{value:,}".translate({44: thousands, 46: point}) if is_amount else str(value)

    return as_csv(ROWS, cell=cell, **dialect)


def dates_as(pattern):
    return as_csv(
        ROWS, cell=lambda value: f"{value:{pattern}}" if isinstance(value, datetime.date) else str(value)
    )


def missing_as(word):
    return as_csv([[word if value is None else value for value in row] for row in ROWS])


def parquet():
    FRAME.write_parquet(content := io.BytesIO(), row_group_size=7)
    return content.getvalue()


def workbook():
    with xlsxwriter.Workbook(content := io.BytesIO(), {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("About").write_column(0, 0, ["Columns", *HEADER])
        sheet = book.add_worksheet("Sales")
        for index, row in enumerate(
            [["Sales in 2024"], [], HEADER, *ROWS, ["Total", None, 1, 2, None, None, 3]]
        ):
            sheet.write_row(index + 1, 2, row)
    return content.getvalue()


VARIANTS = {
    "semicolons": lambda: as_csv(ROWS, delimiter=";"),
    "tabs": lambda: as_csv(ROWS, delimiter="\t"),
    "spaces": lambda: as_csv(
        [["NA" if value is None else value for value in row] for row in ROWS], delimiter=" "
    ),
    "colons": lambda: as_csv(ROWS, delimiter="|").replace("|", "::"),
    "all quoted": lambda: as_csv(ROWS, quoting=csv.QUOTE_ALL),
    "decimal commas": lambda: numbers_as(".", ",", delimiter=";"),
    "quoted decimal commas": lambda: numbers_as("", ","),
    "thousands commas": lambda: numbers_as(",", "."),
    "thousands spaces": lambda: numbers_as("\u202f", ",", delimiter="\t"),
    "byte-order mark": lambda: CLEAN.encode("utf-8-sig"),
    "utf-16": lambda: CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": lambda: CLEAN.encode("cp1252"),
    "old mac": lambda: CLEAN.replace("\n", "\r").rstrip(),
    "sep line": lambda: "sep=;\n" + as_csv(ROWS, delimiter=";"),
    "title and notes": lambda: "Sales, by city\nExported by: Ann\n\n" + CLEAN + "\nSource: the till\n",
    "padded title": lambda: "Sales,,,,,,\n,,,,,,\n,When,Size,,Where,,\n" + CLEAN,
    "blank rows": lambda: CLEAN.replace("\n1010", "\n\n  \n,,,,,,\n1010") + ",,,,,,\n\n",
    "trailing separators": lambda: CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": lambda: TOP + "\n" + BODY.replace("\n", ",\n"),
    "spaces around values": lambda: as_csv(ROWS, delimiter="|").replace("|", " | "),
    "upper case": CLEAN.upper,
    "n/a": lambda: missing_as("n/a"),
    "question marks": lambda: missing_as("?"),
    "spreadsheet errors": lambda: missing_as("#DIV/0!"),
    "day first": lambda: dates_as("%d/%m/%Y"),
    "month first": lambda: dates_as("%m/%d/%y"),
    "month names": lambda: dates_as("%B %d, %Y"),
    "midnight in UTC": lambda: dates_as("%Y-%m-%dT01:00:00+01:00"),
    "total row": lambda: CLEAN + "Total,,99999,1.5,,,12345678\n",
    "units row": lambda: f"{TOP}\n,,m2,%,,,EUR\n{BODY}",
    "joined files": lambda: CLEAN.replace("\n1030", f"\n{TOP}\n1030"),
    "gzip": lambda: gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": lambda: bz2.compress(CLEAN.encode()),
    "json lines": FRAME.write_ndjson,
    "json": lambda: json.dumps(FRAME.to_dicts(), indent=2, default=str),
    "parquet": parquet,
    "gzipped parquet": lambda: gzip.compress(parquet()),
    "xlsx": workbook,
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    path = saved(tmp_path_factory.mktemp("clean"), CLEAN)
    dataset = load_dataset(path, "price")
    return dataset, dense(dataset.features.read(path)[0])


def test_the_clean_file_has_each_kind_of_column(clean):
    kinds = {"sold": "date", "area": "number", "change": "number", "city": "category", "remark": "text"}
    assert clean[0].features.inputs == kinds
    assert "'order_id'" in finding(clean[0].findings, "ids-left-out")


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(variant, clean, tmp_path):
    path = saved(tmp_path, VARIANTS[variant](), "saved [1]")
    assert_same_dataset(load_dataset(path, "Price"), clean[0])
    X = dense(clean[0].features.read(path)[0])
    # To predict, a total and a row of empty cells are records too.
    others = {"blank rows": [9, 61], "total row": [60], "xlsx": [60]}.get(variant, [])
    np.testing.assert_allclose(np.delete(X, others, axis=0), clean[1], atol=1e-12)


@pytest.mark.parametrize(
    ("variant", "code", "place", "option"),
    [
        ("total row", "footer-rows", "line 62", "footer=keep"),
        ("units row", "units-row", "line 2", "units=no"),
        ("title and notes", "title-rows", "line 4", "skip=LINES"),
    ],
)
def test_a_row_left_out_is_named_with_its_line_and_option(variant, code, place, option, tmp_path):
    path = saved(tmp_path, VARIANTS[variant]())
    text = finding(load_dataset(path, "price").findings, code)
    assert place in text
    assert option in text
    if "LINES" not in option:
        assert open_table(path, option).read().height == len(ROWS) + 1


def test_an_unlabelled_row_of_sums_is_a_total(tmp_path):
    table = open_table(saved(tmp_path, "a,b\n" + "".join(f"{i},{i * i}\n" for i in range(7)) + "21,91\n"))
    assert table.read().height == 7
    assert "line 9" in finding(table.findings, "footer-rows")


def test_total_is_data_where_it_is_a_category(tmp_path):
    assert open_table(saved(tmp_path, "brand,litres\nTotal,3\nShell,4\nEsso,2\nTotal,5\n")).read().height == 4


def test_a_repeated_name_is_renamed_and_cannot_be_the_target(tmp_path):
    path = saved(tmp_path, as_csv(ROWS, [*HEADER[:3], "area", *HEADER[4:]]))
    assert "'area (2)'" in finding(load_dataset(path, "price").findings, "repeated-name")
    with pytest.raises(InputError, match="Columns 3 and 4 are both named 'area'"):
        load_dataset(path, "area")


def test_a_date_that_could_be_either_needs_the_option(tmp_path):
    path = saved(tmp_path, "day,x,y\n" + "".join(f"01/{m:02}/2024,{m % 4},{m * 1.5}\n" for m in range(1, 13)))
    with pytest.raises(InputError, match=r"'01/02/2024' in column 'day' at line 3 .* dates=dmy"):
        load_dataset(path, "y")
    assert list(load_dataset(path, "y", drop="day").features.inputs) == ["x"]
    by_month = load_dataset(path, "y", validation=0, read="dates=dmy").features
    assert by_month.numeric.scale[0] > 100
    # At prediction time, the order that training had settles it.
    one = by_month.read({"day": ["01/02/2024"], "x": [1]})[0]
    np.testing.assert_array_equal(one, by_month.read({"day": ["2024-02-01"], "x": [1]})[0])


def test_a_number_that_could_be_either_needs_the_option(tmp_path):
    path = saved(tmp_path, "x;y\n" + "".join(f"{i},{100 + 7 * i};{i * i}\n" for i in range(1, 9)))
    with pytest.raises(InputError, match=r"'1,107' in column 'x' at line 2 .* decimal=comma"):
        load_dataset(path, "y")
    means = [
        load_dataset(path, "y", validation=0, read=f"decimal={mark}").features.numeric.mean
        for mark in ("comma", "point")
    ]
    np.testing.assert_allclose(np.ravel(means), [4.6315, 4631.5])


def test_an_odd_cell_deep_in_a_large_file_is_named_and_the_column_stays_numeric(tmp_path):
    lines = [f"{i * 0.37 % 11:.3f},{i % 97}.5" for i in range(6000)]
    lines[4321] = "about 7,3.5"
    lines[5000] = "1,2,3"
    lines[5500] = "4.5,"
    path = saved(tmp_path, "x,y\n" + "\n".join(lines))
    for read in (None, "memory_mb=0.1"):
        dataset = load_dataset(path, "y", read=read)
        assert (dataset.streamed, dataset.features.inputs, dataset.rows) == (
            bool(read),
            {"x": "number"},
            5998,
        )
        assert "line 4323 of data.csv: 'about 7'" in finding(dataset.findings, "odd-cells")
        assert "line 5002" in finding(dataset.findings, "malformed-rows")
        assert "line 5502" in finding(dataset.findings, "missing-target")


def test_a_column_of_numbers_and_codes_is_not_silently_categories(tmp_path):
    path = saved(
        tmp_path, "children,y\n" + "".join(f"{['0', '1', '2', '3+'][i % 4]},{i}.5\n" for i in range(40))
    )
    dataset = load_dataset(path, "y")
    assert dataset.features.inputs == {"children": "category"}
    assert "line 5" in finding(dataset.findings, "mixed-column")
    assert load_dataset(path, "y", read="number=children").features.inputs == {"children": "number"}


def test_a_folder_a_glob_and_partitions_are_one_table(clean, tmp_path):
    saved(tmp_path, as_csv(ROWS[:25]), "part-2.csv")
    saved(
        tmp_path, as_csv([row[::-1] for row in ROWS[25:]], HEADER[::-1], delimiter=";").upper(), "part-10.csv"
    )
    saved(tmp_path, "Not data", "README.txt")
    for data in (tmp_path, tmp_path / "part-*.csv"):
        assert_same_dataset(load_dataset(data, "price"), clean[0])
    FRAME.write_parquet(tmp_path / "parts", partition_by="city")
    assert sorted(open_table(tmp_path / "parts").read()["city"]) == sorted(FRAME["city"])
    saved(tmp_path, "a,b\n1,2\n", "other.csv")
    with pytest.raises(InputError, match="not parts of one table"):
        open_table(tmp_path / "*.csv")


def test_one_date_far_into_a_file_settles_the_order(tmp_path):
    lines = [f"{i % 12 + 1:02}/03/2024,{i}.5" for i in range(9000)]
    lines[8900] = "13/03/2024,1.5"
    dataset = load_dataset(saved(tmp_path, "day,y\n" + "\n".join(lines)), "y", read="memory_mb=2")
    assert dataset.features.columns[0].dates == "dmy"
