import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worthit import InputError
from worthit.recommending import (
    Columns,
    Ratings,
    generate_ratings,
    load_problem,
    read_items,
    read_ratings,
)
from worthit.recommending.ratings import positions

ROWS = [
    (str(user), f"00{item}", (user * item) % 9 / 2, 1_300_000_000 + user * 86_400)
    for user in range(1, 7)
    for item in (1, 2, 4)
]
WANTED = sorted(row[:3] for row in ROWS)


def written(folder, text, name="ratings.txt", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def lines(template):
    return "".join(template.format(*row, n=n) + "\n" for n, row in enumerate(ROWS))


@pytest.mark.parametrize(
    ("text", "has_time"),
    [
        (lines("{}\t{}\t{}\t{}"), True),
        (lines("{}::{}::{}::{}"), True),
        (lines("{} {} {}").replace("\n", "\r\n"), False),
        ("userId,movieId,rating,timestamp\n" + lines("{},{},{},{}"), True),
        ("When,User Rating,Product ID,product_name,price,Customer\n" + lines("{3},{2},{1},x,9,{0}"), True),
        ("User-ID;ISBN;Book-Rating\n" + lines("{};{};{}").replace(".", ","), False),
        ("Exported ratings\n\nKunde,Ware,Note,Tag\n" + lines("{0},{1},{2},2024-03-1{0}"), True),
        ("review_id,dish,user_id,stars\n" + lines("r{n},{1},{0},{2}"), False),
        (lines("{}\t{}\t{:.3f}"), False),
        (",a,b,c\n" + lines("{n},{},{},{}"), False),
        ("user,item,value\n" + lines("{},{},{}"), False),
    ],
)
def test_layouts_give_the_same_ratings(tmp_path, text, has_time):
    ratings = read_ratings(written(tmp_path, text)).ratings
    assert sorted(ratings.frame().select("user", "item", "rating").rows()) == WANTED
    assert (ratings.times is not None) == has_time


@pytest.mark.parametrize(
    "text",
    [
        lines("{},{}"),
        lines("{0},{1},{3}"),
        "user,item,quantity\n" + lines("{},{},{}"),
        "user,item,rating\n" + lines("{},{},1"),
    ],
)
def test_logs_have_no_ratings(tmp_path, text):
    file = read_ratings(written(tmp_path, text))
    assert not file.ratings.rated
    assert len(file.ratings) == len(ROWS)
    assert [finding.code for finding in file.findings] == ["no-ratings"]


def test_columns_can_be_given(tmp_path):
    path = written(tmp_path, lines("{2},{1},{0}"))
    assert sorted(read_ratings(path, Columns(user=3, item=2, rating=1)).ratings.frame().rows()) == WANTED
    assert not read_ratings(path, Columns(user=3, item=2, rating="none")).ratings.rated
    with pytest.raises(InputError, match="two roles"):
        read_ratings(path, Columns(user=1, item=1))


def test_unusable_rows_are_counted_and_placed(tmp_path):
    file = read_ratings(written(tmp_path, "user,item,rating\n1,9,n/a\n,9,3\n" + lines("{},{},{}")))
    (finding,) = file.findings
    assert (finding.evidence["count"], len(file.ratings)) == (2, len(ROWS))
    assert "line 2" in finding.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("user,item,rating\n", "no rows"),
        ("user\n1\n2\n", "user and an item"),
        ("user,item,rating\n1,2,good\n", "numeric rating"),
    ],
)
def test_hopeless_files_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_ratings(written(tmp_path, text))


def test_ids_are_opaque_text():
    assert Ratings.of([7, "7", 7.0, "007"], [1, 2, 3, 4]).user_ids.to_list() == ["7", "007"]
    mixed = pd.DataFrame({"user": [7, "7", "007"], "item": [1.0, 2.0, 1.0], "rating": [1, 2, 3]})
    assert read_ratings(mixed).ratings.frame().rows() == [("7", "1", 1), ("7", "2", 2), ("007", "1", 3)]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3, st.none() | st.integers(0, 3)), min_size=1, max_size=40))
def test_a_repeated_pair_keeps_its_latest_rating(rows):
    by_time = sorted(rows, key=lambda row: -1 if row[3] is None else row[3])
    wanted = {(str(user), str(item)): value for user, item, value, _ in by_time}
    frame = Ratings.of(*zip(*rows, strict=True)).frame()
    assert [row[:3] for row in frame.rows()] == sorted((*pair, value) for pair, value in wanted.items())


