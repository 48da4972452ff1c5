from datetime import timedelta

import pytest

from support.models import Constant
from worthit import tracking
from worthit.workspace import Workspace, copy_database, sqlite_url

pytestmark = pytest.mark.usefixtures("constant_models")


def flow_run(store, days_ago, tagged=True):
    tags = {"worthit.flow": "train"} | (
        {tracking.WORKSPACE_TAG: store.workspace.identity()} if tagged else {}
    )
    run = tracking.Run.start(store, store.experiment_id("prices"), "run", tags, seconds_ago=days_ago * 86_400)
    run.end()
    return run


def planned(store, keep):
    return [entry.run.run_id for entry in tracking.plan_pruning(store, timedelta(days=1), keep)]


def test_on_a_shared_store_only_this_workspaces_runs_go_or_count(bare_workspace, tmp_path, monkeypatch):
    tracking.open_store()
    copy_database(bare_workspace.mlflow_database, tmp_path / "team.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_url(tmp_path / "team.db"))
    ours, theirs = (tracking.open_store(Workspace(tmp_path / name)) for name in ("ours", "theirs"))
    others = [flow_run(theirs, 2), flow_run(theirs, 20), flow_run(theirs, 21, tagged=False)]
    ours.client.delete_run(flow_run(ours, 3).id)
    newest, older, untagged = flow_run(ours, 4), flow_run(ours, 5), flow_run(ours, 6, tagged=False)
    (ours.workspace.folder("reports") / f"{untagged.id}.html").touch()
    assert planned(ours, keep=1) == [older.id, untagged.id]
    tracking.prune(ours, tracking.plan_pruning(ours, timedelta(days=1), 1))
    left = ours.client.search_runs([newest.experiment_id])
    assert {run.info.run_id for run in left} == {run.id for run in [*others, newest]}


def test_a_deleted_run_does_not_count_and_a_pruned_runs_model_goes_with_it(bare_workspace):
    store = tracking.open_store()
    deleted, kept, old = (flow_run(store, days) for days in (2, 3, 4))
    store.client.delete_run(deleted.id)
    models = [tracking.log_model(Constant(1), run) for run in (kept, old)]
    assert planned(store, keep=1) == [deleted.id, old.id]
    tracking.prune(store, tracking.plan_pruning(store, timedelta(days=1), 1))
    assert [one.model_id for one in store.client.search_logged_models([kept.experiment_id])] == [
        models[0].model_id
    ]
    assert [file.parts[-3] for file in store.workspace.root.rglob("MLmodel")] == [models[0].model_id]
