"""`worthit models serve`. One server meets every kind of model, since it follows the champion of its name."""

import base64
import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.commands import WORTHIT, run_here
from support.processes import running, wait_until
from worthit import online, recommending, registry, tracking
from worthit.workspace import environment
from worthit_flows import train

pytestmark = pytest.mark.xdist_group("model server")

NAME = "served"
ROW = {"area": 80, "district": "harbour", "sold": "2024-03-01", "note": "sunny flat", "plot": {"size": 3}}
EVENT = {"city": "Oslo", "item": "tea", "price": 6.5}


def register(model, name=NAME):
    store = tracking.open_store()
    run = tracking.Run.start(store, store.experiment_id(name), "test")
    return tracking.ModelRegistry(store).register(name, model, run).version


def houses(count, seed):
    rng = np.random.default_rng(seed)
    area, district = rng.integers(30, 200, count), rng.choice(["harbour", "hill", "old town"], count)
    return pl.DataFrame(
        {
            "area": area,
            "district": district,
            "sold": (np.datetime64("2024-01-01") + rng.integers(0, 300, count)).astype(str),
            "note": [" ".join(rng.choice(["sunny", "dark", "flat", "house", "new", "old"], 5)) for _ in area],
            "plot": [{"size": size} for size in rng.random(count)],
            "price": 3.0 * area + 50 * (district == "hill") + rng.normal(0, 9, count),
        }
    )


@contextlib.contextmanager
def server(*arguments, **options):
    command = [WORTHIT, "models", "serve", *arguments, "--port", 0]
    with running(*command, stdout=subprocess.PIPE, **options) as process:
        url = process.stdout.readline().strip()
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+", url)
        with httpx.Client(base_url=url, timeout=300) as client:
            client.process = process
            yield client


@pytest.fixture(scope="module")
def tables(tmp_path_factory, prefect_url):
    """Also sets the workspace of all these tests."""
    with environment(
        {"WORTHIT_HOME": str(tmp_path_factory.mktemp("served")), "PREFECT_API_URL": prefect_url}
    ):
        models = {"linear": None, "boosted": "boosted", "outside": "sklearn.linear_model.Ridge"}
        for name, model in models.items():
            train(houses(300, 0), "price", model=model, name=name, split="random", folds=1)
        yield {name: tracking.load(name) for name in models}


@pytest.fixture(scope="module")
def client(tables):
    register(tables["linear"])
    with server(NAME, "--max-request-mb", 0.5, "--learn-every", 0, "--wait", 1) as client:
        yield client


def crown(client, model):
    version = register(model)
    wait_until(lambda: client.get("/health").json()["version"] == version)
    return version


