"""Files that are copied, written again or only look alike: each event counts once."""

import gzip
import random
import shutil
import tempfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.streams import append, as_csv, as_json_lines, assert_same_model, clicks, taught
from worthit.online import file_reading, latest, learn_stream

pytestmark = pytest.mark.usefixtures("bare_workspace")

EVENTS = clicks(2400)
FILE = Path("events.csv")


def learn(stream=FILE, name="m", **options):
    return learn_stream(stream, target="click", name=name, bits=12, **options)


def counts(*versions, render=as_csv):
    """How many events are learned from each version of one file."""
    return [FILE.write_text(render(events)) and learn().events for events in versions]


def assert_learned(events, name="m"):
    assert_same_model(latest(name), taught(events, bits=12))


@pytest.mark.parametrize(
    "names", [("events.csv-20240101", "events.csv-20240102"), ("monday.csv", "tuesday.csv")]
)
def test_a_daily_file_that_begins_like_another(names):
    (folder := Path("in")).mkdir()
    (folder / names[0]).write_text(as_csv(EVENTS[:1300]))
    learn(folder)
    (folder / names[1]).write_text(as_csv(EVENTS[:300] + EVENTS[1300:]))
    [finding] = learn(folder).findings
    assert (finding.code, finding.evidence, learn(folder).events) == ("repeated-events", {"count": 300}, 0)
    assert_learned(EVENTS)


@pytest.mark.parametrize("render", [as_csv, as_json_lines])
@pytest.mark.parametrize(
    ("versions", "learned"),
    [
        ([[(0, 2000)], [(0, 50)], [(0, 2100)]], [2000, 0, 100]),
        ([[(0, 2000)], [(0, 2)], [(0, 900)], [(0, 1999)], [(0, 2100)]], [2000, 0, 0, 0, 100]),
        ([[(0, 8)], [(0, 3)], [(0, 12)]], [8, 0, 4]),
        ([[(0, 1300)], [(0, 300), (1300, 2400)]], [1300, 1100]),
        ([[(0, 1000)], [(700, 800)], [(700, 1700)], [(1600, 2400)]], [1000, 0, 700, 700]),
        ([[(0, 1000)], [(1000, 1200), (0, 1000)], [(1200, 1500), (1000, 1200), (0, 300)]], [1000, 200, 300]),
        ([[(0, 1000)], [(0, 200), (230, 600), (640, 1100)]], [1000, 100]),
        ([[(0, 1000)], [(0, 500), (1000, 1050), (500, 1000)]], [1000, 50]),
        ([[(0, 1000)], [(1000, 2000)], [(0, 2400)]], [1000, 1000, 400]),
    ],
    ids=["cut", "cuts", "tiny", "same start", "rolling", "newest first", "deleted", "inserted", "joined"],
)
def test_an_export_that_is_written_again(versions, learned, render):
    exports = [[event for start, end in parts for event in EVENTS[start:end]] for parts in versions]
    assert counts(*exports, render=render) == learned
    assert_learned(EVENTS[: sum(learned)])


def test_an_export_in_another_order_or_with_other_line_endings():
    assert counts(EVENTS[:1000], random.Random(0).sample(EVENTS[:1100], 1100)) == [1000, 100]
    FILE.write_bytes(as_csv(EVENTS[:1200]).replace("\n", "\r\n").encode("utf-8-sig"))
    assert learn().events == 100


@pytest.mark.parametrize("rate", [0.5, 0.02])
def test_events_that_are_alike_by_chance_are_new(rate):
    chance = random.Random(0)
    events = [
        {"user": chance.choice("ab"), "item": "tea", "price": 1, "click": int(chance.random() < rate)}
        for _ in range(9000)
    ]
    assert counts(events[:3000], events[3000:6000], events[5000:8000], events[5000:5400]) == [
        3000,
        3000,
        2000,
        0,
    ]


def test_small_daily_files_that_are_equal_are_all_learned():
    (folder := Path("in")).mkdir()
    for day in (1, 2, 3):
        (folder / f"events.csv-2024010{day}").write_text(as_csv(EVENTS[:3]))
        assert learn(folder).events == 3


def test_a_large_file_is_known_by_a_sample_of_its_lines(monkeypatch):
    monkeypatch.setattr(file_reading, "MANY_LINES", 128)
    monkeypatch.setattr(file_reading, "BLOCK_BYTES", 5000)
    assert counts(EVENTS[:2000], EVENTS[:1001], EVENTS[:2100], EVENTS[777:2400]) == [2000, 0, 100, 300]
    assert_learned(EVENTS)


