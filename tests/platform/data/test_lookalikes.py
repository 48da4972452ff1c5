"""Rows that look like data, versions that look like dates, and junk that looks like classes."""

import pytest

from support.shop import finding, saved
from worthit import InputError
from worthit.data import load_dataset, open_table


def report(total, groups=3):
    """Groups of four rows, each followed by its total."""
    lines = ["region,shop,units,sales"]
    for group in range(groups):
        rows = [(3 + group + i, 10 * group + i * i + 1) for i in range(4)]
        lines += [f"r{group},s{i},{units},{sales}" for i, (units, sales) in enumerate(rows)]
        lines.append(total.format(*map(sum, zip(*rows, strict=True)), region=f"r{group}"))
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    "total",
    ["Subtotal,,{},{}", "Total,all,{},{}", "{region} Total,,{},{}", "{region},Sub-total,,7", "TOTAL:,,1,2"],
)
def test_subtotals_are_left_out_and_named(total, tmp_path):
    table = open_table(path := saved(tmp_path, report(total)))
    assert table.read()["shop"].to_list() == ["s0", "s1", "s2", "s3"] * 3
    assert all(part in finding(table.findings, "footer-rows") for part in ("3 rows", "line 6", "footer=keep"))
    assert open_table(path, "footer=keep").read().height == 15


def test_subtotals_are_found_in_every_partition(tmp_path):
    table = open_table(saved(tmp_path, report("Subtotal,,{},{}", 60)), "memory_mb=0.02")
    assert len(table.partitions) > 2
    assert table.read().height == 240


@pytest.mark.parametrize("row", ["Total,s9,5,6", "Total Recall,,5,6", "Average,s9,5,6", "subtotal,s9,5,6"])
def test_a_row_that_only_has_the_word_is_data(row, tmp_path):
    assert open_table(saved(tmp_path, report(row) + "r9,s0,1,1\n")).read().height == 16


@pytest.mark.parametrize(
    ("name", "cell", "kind"),
    [
        ("app", lambda i: f"{1 + i % 2}.{1 + i % 3}.{10 + i % 2}", "category"),
        ("version", lambda i: f"{20 + i % 2}.04.{10 + i % 3}", "category"),
        ("date", lambda i: f"{1 + i % 2}.{1 + i % 3}.10", "date"),
        ("sold", lambda i: f"0{1 + i % 2}.0{1 + i % 3}.10", "date"),
        ("sold", lambda i: f"{1 + i % 28}.{1 + i % 3}.24", "date"),
        ("sold", lambda i: f"{1 + i % 2}.{1 + i % 3}.2010", "date"),
    ],
)
def test_versions_are_not_dates(name, cell, kind, tmp_path):
    path = saved(tmp_path, f"{name},y\n" + "".join(f"{cell(i)},{i}.5\n" for i in range(40)))
    assert load_dataset(path, "y").features.inputs == {name: kind}


def with_target(folder, cells):
    return saved(folder, "x,y\n" + "".join(f"{i % 7}.5,{cell}\n" for i, cell in enumerate(cells)))


@pytest.mark.parametrize("number", [lambda i: i * 1.5, lambda i: 3 + i % 4])
def test_a_numeric_target_with_junk_does_not_become_classes(number, tmp_path):
    path = with_target(tmp_path, [f"ask{i}" if i % 5 == 4 else number(i) for i in range(100)])
    with pytest.raises(InputError, match=r"20% of its cells are not: 'ask4', .* line 6 .* number=y"):
        load_dataset(path, "y")
    for options in ({"read": "number=y"}, {"task": "regression"}):
        dataset = load_dataset(path, "y", validation=0, **options)
        assert (dataset.task, dataset.train.n_rows) == ("regression", 80)
        assert "mixed-column" not in [each.code for each in dataset.findings]
    assert load_dataset(path, "y", read="category=y").task == "multiclass"


def test_classes_may_be_numbers_and_words(tmp_path):
    assert len(load_dataset(with_target(tmp_path, [*range(2, 11), *"JQKA"] * 5), "y").classes) == 13
