import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.models import Constant
from worthit import InputError, WorthitError, tracking

pytestmark = pytest.mark.usefixtures("constant_models")


@pytest.fixture
def store(bare_workspace):
    return tracking.open_store()


def start(store, name="prices"):
    return tracking.Run.start(store, store.experiment_id(name), "run")


def register(store, value, name="prices"):
    model = Constant(value)
    return tracking.ModelRegistry(store).register(name, model, start(store), model.challenge)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(max_size=300) | st.text("a./@ \\", max_size=6))
def test_mlflow_takes_any_text_as_a_key(text):
    from mlflow.utils.validation import _validate_length_limit, _validate_metric_name

    _validate_metric_name(key := tracking.safe_key(text))
    _validate_length_limit("key", 250, key)


def test_keys_stay_readable_and_distinct():
    assert [tracking.safe_key(key) for key in ("validation/loss", "ndcg@10")] == [
        "validation/loss",
        "ndcg_at_10",
    ]
    assert tracking.safe_key("price ($)") != tracking.safe_key("price (€)")


def test_runs_that_log_one_new_dataset_at_once_all_get_it(store):
    runs, together = [start(store) for _ in range(4)], threading.Barrier(4, timeout=20)

    def log(run):
        for number in range(10):
            together.wait()
            run.log_dataset("houses.csv", f"digest{number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(log, runs))
    assert [len(store.client.get_run(run.id).inputs.dataset_inputs) for run in runs] == [10] * 4


def test_a_thinned_curve_keeps_its_ends_and_its_spike(store):
    values, run = np.linspace(1, 0, 10_000), start(store)
    values[4321] = 9
    run.log(curves={"loss": (range(10_000), values)})
    kept = [point.step for point in store.client.get_metric_history(run.id, "loss")]
    assert len(kept) <= 320
    assert {0, 4321, 9999} <= set(kept)


def test_a_curve_that_was_sent_live_ends_with_as_many_points_as_mlflow_draws(store):
    log = tracking.TrialLog(start(store), "trial", {}, {})
    steps = np.arange(6000)
    smooth, noisy = 1e-3 + np.exp(-steps / 9), np.random.default_rng(0).normal(size=len(steps))
    for stop in range(200, 6001, 200):
        log.curves = {"smooth": (steps[:stop], smooth[:stop]), "noisy": (steps[:stop], noisy[:stop])}
        log.send_curves()
    log.fail(ValueError(), "It ends here.")
    drawn = {
        key: np.array(
            sorted((one.step, one.value) for one in store.client.get_metric_history(log.run().id, key))
        )
        for key in ("smooth", "noisy")
    }
    assert max(map(len, drawn.values())) <= 320
    assert np.interp(steps, *drawn["smooth"].T) == pytest.approx(smooth, rel=0.05)
    assert {noisy.min(), noisy.max()} <= set(drawn["noisy"][:, 1])


def test_what_mlflow_would_mangle_is_left_out(store):
    run = start(store)
    run.log(
        curves={"loss": ([0, 1, 2], [2.0, np.inf, np.nan])},
        params={"url": "http://a:s3cret@b", "long": "x" * 9999},
    )
    assert [point.value for point in store.client.get_metric_history(run.id, "loss")] == [2.0]
    assert store.client.get_run(run.id).data.params["url"] == "http://***@b"


def test_a_deleted_experiment_does_not_block_its_name(store):
    store.client.delete_experiment(first := store.experiment_id("prices"))
    assert [first] != [store.experiment_id("prices")] == store.experiment_ids("prices")


def test_champions_are_chosen_promoted_and_rolled_back(store):
    entries = [register(store, value) for value in (3, 2, 5, 1)]
    assert [(one.version, one.promoted, one.champion) for one in entries] == [
        (1, True, 1),
        (2, True, 2),
        (3, False, 2),
        (4, True, 4),
    ]
    models = tracking.ModelRegistry(store)
    assert [tracking.load(name).value for name in ("prices", "prices/3", "prices@champion")] == [1, 5, 1]
    models.promote("prices", 3)
    assert [models.rollback("prices") for _ in range(3)] == [4, 2, 1]
    assert tracking.load("prices").value == 3
    with pytest.raises(InputError, match="no earlier champion"):
        models.rollback("prices")
    with pytest.raises(InputError, match="Choose from: 4, 3, 2, 1"):
        models.promote("prices", 9)
    with pytest.raises(InputError, match="Did you mean 'prices'"):
        tracking.load("price")


def test_the_first_version_is_champion_even_if_doubtful(store):
    entry = register(store, 10)
    assert (entry.promoted, entry.doubtful) == (True, True)


def test_a_model_that_fails_to_save_is_never_visible(store, monkeypatch):
    register(store, 3)
    monkeypatch.setattr(Constant, "save", lambda self, folder: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        register(store, 1)
    assert [version.version for version in tracking.ModelRegistry(store).versions("prices")] == [1]


def test_the_best_of_simultaneous_challengers_ends_as_champion(store):
    with ThreadPoolExecutor(4) as pool:
        entries = list(pool.map(lambda value: register(store, value), [4, 1, 3, 2]))
    assert sorted(entry.version for entry in entries) == [1, 2, 3, 4]
    assert tracking.load("prices").value == 1


@pytest.mark.parametrize("name", ["it's", "both ' and \"", "<b>prix €</b>".replace("/", ""), "a b (2)"])
def test_a_name_stays_text(store, name):
    tracking.check_name(name)
    register(store, 2, "other")
    register(store, 1, name)
    assert [version.name for version in tracking.ModelRegistry(store).versions(name)] == [name]
    assert tracking.load(f"{name}/1").value == 1


@pytest.mark.parametrize("name", ["", " a", "../up", "a@b", "a:b", "x" * 300, "a\nb"])
def test_a_name_that_the_registry_cannot_hold_is_refused(name):
    with pytest.raises(InputError, match="cannot name a model"):
        tracking.check_name(name)


def test_a_copied_workspace_stands_alone(store, tmp_path, monkeypatch):
    import mlflow.pyfunc

    register(store, 3)
    (run := start(store)).log_text("note.txt", "kept")
    shutil.copytree(store.workspace.root, copy := tmp_path / "a 100% odd? é#" / "home")
    shutil.rmtree(store.workspace.root)
    monkeypatch.setenv("WORTHIT_HOME", str(copy))
    assert tracking.load("prices").value == 3
    moved = tracking.open_store()
    assert [file.path for file in moved.client.list_artifacts(run.id)] == ["note.txt"]
    register(moved, 2)
    assert sorted(path.name for path in tmp_path.iterdir()) == [copy.parent.name]
    served = mlflow.pyfunc.load_model(moved.client.get_model_version_download_uri("prices", "1"))
    assert served.predict(pd.DataFrame({"x": [1]}))["prediction"].tolist() == [3]


def test_looking_for_a_model_leaves_no_workspace_behind(bare_workspace):
    with pytest.raises(InputError, match="no runs yet"):
        tracking.load("prices")
    assert not bare_workspace.root.exists()


def test_an_unreachable_server_is_named_without_its_password(bare_workspace, monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:s3cret@127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(WorthitError, match=r"Cannot reach the MLflow server at http://\*\*\*@127"):
            tracking.open_store()