def test_a_table_that_is_written_again():
    for start, end, new in ((0, 500, 500), (0, 800, 300), (700, 1000, 200), (1000, 1300, 300)):
        pl.DataFrame(EVENTS[start:end]).write_parquet("events.parquet")
        assert learn("events.parquet").events == new
    assert_learned(EVENTS[:1300])


@settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.sampled_from(["grow", "grow", "call", "rename", "truncate", "compress", "copy", "rewrite"]),
        max_size=12,
    )
)
def test_any_history_of_a_folder(history):
    folder, written, own = Path(tempfile.mkdtemp(dir=".")), 60, 0
    (file := folder / "events.csv").write_text(as_csv(EVENTS[:written]))
    for turn, action in enumerate(history, 1):
        if action in ("rename", "truncate"):
            (shutil.move if action == "rename" else shutil.copy)(file, f"{file}.{turn}")
            own = written
        if action in ("grow", "rename", "truncate"):
            written += 60
            file.write_text(as_csv(EVENTS[own:written]))
        for old in folder.glob("events.csv.*[0-9]") if action == "compress" else ():
            Path(f"{old}.gz").write_bytes(gzip.compress(old.read_bytes()))
            old.unlink()
        if action == "copy":
            shutil.copy(file, folder / f"{'az'[turn % 2]} copy {turn}.csv")
        if action == "rewrite":
            file.write_text(as_csv(EVENTS[own : own + 45]))
        if action in ("call", "rewrite"):
            learn(folder, folder.name)
            append(file, as_csv(EVENTS[own + 45 : written], header=False) if action == "rewrite" else "")
    assert learn(folder, folder.name).total_events == written


@pytest.mark.parametrize("total", ["Total,,{}", "Total,all,{}"])
def test_a_row_of_totals_that_arrives_alone(total):
    amounts = [row % 7 + 0.5 for row in range(200)]
    FILE.write_text("shop,item,click\n" + "".join(f"Oslo,tea,{amount}\n" for amount in amounts))
    learn()
    append(FILE, total.format(sum(amounts)) + "\n")
    outcome = learn()
    assert (outcome.events, outcome.malformed) == (0, 1)
    append(FILE, "Oslo,tea,2.5\n")
    assert learn().events == 1


def test_the_decimal_mark_is_settled_once():
    def rows(*prices):
        return "".join(f"u1;tea;{price};{index % 2}\n" for index, price in enumerate(prices))

    FILE.write_text("user;item;price;click\n" + rows("1,234.5", "12.25", "0.5"))
    learn()
    append(FILE, rows("1,234", "2,500"))
    learn()
    Path("other.csv").write_text(
        "user\titem\tprice\tclick\n" + rows("0,75", "1,234", "1.234").replace(";", "\t")
    )
    learn("other.csv")
    prices = [(1234.5, 0), (12.25, 1), (0.5, 0), (1234, 0), (2500, 1), (0.75, 0), (1.234, 1), (1234, 0)]
    assert_learned([{"user": "u1", "item": "tea", "price": price, "click": click} for price, click in prices])
    model = latest("m")
    Path("new.csv").write_text("user;item;price\nu1;tea;1,234\n")
    expected = model.predict_proba_one({"user": "u1", "item": "tea", "price": 1234})[1]
    assert next(model.predict_file("new.csv"))["probability_1"][0] == pytest.approx(expected)
    assert model.predict_proba_one({"user": "u1", "item": "tea", "price": "1,234"})[1] == expected


def test_a_guessed_decimal_mark_is_named():
    FILE.write_text("user;item;price;click\nu1;tea;1,234;0\nu2;jam;2,500;1\n")
    assert [finding.code for finding in learn().findings] == ["decimal-guessed"]


@pytest.mark.parametrize("zeros", [1000, 5000])
@pytest.mark.parametrize("amount", [float, round])
def test_amounts_after_a_long_run_of_zeros(zeros, amount):
    events = [EVENTS[0] | {"click": 0}] * zeros + [
        e | {"click": amount(5 * e["price"])} for e in EVENTS[:600]
    ]
    assert counts(events[:zeros], events) == [zeros, 600]
    assert latest("m").task == "regression"
    assert latest("m").predict_one(EVENTS[0] | {"price": 10}) == pytest.approx(50, abs=8)
    assert_learned(events)
