import io
import os
import sys
from pathlib import Path

import httpx
import polars as pl
import pytest

from support.orders import generate_orders
from support.processes import serving
from worthit import tracking
from worthit.recommending import generate_ratings
from worthit_flows import evaluate, recommender_compare, recommender_fit

RATINGS, FILMS = generate_ratings(200, 64, 4000)
RATINGS, FILMS = (
    frame.with_columns(pl.col("item").cast(pl.String).str.zfill(4)) for frame in (RATINGS, FILMS)
)
QUICK = "bayesian:epochs=20"

SIGN_RULE = """
from dataclasses import dataclass
import numpy as np
from worthit import hookimpl
from worthit.training import Rule

@dataclass(frozen=True, kw_only=True)
class Clipped(Rule):
    name = "clipped"

    def update(self, weight, gradient, state, rate, step):
        return weight - rate * np.tanh(gradient), state

@hookimpl
def register_optimizers():
    return [Clipped]
"""


@pytest.fixture
def files(workspace):
    RATINGS.write_csv("ratings.csv")
    FILMS.with_columns(title="=" + pl.col("title") + " <b>$").write_csv("films.csv")


def table(output):
    return pl.read_csv(io.StringIO(output.stdout), infer_schema=False)


def codes(result):
    return [finding["code"] for finding in result["findings"]]


def test_fit_then_top_similar_and_predict(cli, files):
    result = cli(
        "recommender", "fit", "ratings.csv", "--items", "films.csv", "--name", "films", "--json"
    ).json
    assert [(run["name"], run["verdict"]) for run in result["runs"]] == [
        ("bayesian", "converged"),
        ("popular", "converged"),
    ]

    lists = table(cli("recommender", "top", "films", "--all", "-n", 100))
    assert lists.columns == ["user", "item", "rank", "score", "title"]
    # The kept model has seen the held-out ratings too.
    assert lists.height == 200 * RATINGS["item"].n_unique() - RATINGS.height
    assert lists.join(RATINGS.cast(pl.String), on=["user", "item"]).is_empty()
    assert lists["title"][0].startswith("'=Made-up")

    mine = table(cli("recommender", "top", "films", "--user", "me", "--rated", "0001=5", "--rated", "0002=1"))
    assert set(mine["fallback"]) == {"folded-in"}
    assert {"0001", "0002"}.isdisjoint(mine["item"])
    assert len(cli("recommender", "similar", "films", "--item", "0003", "-n", 4, "--json").json["items"]) == 4

    Path("pairs.csv").write_text("note,ITEM,User\nx,0001,1\nx,1,1\nx,0002,\n")
    predicted = cli("predict", "films", "pairs.csv")
    assert table(predicted)["fallback"].to_list() == [None, "new-item", "new-user"]
    assert "2 of 3" in predicted.stderr
    Path("strangers.csv").write_text("user,item\na,1\nb,2\n")
    assert "leading zeros" in cli("predict", "films", "strangers.csv", code=2).stderr
    assert "--all" in cli("recommender", "top", "films", code=2).stderr
    assert "ITEM=NUMBER" in cli("recommender", "top", "films", "--user", 1, "--rated", "0001", code=2).stderr


