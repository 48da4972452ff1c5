import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worthit import InputError
from worthit.data import ReadOptions, as_keys, as_numbers, as_text, as_times, open_table, tokens, write_table

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def test_numbers_as_people_write_them():
    written = {
        "$1,234.50": 1234.5, "1.234,5 €": 1234.5, "1 234": 1234, "1'234": 1234, "12,34,567": 1234567, "(3.5)": -3.5,
        "3.5-": -3.5, "−2": -2, "12.5%": 0.125, "１２": 12, "1e3": 1000, ".5": 0.5, "14:30": 14.5,
        "inf": None, "NaN": None, "n/a": None, "1,2,3": None, "-": None, "A12": None, "3-4": None,
    }  # fmt: skip
    assert dict(zip(written, as_numbers(pl.Series(list(written))), strict=True)) == written


def test_one_stray_comma_does_not_turn_fractions_into_thousands():
    assert as_numbers(pl.Series(["1.234"] * 50 + ["1,5"])).to_list()[-2:] == [1.234, 1.5]


@quick
@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_amounts_survive_any_marks(cents, marks):
    written = [f"{amount / 100:,.2f}".translate({44: marks[0], 46: marks[1]}) for amount in cents]
    assert as_numbers(pl.Series(written)).to_list() == [amount / 100 for amount in cents]


@quick
@given(
    st.lists(st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2068, 1, 1)), max_size=5),
    st.sampled_from(
        [
            "%Y-%m-%d %H:%M:%S",
            "%d.%m.%Y %H:%M:%S",
            "%m/%d/%y %I:%M:%S %p",
            "%a, %d %b %Y %H:%M:%S GMT",
            "%Y/%m/%dT%H:%M:%SZ",
        ]
    ),
)
def test_times_survive_any_spelling(times, pattern):
    times = [
        time.replace(microsecond=0, tzinfo=datetime.UTC) for time in [*times, datetime.datetime(2024, 2, 29)]
    ]
    assert as_times(pl.Series([f"{time:{pattern}}" for time in times])).to_list() == [
        t.timestamp() for t in times
    ]


def test_spreadsheet_days_are_dates_and_impossible_dates_are_not():
    assert as_times(pl.Series(["25570", "2023-02-29", "01/02/2024", "soon"])).to_list() == [
        86_400,
        None,
        None,
        None,
    ]


def test_ids_are_opaque_text():
    assert [as_text(pl.Series([seven]))[0] for seven in (7, 7.0, " 7", "007")] == ["7", "7", "7", "007"]


def test_spellings_of_a_category_share_a_key():
    assert as_keys(pl.Series(["Café", " CAFÉ.", "Cafe\u0301", "ｃａｆé"])).unique().to_list() == ["café"]
    assert as_keys(pl.Series(["+1", "1.0", "01", "?", "None", "a"])).to_list() == [
        "1",
        "1",
        "1",
        None,
        "none",
        "a",
    ]


def test_tokens_need_no_spaces():
    assert tokens(pl.Series(["Win £5 NOW!", "很好ok"])).to_list() == [
        ["win", "£", "5", "now", "!"],
        ["很", "好", "ok"],
    ]


def test_options_name_their_mistakes():
    assert ReadOptions.parse(["text=a", "TEXT=b", "header=no"]) == ReadOptions(text="a,b", header=False)
    for given_options, message in [
        ("seperator=;", "Did you mean 'separator'"),
        ("decimal", "KEY=VALUE"),
        ("dates=ymd", "dmy or mdy"),
        ("encoding=rot13", "Unknown encoding"),
    ]:
        with pytest.raises(InputError, match=message):
            ReadOptions.parse(given_options)


def test_written_text_is_no_formula(tmp_path):
    write_table(
        pl.DataFrame({"=a": ["=1+1", "@x", "-1", "-1+2", "ok"], "n": [-1.5] * 5}), tmp_path / "out.csv"
    )
    assert (tmp_path / "out.csv").read_text() == "'=a,n\n'=1+1,-1.5\n'@x,-1.5\n-1,-1.5\n'-1+2,-1.5\nok,-1.5\n"


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet", "out.jsonl"])
def test_written_batches_read_back(name, tmp_path):
    frame = pl.DataFrame({"label": ["a, b", 'c"d'], "value": [0.1, 2.0]})
    write_table(iter([frame, frame]), tmp_path / name)
    assert open_table(tmp_path / name).read().cast(frame.schema).equals(pl.concat([frame, frame]))


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def failing():
        yield pl.DataFrame({"a": [1]})
        raise InputError("bad row")

    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(InputError):
        write_table(failing(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_unwritable_path_is_bad_input(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "out.csv"):
        with pytest.raises(InputError, match="Cannot write"):
            write_table(pl.DataFrame({"a": [1]}), path)


@settings(quick, max_examples=200)
@given(
    st.lists(
        st.none() | st.text("aB01 .-", max_size=5) | st.sampled_from(["NA", " n/a ", "Null"]), max_size=6
    ),
    st.booleans(),
    st.sampled_from([(), ("na",)]),
)
def test_a_cell_has_the_same_key_among_few_and_among_many(cells, keep_case, not_missing):
    among_many = pl.Series([*cells, *(f"other {number}" for number in range(300))], dtype=pl.String)
    few, many = (as_keys(one, keep_case, not_missing) for one in (among_many.head(len(cells)), among_many))
    assert few.to_list() == many.head(len(cells)).to_list()


def test_times_without_seconds_are_read_with_or_without_a_leading_zero():
    times = as_times(pl.Series(["2017-11-07 9:30", "2017-11-07 13:05", None]))
    day = datetime.datetime(2017, 11, 7, tzinfo=datetime.UTC).timestamp()
    assert times.to_list() == [day + 9.5 * 3600, day + 13 * 3600 + 300, None]


@pytest.mark.parametrize("copies", [1, 150, 1500])
def test_objects_and_signed_zeros_have_one_key_in_a_column_of_any_length(copies):
    objects = pl.Series([datetime.UTC, None] * copies, dtype=pl.Object)
    assert as_keys(objects).to_list() == ["utc", None] * copies
    for dtype in (pl.Float32, pl.Float64):
        assert (
            as_keys(pl.Series([-0.0, 0.0, 0.1] * copies, dtype=dtype)).to_list() == ["0", "0", "0.1"] * copies
        )