def post(client, path, **body):
    response = client.post(path, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def assert_refused(client, path, cases):
    for body, words in cases:
        response = client.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
        assert response.status_code == 422, (body, response.text)
        assert re.search(words, response.json()["detail"]), response.text


def assert_examples_work(client, *paths):
    described = client.get("/openapi.json").json()["paths"]
    assert list(described) == [*paths, "/health"]
    for path in paths:
        post(client, path, **described[path]["post"]["requestBody"]["content"]["application/json"]["example"])


def assert_answers_as_predict(client, rows, folder):
    (file := folder / "rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    expected = [pytest.approx(row) for row in run_here("predict", NAME, file, "--json").json["predictions"]]
    assert post(client, "/predict", rows=rows)["predictions"] == expected
    assert [post(client, "/predict", rows=[row])["predictions"][0] for row in rows[:12]] == expected[:12]


def assert_no_server_error(client, path, valid):
    """Any JSON, in any field or cell, is answered or refused."""
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
    values = st.recursive(
        leaves | st.sampled_from([10**40, 1e308, "*", "^a$", "1,234", "01/02/2024"]),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
        max_leaves=4,
    )

    @settings(max_examples=60, deadline=None, derandomize=True, database=None)
    @given(st.data())
    def check(data):
        holder = body = json.loads(json.dumps(valid))
        while True:
            key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
            if not isinstance(holder[key], dict | list) or not data.draw(st.integers(0, 5)):
                break
            holder = holder[key]
        holder[key] = data.draw(values)
        assert client.post(path, content=json.dumps(body)).status_code in (200, 422), body

    check()


@pytest.mark.parametrize("model", ["boosted", "outside", "linear"])
def test_a_table_model_answers_as_predict_does(client, tables, model, tmp_path):
    crown(client, tables[model])
    odd = [
        {"area": "1,250"},
        {"area": None},
        {"district": " HILL"},
        {"district": "moon"},
        {"sold": "3 May 2024"},
    ]
    rows = [ROW | cells for cells in odd] + houses(250, 1).to_dicts()
    assert_answers_as_predict(client, rows, tmp_path)
    assert [each["code"] for each in post(client, "/predict", rows=rows)["findings"]] == ["unseen-category"]
    assert_examples_work(client, "/predict")
    with_interval = post(client, "/predict", rows=[ROW], interval=0.9)["predictions"]
    assert with_interval == tables[model].predict([ROW], interval=0.9).to_dicts()


def test_bad_input_is_refused_by_its_field(client, tables):
    crown(client, tables["linear"])
    deep = json.loads('{"a":' * 40 + "1" + "}" * 40)
    cases = [
        (b"", "^body"),
        (b'{"rows": [{"district": "\\ud800"}]}', "^body"),
        (b"[" * 100_000, "^body"),
        ({"row": [ROW]}, "rows: Field required"),
        ({"rows": []}, "^rows"),
        ({"rows": [{}]}, "^rows"),
        ({"rows": [ROW, 5]}, r"^rows\.1"),
        ({"rows": [ROW | deep]}, "^rows.*nesting"),
        ({"rows": [{"area": 80}]}, "^rows.*'district'"),
        ({"rows": [ROW | {"area": "big"}]}, "^rows.*'area'"),
        ({"rows": [ROW, ROW, ROW | {"sold": "soon"}]}, "^rows: row 3.*'sold'"),
        ({"rows": [ROW], "interval": 90}, "^interval"),
        ({"rows": [ROW], "read": {"memory_mb": "1"}}, "^read"),
    ]
    assert_refused(client, "/predict", cases)
    assert_no_server_error(client, "/predict", {"rows": [ROW, ROW]})
    assert client.post("/top", json={"users": [1]}).status_code == 404


def test_a_large_request_is_refused_before_it_has_come(client):
    assert client.post("/predict", content=iter([b" " * 2**18] * 3)).status_code == 413
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", client.base_url.port, 60)) as connection:
        connection.request("POST", "/predict", b"{", {"content-length": str(2**40)})
        assert connection.getresponse().status == 413


def test_other_pages_are_kept_out_and_its_own_needs_no_network(client):
    for header in ({"host": "shop.example"}, {"origin": "http://shop.example"}):
        assert client.post("/predict", json={"rows": [ROW]}, headers=header).status_code == 403
    links = re.findall(r'(?:src|href)="(.*?)"', client.get("/", follow_redirects=True).text)
    assert links
    assert all(re.match(r"/\w", link) and client.get(link).is_success for link in links)


def test_the_champion_is_followed_without_a_dropped_request(client, tables, tmp_path):
    first, seen, done = crown(client, tables["linear"]), [], threading.Event()

    def ask():
        while not done.wait(0.01):
            answer = post(client, "/predict", rows=[ROW])
            seen.append((answer["version"], answer["predictions"][0]["prediction"]))

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(ask) for _ in range(2)]
        try:
            second = register(tables["boosted"])
            wait_until(lambda: seen and seen[-1][0] == second)
            run_here("models", "rollback", NAME)
            wait_until(lambda: seen[-1][0] == first)
            # A champion that cannot be loaded changes nothing, until it can.
            folder = Path(tracking.locate(f"{NAME}/{second}").source)
            shutil.move(folder, tmp_path / "away")
            tracking.open_store().client.set_registered_model_alias(NAME, "champion", str(second))
            wait_until(lambda: client.get("/health").json()["problems"])
            assert seen[-1][0] == first
            shutil.move(tmp_path / "away", folder)
            wait_until(lambda: seen[-1][0] == second and not client.get("/health").json()["problems"])
        finally:
            done.set()
    assert [asker.exception() for asker in askers] == [None, None]
    by_version = {first: tables["linear"], second: tables["boosted"]}
    assert set(seen) == {(version, model.predict([ROW]).item()) for version, model in by_version.items()}


def test_a_recommender_rates_and_lists(client, tmp_path):
    model = recommending.fit_recommender(recommending.generate_ratings(60, 40, 900)[0])
    crown(client, model)
    assert_answers_as_predict(client, [{"user": 3, "item": 5}, {"user": "new", "item": "5"}], tmp_path)
    first, second, *_ = model.top(3)["item"]
    for options in ({}, {"n": 3, "repeats": True}, {"exclude": [first]}, {"only": [second], "by": "rating"}):
        assert (
            post(client, "/top", users=[3, "new"], **options)["items"]
            == model.top([3, "new"], **options).to_dicts()
        )
    folded = model.fold_in(
        [{"user": "new", "item": first, "rating": 5}, {"user": "new", "item": second, "rating": 1}]
    )
    history = {"users": ["new"], "history": [first, second], "ratings": [5, 1]}
    assert post(client, "/top", **history)["items"] == folded.top("new").to_dicts()
    cases = [
        ({"users": [3], "n": 0}, "^n"),
        ({"users": [None]}, r"^users\.0"),
        ({"users": [3], "by": "luck"}, "^by"),
        ({"users": [3], "only": ["nothing"]}, "^only"),
        ({"users": [3], "exclude": "stock.csv"}, "^exclude"),
        ({"users": [3], "history": [first]}, "^ratings"),
        ({"users": [3] * 20_000}, "^users"),
    ]
    assert_refused(client, "/top", cases)
    assert_refused(client, "/predict", [({"rows": [{"user": 3, "film": 5}]}, "^rows.*'item'")])
    assert_no_server_error(client, "/top", history | {"n": 3, "exclude": [first]})
    assert_examples_work(client, "/predict", "/top")


def test_ocr_reads_the_image_that_is_sent_and_no_path(client, examples):
    crown(client, registry.create("pipeline", "classic").weights())
    image = base64.b64encode((examples / "sign.png").read_bytes()).decode()
    assert "Harbour Walk" in post(client, "/predict", rows=[{"image": image}])["predictions"][0]["text"]
    rows = [{"path": str(examples / "sign.png")}, {"image": "AAAA"}]
    assert_refused(client, "/predict", [({"rows": [row]}, "^rows.*image") for row in rows])


def test_an_online_model_ranks_and_learns_from_feedback(client, tmp_path):
    model = online.OnlineModel(cross=["city*item"], bits=12, task="classification")
    for event in online.generate_clicks(500).select(*EVENT, "click").to_dicts():
        model.learn_one(event, event.pop("click"))
    crown(client, model)
    assert_answers_as_predict(client, [EVENT, EVENT | {"item": "jam"}], tmp_path)
    asked = {"context": {"city": "Oslo"}, "candidates": ["tea", "jam", {"item": "oil", "price": 2}]}
    answer = post(client, "/rank", **asked, explore=0.3)
    assert [tuple(each.values()) for each in answer["ranking"]] == model.rank(*asked.values())
    assert answer["choice"]["probability"] in (pytest.approx(0.1), pytest.approx(0.8))
    assert_refused(
        client, "/rank", [(asked | {"context": {"town": "Oslo"}}, "'town'"), (asked | {"label": 7}, "label")]
    )
    cases = [
        ({"label": 1}, "^event"),
        ({"event": {"note": "a " * 2**17}, "label": 1}, "^event"),
        ({"event": EVENT}, "^label"),
        ({"event": EVENT, "label": [1]}, "^label"),
    ]
    assert_refused(client, "/feedback", cases)

    # The window is one event, so the second ends that of the first.
    post(client, "/feedback", event=EVENT, event_id="a")
    post(client, "/feedback", label=1, event_id="a")
    post(client, "/feedback", event=EVENT, event_id="b")
    model.learn_one(EVENT, 1)
    learned = pytest.approx(model.predict_proba_one(EVENT)[1], rel=1e-9)
    wait_until(
        lambda: post(client, "/predict", rows=[EVENT])["predictions"][0]["probability_1"] == learned, 120
    )

    assert_examples_work(client, "/predict", "/rank", "/feedback")
    assert_no_server_error(client, "/predict", {"rows": [EVENT, EVENT]})
    assert_no_server_error(client, "/rank", asked | {"label": 1, "column": "item"})
    assert_no_server_error(client, "/feedback", {"event": EVENT, "label": 1})
    post(client, "/feedback", event=EVENT | {"last": 1}, label=0)
    wait_until(lambda: online.latest(NAME).fit.has_seen("last"), 120)


def test_acknowledged_feedback_outlives_a_kill_and_a_password_is_asked_for(tables):
    with online.learning("killed", bits=8) as model:
        model.learn_one(EVENT, 0)
    with server("killed", "--learn-every", 0) as client:
        acknowledged = 0
        while acknowledged < 20 or online.latest("killed").events == 1:
            acknowledged += post(client, "/feedback", event=EVENT, label=acknowledged % 2)["recorded"]
        acknowledged += post(client, "/feedback", event=EVENT, label=1)["recorded"]
        client.process.kill()
    with server("killed", "--learn-every", 3600, env={"WORTHIT_AUTH": "ann:secret"}) as client:
        wait_until(lambda: tracking.load("killed").events == 1 + acknowledged, 120)
        assert client.get("/health").status_code == 401
        client.auth = ("ann", "secret")
        post(client, "/feedback", event=EVENT, label=1)
        client.process.terminate()
        assert client.process.wait() == 0
    assert tracking.load("killed").events == 2 + acknowledged


def test_what_cannot_be_served_is_refused_at_once(client, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    for arguments, words in [
        (["linaer", "--port", 0], "Did you mean 'linear'"),
        ([NAME, "--port", client.base_url.port], "cannot listen"),
        ([NAME, "--host", "0.0.0.0"], "WORTHIT_AUTH"),
    ]:
        assert words in run_here("models", "serve", *arguments, code=2).stderr
