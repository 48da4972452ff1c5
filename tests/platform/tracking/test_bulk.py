"""A run that is written straight into the workspace's database must be what MLflow's own client makes."""

import math
from dataclasses import replace

from worthit import tracking
from worthit.tracking import bulk


def test_a_run_written_whole_is_the_same_as_one_written_by_the_client(bare_workspace):
    store = tracking.open_store(bare_workspace)
    parent = tracking.Run.start(store, store.experiment_id("a name/with ü%"), "parent")
    seen = []
    for is_local in (True, False):
        run = bulk.child_of(
            replace(parent, store=replace(store, is_local=is_local)),
            "x'); DROP TABLE runs; --",
            5.0,
            params={"lr": 0.1, "none": None},
            tags={"ndcg@10": "high", "verdict": "improving"},
            curves={"loss": ([0, 1, 1, 5], [3.0, 2.0, 2.0, 1.0])},
        )
        assert store.client.get_run(run.id).info.status == "RUNNING"
        late = {"metrics": {"loss": 9.0, "auc": 0.5, "nan": math.nan}, "tags": {"verdict": "converged"}}
        bulk.add_to(run, "FINISHED", {"note.txt": "é"}, **late)
        stored = store.client.get_run(run.id).to_dictionary()
        info = stored["info"]
        assert info.pop("end_time") - info.pop("start_time") >= 5000
        curve = sorted((point.step, point.value) for point in store.client.get_metric_history(run.id, "loss"))
        files = [(file.path, file.file_size) for file in store.client.list_artifacts(run.id)]
        data = {key: sorted(values.items()) for key, values in stored["data"].items()}
        seen.append((repr(info).replace(run.id, "ID"), data, curve, files))
    assert seen[0] == seen[1]
    assert seen[0][1]["metrics"] == [("auc", 0.5), ("loss", 1.0)]
