"""New rows are read with the kinds of column that training found."""

import json

import numpy as np
import pandas as pd
import pytest

from support.shop import HEADER, as_csv, dense, finding, saved, shop_rows
from worthit import InputError
from worthit.data import Features, load_dataset


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = saved(tmp_path_factory.mktemp("shop"), as_csv(shop_rows()))
    features = Features.from_json(json.loads(json.dumps(load_dataset(path, "price").features.to_json())))
    return features, dense(features.read(path)[0]), path


@pytest.mark.parametrize("count", [1, 2, 60])
def test_any_arrangement_of_the_columns(trained, count, tmp_path):
    features, X, _ = trained
    rows = shop_rows()[:count]
    for text in (
        as_csv([["new", *row[::-1]] for row in rows], ["extra", *map(str.upper, HEADER[::-1])]),
        as_csv(rows, None),
        as_csv([row[:-1] for row in rows], None),
        as_csv([row[1:-1] for row in rows], HEADER[1:-1], delimiter=";"),
    ):
        np.testing.assert_array_equal(dense(features.read(saved(tmp_path, text))[0]), X[:count])


def test_data_frames(trained):
    features, X, path = trained
    frame = pd.read_csv(path)
    for data in (
        frame,
        frame.astype(object),
        frame.assign(sold=pd.to_datetime(frame.sold)),
        frame.astype({"city": "category"}),
        frame.to_dict("records"),
    ):
        np.testing.assert_array_equal(dense(features.read(data)[0]), X)


def test_unseen_and_empty_cells_give_a_row_each(trained):
    features = trained[0]
    X = dense(
        features.read(pd.DataFrame({name: [None, None] for name in HEADER} | {"city": ["Rome", None]}))[0]
    )
    assert X.shape == (2, features.width)
    assert np.isfinite(X).all()
    assert not X[:, [name.startswith("city") for name in features.names]].any()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace("area", "size"), "lacks the column 'area'.* It has 'size'"),
        (lambda text: text.replace("1003,", "1003,,"), "line 4 of data.csv: it has 8 cells, not 7"),
        (
            lambda text: text.replace("area,change,city", "city,change,area"),
            "'area' held numbers in training",
        ),
        (lambda text: "1,2\n3,4\n", "has 2 columns, and no names that the model knows"),
    ],
)
def test_what_cannot_be_predicted_is_named(trained, edit, message, tmp_path):
    with pytest.raises(InputError, match=message):
        trained[0].read(saved(tmp_path, edit(trained[2].read_text(encoding="utf-8"))))


def test_lines_of_free_text_need_no_header(tmp_path):
    lines = [f"{['ham', 'spam'][i % 2]}\t{['see you at', 'win cash, call'][i % 2]} {i}" for i in range(30)]
    features = load_dataset(saved(tmp_path, "\n".join(lines)), 1).features
    for text in ("Ok then\n", "win cash, now\nsee you\nat ten, or not, then\n"):
        assert features.read(saved(tmp_path, text))[0].shape[0] == text.count("\n")


def test_a_newer_format_is_refused(trained):
    with pytest.raises(InputError, match="format 99"):
        Features.from_json(trained[0].to_json() | {"format": 99})


def trained_on(folder, name, cells, separator=","):
    text = f"{name}|x|y\n" + "".join(f"{cell}|{i % 7}|{i}\n" for i, cell in enumerate(cells * 10))
    features = load_dataset(saved(folder, text.replace("|", separator), "train.csv"), "y").features
    return Features.from_json(json.loads(json.dumps(features.to_json())))


@pytest.mark.parametrize("record", [",", '"",""', "Total,9", "Total,", "Subtotal,3", "Notes,", "-,-", "#1,2"])
@pytest.mark.parametrize("place", [0, 3, 6])
def test_every_record_gives_the_row_that_it_gives_alone(record, place, tmp_path):
    features = trained_on(tmp_path, "brand", ["Total", "Shell", "BP"])
    records = ["BP,1", "Shell,2", "BP,3", "BP,1", "Shell,1", "BP,1"]
    records.insert(place, record)
    X = features.read(saved(tmp_path, "brand,x\n\n" + "\n".join(records) + "\n\n"))[0]
    alone = features.read(saved(tmp_path, f"brand,x\n{record}\n"))[0]
    assert len(X) == 7
    np.testing.assert_array_equal(X[[place]], alone)


@pytest.mark.parametrize("trained", [["False", "True"], ["0", "1"], ["no", "yes"], ["N", "Y"]])
def test_true_and_false_match_in_any_spelling(trained, tmp_path):
    features = trained_on(tmp_path, "member", trained)
    wanted = features.read({"member": trained, "x": [1, 1]})[0]
    assert (wanted[0] != wanted[1]).any()
    for cells in ([False, True], [0, 1], [0.0, 1.0], ["FALSE", "TRUE"], ["No", "Yes"], ["f", "t"]):
        np.testing.assert_array_equal(features.read({"member": cells, "x": [1, 1]})[0], wanted)


@pytest.mark.parametrize(
    ("cells", "doubtful", "stray"),
    [(["01/25/2024", "03/02/2024"], "01/02/2024", "13/02/2024"), (["1234.5", "17.25"], "1,234", "1,5")],
)
def test_a_stray_row_never_changes_anothers_answer(cells, doubtful, stray, tmp_path):
    features = trained_on(tmp_path, "c", cells)

    def first(*column):
        return features.read({"c": list(column), "x": [1] * len(column)})[0][0]

    np.testing.assert_array_equal(first(doubtful, stray, cells[0]), first(doubtful))
    np.testing.assert_array_equal(first(stray, doubtful, cells[0]), first(stray))
    with pytest.raises(InputError, match="could be"):
        first(doubtful, stray)
    assert (first(doubtful, stray, stray, stray) != first(doubtful)).any()


def test_a_first_record_with_a_word_for_a_number_is_no_row_of_units(tmp_path):
    features = trained_on(tmp_path, "brand", ["Shell", "BP"])
    assert len(features.read(saved(tmp_path, "brand,x\nEsso,many\nBP,1\nBP,2\nShell,3\n"))[0]) == 4


def test_an_unseen_category_is_a_finding_and_a_rounded_id_an_error(tmp_path):
    features = trained_on(tmp_path, "shop_id", [2**60 + 1, 2**60 + 2])
    assert "row 2: '7'" in finding(
        features.read({"shop_id": [2**60 + 1, 7], "x": [1, 1]})[1], "unseen-category"
    )
    with pytest.raises(InputError, match="lost the last digits"):
        features.read(pd.DataFrame({"shop_id": [2**60 + 1, None], "x": [1, 1]}))
