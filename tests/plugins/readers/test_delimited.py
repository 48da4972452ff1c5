import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.shop import saved
from worthit import InputError
from worthit.data import ReadOptions, load_dataset, open_table, sniff

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
cells = st.text("ab é,;\t|\"'\n#=\\", max_size=6).map(lambda text: text.strip().replace("\\", "\\a"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@quick
@given(
    rows=st.lists(st.tuples(cells, cells), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    copies=st.sampled_from([1, 1, 40]),
)
def test_whatever_the_csv_module_writes_is_read_back(
    folder, rows, separator, ending, encoding, quoting, copies
):
    rows = [[str(index), *row, f"{index}.5"] for index, row in enumerate(rows * copies)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(
        [["n", "p", "q", "y"], *rows]
    )
    path = saved(folder, text.getvalue().replace("\n", ending).encode(encoding))
    table = open_table(path, "memory_mb=0.03", ["y"])
    assert table.read(every_row=True).fill_null("").rows() == list(map(tuple, rows))


@quick
@given(
    st.lists(st.sampled_from(["1,2", "3,a", "4", "5,6,7", '8,"b', "", '9,c"d']), max_size=12),
    st.sampled_from([0, 120]),
)
def test_every_line_is_a_row_or_is_reported(lines, filler):
    lines = ["0,0"] * filler + lines
    block = sniff(b"x,y\n1,2\n").parse("".join(f"{line}\n" for line in lines).encode(), 2).strict()
    assert list(block.lines) == [n for n, line in enumerate(lines, 2) if line.count(",") == 1]
    assert [row.line for row in block.malformed] == [
        n for n, line in enumerate(lines, 2) if line in ("4", "5,6,7")
    ]


@quick
@given(st.text('1y,;. "\n\r-e:{}/\0é', max_size=40))
def test_any_text_gives_a_dataset_or_an_input_error(folder, text):
    try:
        dataset = load_dataset(saved(folder, text), "last")
    except InputError:
        return
    assert dataset.train.n_rows + dataset.validation_rows.height == dataset.rows


@pytest.mark.parametrize(
    ("text", "columns", "first"),
    [
        ("1::007::Up: Down (1999)\n2::008::A|B\n", None, ("1", "007", "Up: Down (1999)")),
        (
            "1|Toy Story, The|01-Jan-1995||0\n2|Heat|01-Jan-1995||1\n",
            None,
            ("1", "Toy Story, The", "01-Jan-1995", None, "0"),
        ),
        ('ham\t"Hi there\nspam\tWin, now"\nham\t"So" true\nham\tok\n', None, ("ham", '"Hi there')),
        ("39, State-gov, <=50K\n50, Private, >50K\n", None, ("39", "State-gov", "<=50K")),
        ("1,5;2,5\n3,5;4\n", None, ("1,5", "2,5")),
        ("1,5 2,5\n3,5 4,1\n", None, ("1,5", "2,5")),
        (
            "Study 7\nB0   1.5   0.3\nSome more notes, here\n\nData:  y   x\n   3   4\n   4   5\n   4   6\n",
            ("y", "x"),
            ("3", "4"),
        ),
        ("# made today\n# t v\n1 2\n3 4\n5 6\n", ("t", "v"), ("1", "2")),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4\n"r3" 5 6\n', ("column_1", "a", "b"), ("r1", "1", "2")),
        ("0,1,2\n.5,.1,3\n.2,.7,4\n.9,.3,1\n", ("0", "1", "2"), (".5", ".1", "3")),
        ("name,2023,2024\nAnn,5,6\nBob,7,8\nCy,1,2\n", ("name", "2023", "2024"), ("Ann", "5", "6")),
        ("a,b,c\n1,2\n3,4\n5,6\n7,8,9\n", ("a", "b", "c"), ("1", "2", None)),
        ("a,b\nhigh,2\n3,4\n5,6\n7,8\n", ("a", "b"), ("high", "2")),
        ("when,n\n2024-01-01 10:00,1\n2024-01-02 11:00,2\n", ("when", "n"), ("2024-01-01 10:00", "1")),
        ("".join(f"{n} A film{' II' * n}\n" for n in range(1, 9)), None, ("1", "A film II")),
    ],
)
def test_layouts_are_found(text, columns, first, tmp_path):
    table = open_table(saved(tmp_path, text))
    assert (table.columns if table.has_header else None, table.read().row(0)) == (columns, first)


def test_options_override_what_would_be_found(tmp_path):
    path = saved(tmp_path, "题\n1~二\n3~四\n".encode("gbk"))
    table = open_table(path, ReadOptions(separator="~", skip=1, header=True, encoding="gbk"))
    assert table.read().to_dicts() == [{"1": "3", "二": "四"}]


@pytest.mark.parametrize(
    "cell", ["1 High St,Leeds\nFlat 2,rear", "a,b\nc,d", '{"say": "\\"hi\\", bye"}', 'C:\\"']
)
@pytest.mark.parametrize("other", ["plain", '5" pipe'])
def test_strict_quoting_is_never_repaired(cell, other, tmp_path):
    quoted = cell.replace('"', '""')
    text = "x,note,y\n" + f'1,"{quoted}",a\n2,{other},b\n' * 60
    assert open_table(saved(tmp_path, text)).read(every_row=True)["note"].to_list() == [cell, other] * 60
