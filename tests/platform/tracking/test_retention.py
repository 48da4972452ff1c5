from datetime import timedelta
from pathlib import Path

import pytest

from support.streams import append, as_csv, clicks
from worthit import tracking
from worthit.online import OnlineModel, learning
from worthit.tracking import pruning, retention


def test_the_series_that_is_kept_grows_with_the_logarithm():
    kept = set()
    for newest in range(1, 20_000):
        kept = {version for version in {*kept, newest} if retention.is_kept(version, newest)}
        assert kept >= set(range(max(1, newest - 4), newest + 1))
        assert len(kept) <= 5 + newest.bit_length()
    assert min(kept) < 10_000


@pytest.mark.usefixtures("bare_workspace")
def test_thinning_frees_files_and_spares_what_users_chose(monkeypatch):
    monkeypatch.setattr(retention, "is_kept", lambda version, newest: version == newest)
    store = tracking.open_store()
    registry = tracking.ModelRegistry(store)
    # As release 0.1.0 registered it: unmarked.
    (first := OnlineModel(bits=8)).learn_one({"item": "tea"}, 1)
    registry.register("m", first, tracking.Run.start(store, store.experiment_id("m"), "old"), None)
    for version in range(2, 7):
        with learning("m", bits=8) as model:
            model.learn_one({"item": "tea"}, version % 2)
        if version == 2:
            store.client.set_registered_model_alias("m", "mine", "2")
        if version == 4:
            registry.promote("m", 4)
    assert [version.version for version in registry.versions("m")] == [6, 4, 2, 1]
    assert len(list(store.workspace.root.glob("artifacts/**/online-model.npz"))) == 4
    assert len(store.client.search_runs([store.experiment_id("m")])) == 4
    assert tracking.load("m@mine").events == 1


def test_a_streams_old_runs_go_by_themselves_and_its_old_versions_by_command(cli, monkeypatch):
    for module in (retention, pruning):
        monkeypatch.setattr(module, "LATEST_RUNS", 1)
    monkeypatch.setattr(retention, "_SURPLUS_RUNS", 3)
    for call, new in enumerate((20, 0, 20, 0)):
        append(Path("events.csv"), as_csv(clicks(new, seed=call), header=not call))
        cli("online", "events.csv", "--target", "click", "--name", "m", "--bits", "8")
    store = tracking.open_store()
    flows = store.client.search_runs([store.experiment_id("m")], "tags.`worthit.flow` = 'online'")
    assert [run.data.metrics["events"] for run in flows] == [0, 20, 20]
    tracking.prune(store, tracking.plan_pruning(store, timedelta(0), 0))
    assert [version.version for version in tracking.ModelRegistry(store).versions("m")] == [2]
    assert len(list(store.workspace.root.glob("artifacts/**/online-model.npz"))) == 1
    assert tracking.load("m").events == 40
