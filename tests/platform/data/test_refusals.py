import gzip
import io
import zipfile

import polars as pl
import pytest
import xlsxwriter

from support.shop import saved
from worthit import InputError
from worthit.data import load_dataset

GOOD = "x,y\n" + "".join(f"{i},{i * i}\n" for i in range(2, 12))


def far_cell():
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write(1_000_000, 16_000, 1)
    return content.getvalue()


def archive():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as packed:
        packed.writestr("a.bin", bytes(range(256)))
    return content.getvalue()


def repeated(cells, rows):
    pl.DataFrame({"x": cells.gather([0] * rows)}).write_parquet(content := io.BytesIO())
    return content.getvalue()


CASES = {
    "Unpacked, the table has": lambda: repeated(pl.Series(["a" * 100_000], dtype=pl.Categorical), 40_000),
    "A record has 33 levels": lambda: ('{"y":1,"a":' + '{"a":' * 400 + "1" + "}" * 401 + "\n") * 5,
    "levels of nesting or more": lambda: '[{"y":1,"a":' + "[" * 400 + "]" * 400 + "}]",
    "Most of its keys are in few records": lambda: "".join(f'{{"y":1,"k{i}":1}}\n' for i in range(6000)),
    "has several labels": lambda: "1,2 1:1 2:1\n3 1:2\n1 1:1\n",
    "ARFF file.* skip=4": lambda: "% Votes\n@relation votes\n@attribute y {a,b}\n@data\na\nb\n",
    "is empty": lambda: "",
    "file is empty": lambda: "\n \n",
    "has no rows of data": lambda: "x,y\n",
    "Unknown target column 'y'. Did you mean 'yy'": lambda: GOOD.replace("y", "yy"),
    "the file has no header. Give a number from 1 to 2": lambda: GOOD[4:],
    "'y' is constant: every row has '5'": lambda: "x,y\n1,5\n2,5\n3,5\n",
    "'y' has no values": lambda: "x,y\n1,\n2,n/a\n",
    "'y' holds dates": lambda: "x,y\n1,2024-01-01\n2,2024-01-02\n",
    "has only the column 'y'": lambda: "y\n1\n2\n3\n",
    "nothing to learn from": lambda: "id,same,y\n1,a,1\n2,a,2\n3,a,4\n",
    "do not fit the table; the first is line 12": lambda: GOOD + "1,2,3\n1,2,3,4\n1,2,3,4,5\n",
    "in no format that worthit reads": archive,
    "not a whole Parquet file": lambda: b"PAR1\x15" + bytes(50),
    "ended before": lambda: gzip.compress(GOOD.encode())[:-9],
    "too large to use": lambda: GOOD + "1e300,1\n-1e300,2\n1e299,3\n",
    "columns or more; the limit is 50,000": lambda: "y," * 60_000 + "\n" + "1," * 60_000,
    "classes or more; the limit is 1,000": lambda: "x,y\n" + "".join(f"{i},name{i}\n" for i in range(1200)),
    "'x' at line 12 .* bytes in one cell": lambda: GOOD + "a" * 2**21 + ",1\n",
    "Line 1 has .* bytes or more": lambda: "a" * 2**25,
    "unpacks to over 500 times": lambda: gzip.compress(b"1,2\n" * 2**20) * 40,
    "cells up to its last value": far_cell,
    "features or more": lambda: "1 1:1\n0 99999999999:1\n",
}


@pytest.mark.parametrize("message", CASES)
def test_bad_files_are_refused_with_the_cause(message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_dataset(saved(tmp_path, CASES[message](), "data"), "y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": "no such file.csv"}, "does not exist"),
        ({"data": "no such *.csv"}, "No file matches"),
        ({"data": 5}, "must be a path or a data frame"),
        ({"target": 3}, "no target column number 3"),
        ({"target": None}, "--target"),
        ({"drop": ["z"]}, "Unknown column to drop 'z'"),
        ({"drop": ["Y"]}, "is the target"),
        ({"validation": 20}, "fraction from 0 to below 1"),
        ({"validation": "test.csv"}, "test.csv does not exist"),
    ],
)
def test_bad_options_are_refused_with_the_cause(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_dataset(**({"data": saved(tmp_path, GOOD), "target": "y"} | options))
