"""Makes Prefect's deployments match the experiment files."""

import itertools
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import DeploymentFilter
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from worthit.errors import InputError
from worthit.workspace import Workspace
from worthit_flows.experiment_files import ExperimentFile
from worthit_flows.scheduling.log import log
from worthit_flows.scheduling.scheduled_run import flow_of


@dataclass(frozen=True)
class Deployment:
    """Each has a runner of its own, whose limit keeps its runs apart. A concurrency slot would outlast a kill."""

    id: UUID
    experiment: ExperimentFile
    runner: Runner


def deploy(client: Any, workspace: Workspace, experiments: list[ExperimentFile]) -> list[Deployment]:
    """Makes or updates a deployment of each experiment, and removes the workspace's others."""
    tag = _owner_tag(workspace)
    found = [(experiment, _existing(client, experiment, tag)) for experiment in experiments]
    deployed = [_deploy(client, experiment, existing, tag) for experiment, existing in found]
    for deployment in owned(client, workspace):
        if deployment.id not in {one.id for one in deployed}:
            client.delete_deployment(deployment.id)
            log(f"Removed the deployment {deployment.name}, whose file is no longer served.")
    return deployed


def owned(client: Any, workspace: Workspace) -> list[Any]:
    """This workspace's deployments. A team's server holds others too."""
    ours = DeploymentFilter(tags={"all_": [_owner_tag(workspace)]})
    found: list[Any] = []
    pages = (client.read_deployments(deployment_filter=ours, offset=len(found)) for _ in itertools.count())
    for page in itertools.takewhile(bool, pages):
        found += page
    return found


def _deploy(client: Any, experiment: ExperimentFile, existing: Any, tag: str) -> Deployment:
    """A pause, of the deployment or of its schedule, is kept."""
    is_paused = bool(existing and existing.paused)
    is_active = all(one.active for one in existing.schedules) if existing else True
    schedule = experiment.schedule.for_prefect()
    runner = Runner(limit=1, prefetch_seconds=0, pause_on_shutdown=False)
    deployment_id = runner.add_flow(
        flow_of(experiment),
        name=experiment.name,
        schedules=[DeploymentScheduleCreate(schedule=schedule, active=is_active)] if schedule else [],
        paused=is_paused,
        description=f"`{experiment.path}`, run by `worthit serve`.",
        tags=[tag],
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    # Otherwise the next runs appear only when Prefect's scheduler next looks.
    if schedule and is_active and not is_paused:
        client.request("POST", "/deployments/{id}/schedule", path_params={"id": deployment_id}, json={})
    return Deployment(deployment_id, experiment, runner)


def _owner_tag(workspace: Workspace) -> str:
    return f"worthit:{workspace.identity()}"


def _existing(client: Any, experiment: ExperimentFile, tag: str) -> Any:
    try:
        deployment = client.read_deployment_by_name(experiment.title)
    except ObjectNotFound:
        return None
    if tag not in deployment.tags:
        raise InputError(
            f"{experiment.path}: name: Prefect has a deployment {experiment.title} that is not this workspace's. "
            "Choose another name, or delete that deployment."
        )
    return deployment