def test_compare_records_curves_and_survives_a_diverging_trial(cli, files, mlflow_client):
    Path("clipped.py").write_text(SIGN_RULE)
    sweep = ["--recommender", "als:rank=1,4", "--recommender", "joint", "--epochs", 10, "--split", "time"]
    optimizers = ["--optimizer", "clipped", "--optimizer", "minibatch:lr=1000", "--plugin", "clipped.py"]
    result = cli("recommender", "compare", "ratings.csv", *sweep, *optimizers, "--json").json
    *sound, diverged = result["runs"]
    assert (len(sound), diverged["verdict"], sound[-1]["name"]) == (4, "diverged", "popular")
    assert "rule-not-compiled" not in codes(result)
    assert [run["metrics"]["rmse"] for run in sound] == sorted(run["metrics"]["rmse"] for run in sound)
    logged = mlflow_client.get_run(result["best"]).data.metrics
    assert {"rmse", "mae", "ndcg", "recall", "coverage", "train/loss"} <= logged.keys()
    assert len(mlflow_client.get_metric_history(result["best"], "validation/loss")) > 10
    assert "popular" in Path(result["report"]).read_text()
    assert (
        "--items" in cli("recommender", "compare", "ratings.csv", "--recommender", "content", code=2).stderr
    )
    failed = cli(
        "recommender", "fit", "ratings.csv", "--optimizer", "minibatch:lr=1000", "--name", "bad", code=1
    )
    assert "Diverged" in failed.stderr
    assert not mlflow_client.search_registered_models()


def test_a_worse_version_does_not_become_champion(workspace):
    def promoted(data, recommender):
        return recommender_fit(
            data, recommender=recommender, validation=0.2, name="films"
        ).registration.promoted

    early = RATINGS.sample(fraction=0.6, seed=0)
    assert promoted(early, QUICK)
    # The champion has learned from every one of these pairs, and is still judged fairly.
    assert not promoted(early, "popular")
    assert promoted(early, QUICK)
    assert evaluate("films", RATINGS).rows == RATINGS.height - early.height
    assert promoted(RATINGS, QUICK)
    assert not promoted(
        RATINGS.with_columns(pl.col("rating").shuffle(0)).with_columns(rating=5 - pl.col("rating") % 2),
        "popular",
    )


def test_a_handful_of_ratings_still_gives_a_model(workspace):
    for rows in (3, 40):
        assert recommender_fit(RATINGS.gather_every(7).head(rows), name=f"few{rows}").registration.promoted


def test_with_nothing_held_out_there_is_no_score(workspace):
    result = recommender_fit(RATINGS.drop("rating"), validation=0)
    assert (result.chosen.estimate, "ndcg" in result.chosen.metrics) == (None, False)
    assert "nothing held out" in result.summary()


def test_dask_sums_the_gradient_of_joint(workspace, mlflow_client):
    pytest.importorskip("distributed")
    here, there = (
        recommender_fit(RATINGS, optimizer="lbfgs", epochs=5, executor=name) for name in ("serial", "dask")
    )
    assert there.runs[0].metrics["rmse"] == pytest.approx(here.runs[0].metrics["rmse"])
    assert mlflow_client.get_run(there.best).data.metrics["executor/transfer_seconds"] > 0


def test_a_log_is_ranked_by_ndcg_and_must_beat_popularity(workspace):
    views = generate_ratings(1500, 200, 20_000)[0].select("user", "item")
    result = recommender_compare(views, name="views")
    assert (result.metric, [run.name for run in result.runs]) == ("ndcg", ["neighbours", "popular"])
    assert tracking.load("views").top(1).height == 10
    assert recommender_fit(views, name="views").registration.promoted
    shuffled = recommender_fit(views.with_columns(pl.col("item").shuffle(0)), name="views").registration
    assert not shuffled.promoted
    assert "shuffled" in shuffled.reason


