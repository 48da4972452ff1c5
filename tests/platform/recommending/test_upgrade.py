"""`stored` holds two models that worthit 0.1.0 fitted to generated ratings, and the answers that it gave."""

import json
from pathlib import Path

import polars as pl
import pytest

from worthit.recommending import RANKINGS, RecommenderModel

STORED = Path(__file__).with_name("stored")
USERS = [1, 2, "me", "stranger"]


def close_to(cell):
    return pytest.approx(cell, rel=1e-5) if isinstance(cell, float) else cell


def answers(model):
    found = {by: model.top(USERS, 3, by) for by in (RANKINGS if model.scale else ("likely", "popularity"))}
    found["similar"] = model.similar(3, 3)
    more = pl.DataFrame({"user": ["1", "you"], "item": [20, 4], "rating": [5, 2]})
    found["folded"] = model.fold_in(more).top([1, "you"], 3)
    if model.scale:
        found["rate"] = model.rate(USERS, [1, 23, 2, "x"])
    return {key: list(map(list, frame.rows())) for key, frame in found.items()}


@pytest.mark.parametrize("name", ["ratings", "log"])
def test_a_model_of_the_first_release_gives_the_same_answers_also_when_saved_again(name, tmp_path):
    given = json.loads((STORED / "answers.json").read_text())[name]
    wanted = {key: [list(map(close_to, row)) for row in rows] for key, rows in given.items()}
    model = RecommenderModel.load(STORED / name)
    assert answers(model) == wanted
    model.save(tmp_path)
    assert answers(RecommenderModel.load(tmp_path)) == wanted
    assert model.top(1, 100, repeats=True).height == model.catalogue.n_rated