def test_a_pair_stays_held_out_as_the_data_grows():
    frame = generate_ratings(200, 100, 5000)[0]

    def held_out(rows, seed=0):
        return set(load_problem(rows, validation=0.2, split="random", seed=seed).validation.frame().rows())

    held, part = held_out(frame), frame.sample(fraction=0.5, seed=0)
    assert held_out(part) == held & set(read_ratings(part).ratings.frame().rows())
    assert len(held) / frame.height == pytest.approx(0.2, abs=0.02)
    assert len(held & held_out(frame, seed=1)) / frame.height == pytest.approx(0.04, abs=0.01)


def test_splits_by_time_and_by_file():
    frame = generate_ratings(60, 80, 700)[0]
    by_time = load_problem(frame, validation=0.25, split="time")
    latest = frame.sort("time").tail(len(by_time.validation)).cast(pl.String).select("user", "item")
    assert set(by_time.validation.frame().select("user", "item").rows()) == set(latest.rows())
    assert len(by_time.validation) == pytest.approx(frame.height / 4, abs=1)
    given = load_problem(frame.head(500), validation=frame.slice(490).select("rating", "item", "user"))
    assert (len(given.whole), len(given.validation)) == (500, frame.height - 500)
    assert given.findings[0].evidence == {"count": 10}
    with pytest.raises(InputError, match="time column"):
        load_problem(frame.drop("time"), split="time")


@pytest.mark.parametrize(
    ("header", "template", "encoding"),
    [
        ("", "{0}|{1}|01-Jan-1995||http://films.example/{0}|{3}|{4}", "latin-1"),
        ("", "{0}::{1}::{2}", "utf-8"),
        ("title,genres,movieId\n", '"{1}",{2},{0}', "utf-8"),
    ],
)
def test_item_files_give_titles_and_genres(tmp_path, header, template, encoding):
    genres = ["Crime|Drama", "Comedy"]
    rows = [
        (f"{n:03}", f"Les Misérables, déjà {n} (1995)", genres[n % 2], n % 2, 1 - n % 2) for n in range(1, 21)
    ]
    path = written(
        tmp_path, header + "".join(template.format(*row) + "\n" for row in rows), "films.txt", encoding
    )
    items = read_items(path, pl.Series(["003", "004", "999"]))
    assert items.titles_of(pl.Series(["003", "999"])).to_list() == [rows[2][1], None]
    crime, comedy, more_crime = items.features_of(pl.Series(["002", "003", "004"]))
    assert np.linalg.norm(crime - more_crime) < 0.3 * np.linalg.norm(crime - comedy)
    assert items.findings[-1].evidence == {"count": 1}
    with pytest.raises(InputError, match="ids"):
        read_items(path, pl.Series(["x"]))


def test_ambiguous_dates_are_named_and_an_option_settles_them(tmp_path):
    path = written(tmp_path, "user,item,rating,date\n1,1,5,01/02/2024\n1,1,3,02/01/2024\n2,1,1,03/04/2024\n")
    assert read_ratings(path).findings[0].code == "unreadable-times"
    assert [read_ratings(path, read=f"dates={order}").ratings.values[0] for order in ("dmy", "mdy")] == [5, 3]


@pytest.mark.parametrize(
    ("header", "row", "words"),
    [
        ("user,item,liked\n", "{},{},{}", ("False", "True")),
        ("user,item,shop,is_recommended\n", "{},{},north,{}", ("no", "Yes")),
        ("user,item,rating\n", "{},{},{}", ("thumbs down", "thumbs up")),
        ("", "{},{},{}", ("N", "Y")),
    ],
)
def test_likes_and_dislikes_are_ratings(tmp_path, header, row, words):
    wanted = [(user, item, int(rating > 2)) for user, item, rating in WANTED]
    text = header + "".join(row.format(user, item, words[liked]) + "\n" for user, item, liked in wanted)
    ratings = read_ratings(written(tmp_path, text)).ratings
    assert sorted(ratings.frame().select("user", "item", "rating").rows()) == wanted


def test_stars_come_before_likes_and_a_version_is_no_time(tmp_path):
    text = "user,item,liked,review_score,app\n" + lines("{0},{1},yes,{2},1.{0}.10") + "9,9,yes,no,1.1.10\n"
    file = read_ratings(written(tmp_path, text))
    assert file.columns == {"user": "user", "item": "item", "rating": "review_score"}
    assert sorted(file.ratings.frame().select("user", "item", "rating").rows()) == WANTED


def test_ids_that_pandas_saved_as_floats_are_found_and_others_stay_apart():
    whole, floats = pl.Series(["7", "12", "007"]), pl.Series(["12.0", "7.0", "3.0"])
    assert positions(floats, whole).tolist() == [1, 0, -1]
    assert positions(whole, floats).tolist() == [1, 0, -1]
    assert positions(pl.Series(["7.0", "12"]), whole).tolist() == [-1, 1]
