"""Deployments on a server that a team shares."""

import pytest

from support.experiments import write_experiment
from worthit import InputError
from worthit.workspace import Workspace
from worthit_flows.experiment_files import read_experiment
from worthit_flows.runtime import connected


@pytest.fixture
def client(workspace):
    with connected(workspace):
        from prefect import get_client

        with get_client(sync_client=True) as client:
            yield client


def test_a_workspace_touches_only_its_own_deployments_even_after_a_move(client, tmp_path):
    from worthit_flows.scheduling.deployments import deploy, owned

    ours, theirs = Workspace(tmp_path / "ours").create(), Workspace(tmp_path / "theirs").create()
    first, second = (read_experiment(write_experiment(".", name)) for name in ("first", "second"))
    our_id, their_id = deploy(client, ours, [first])[0].id, deploy(client, theirs, [second])[0].id
    with pytest.raises(InputError, match="train/second that is not this workspace's"):
        deploy(client, ours, [second])

    moved = Workspace(ours.root.rename(tmp_path / "moved"))
    client.pause_deployment(our_id)
    edited = read_experiment(write_experiment(".", "first", '[schedule]\ncron = "@daily"'))
    assert [one.id for one in deploy(client, moved, [edited])] == [our_id]
    (deployment,) = owned(client, moved)
    assert (deployment.paused, deployment.schedules[0].schedule.cron) == (True, "@daily")

    client.update_deployment_schedule(our_id, deployment.schedules[0].id, active=False)
    deploy(client, moved, [edited])
    assert [one.active for one in owned(client, moved)[0].schedules] == [False]
    deploy(client, moved, [first])
    assert owned(client, moved)[0].schedules == []

    deploy(client, moved, [])
    assert (owned(client, moved), [one.id for one in owned(client, theirs)]) == ([], [their_id])