def test_a_shop_is_scored_on_its_future_evaluated_and_listed_on_a_schedule(cli):
    orders = generate_orders(400, 150, 14_000)
    orders.head(12_600).write_csv("orders.csv")
    result = cli("recommender", "fit", "orders.csv", "--name", "shop", "--json").json
    runs = {run["name"]: run for run in result["runs"]}
    assert (result["split"]["name"], set(runs)) == (
        "time",
        {"neighbours", "best-sellers", "buy-again", "popular"},
    )
    promise = runs["neighbours"]["estimate"]
    assert promise["low"] < runs["neighbours"]["metrics"]["ndcg"] < promise["high"]
    assert "long histories" in Path(result["report"]).read_text(encoding="utf-8")

    later, grown = (evaluate("shop", rows, metric="ndcg-repeats") for rows in (orders.tail(1400), orders))
    assert later.estimate == grown.estimate
    assert evaluate("shop", orders).promised.value == promise["value"]
    assert "later rows" in cli("evaluate", "shop", "orders.csv", code=2).stderr

    Path("sold-out.txt").write_text("")
    Path("lists.toml").write_text(
        'flow = "recommender-top"\nmodel = "shop"\nall = true\nrepeats = true\n'
        'exclude = "sold-out.txt"\noutput = "lists.csv"\n'
    )
    rows = cli("run", "lists.toml", "--json").json["rows"]
    assert cli("run", "lists.toml", "--json").json["unchanged"]
    before = pl.read_csv("lists.csv")
    assert not before.join(orders, left_on=["user", "item"], right_on=["customer", "item"]).is_empty()
    Path("sold-out.txt").write_text(f"{before['item'][0]}\n")
    cli("run", "lists.toml")
    after = pl.read_csv("lists.csv")
    assert (after.height, before["item"][0] in after["item"]) == (rows, False)
    Path("sold-out.txt").write_text("sku\nX-1\n")
    assert (
        "Nothing was excluded"
        in cli("recommender", "top", "shop", "--user", 1, "--exclude", "sold-out.txt").stderr
    )


def test_a_learning_curve_says_that_sparse_ratings_need_more(cli, files):
    arguments = "ratings.csv", "--recommender", QUICK, "--repeats", 1, "--forecast", 20_000
    result = cli("recommender", "learning-curve", *arguments, "--json").json
    assert (result["verdict"], result["split"]["name"]) == ("more-data-helps", "time")
    assert result["estimate"]["value"] ** 2 / 2 == pytest.approx(
        result["points"][-1]["validation_loss"], rel=0.05
    )
    assert (
        result["forecast"][0]["loss"]
        < result["points"][-1]["validation_loss"]
        < result["points"][0]["validation_loss"]
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--recommender", "content"], "--items"),
        (["--recommender", "als:rank=2,4"], "compare"),
        (["--recommender", "als", "--optimizer", "adam"], "joint"),
        (["--optimizer", "adamm"], "adam"),
        (["--user-column", "usr"], "user"),
        (["--validation", "1.5"], "fraction"),
        (["--metric", "auc"], "two classes"),
        (["--metric", "ndcg-repeats"], "had before"),
    ],
)
def test_bad_options_are_explained(cli, files, arguments, cause):
    assert cause in cli("recommender", "fit", "ratings.csv", *arguments, code=2).stderr


def test_mlflow_serves_ratings_and_lists(workspace, mlflow_client):
    recommender_fit(
        RATINGS.rename({"user": "userId"}), items=FILMS, recommender=QUICK, validation=0, name="films"
    )
    model, scripts = tracking.load("films"), Path(sys.executable).parent
    env = {
        "MLFLOW_TRACKING_URI": mlflow_client.tracking_uri,
        "PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}",
    }
    command = [
        scripts / "mlflow",
        "models",
        "serve",
        "-m",
        "models:/films@champion",
        "--env-manager",
        "local",
    ]
    with serving(*command, health="/ping", env=env) as url:

        def ask(*records, **params):
            reply = httpx.post(
                f"{url}/invocations", json={"dataframe_records": records, "params": params}, timeout=120
            )
            assert reply.is_success, reply.text
            return pl.DataFrame(reply.json()["predictions"])

        rated = ask({"user": 1, "item": "0003"}, {"user": "x", "item": "0003"})
        assert rated.rows() == model.rate([1, "x"], ["0003"] * 2).rows()
        assert ask({"userId": "7"}, top=3).rows() == model.top(7, 3).rows()
        assert set(ask({"user": "x", "item": "0001", "rated": 5}, top=3, by="rating")["fallback"]) == {
            "folded-in"
        }
