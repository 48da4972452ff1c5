"""Makes Prefect's deployments match the experiment files."""

import hashlib
import itertools
import secrets
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectNotFound
from pydantic import ValidationError

from worthit.errors import InputError
from worthit.storage import write_text
from worthit.workspace import Workspace
from worthit_flows.experiment_files import Experiment
from worthit_flows.scheduling.log import log

# The only thing that Prefect can ask of a run. What runs is decided by the files on this machine.
_PARAMETERS = {
    "title": "Parameters",
    "type": "object",
    "properties": {
        "force": {
            "title": "force",
            "type": "boolean",
            "default": False,
            "position": 0,
            "description": "Run even if data, options and plugin code are unchanged.",
        }
    },
    "additionalProperties": False,
}


def deploy(client: Any, workspace: Workspace, experiments: list[Experiment]) -> dict[UUID, Experiment]:
    """Makes or updates a deployment of each experiment, and removes the workspace's others."""
    tag = _owner_tag(workspace)
    plans = [(one, _schedules(one), _existing(client, one, tag)) for one in experiments]
    deployed = {}
    for experiment, schedules, existing in plans:
        version = hashlib.sha256(repr((experiment.path, experiment.schedule)).encode()).hexdigest()[:12]
        if existing and existing.version == version:
            deployed[existing.id] = experiment
            continue
        deployment_id = client.create_deployment(
            client.create_flow_from_name(experiment.flow),
            experiment.name,
            version=version,
            schedules=schedules,
            description=f"`{experiment.path}`, run by `worthit serve`.",
            tags=[tag],
            parameter_openapi_schema=_PARAMETERS,
            enforce_parameter_schema=True,
        )
        # Otherwise the next runs appear only when Prefect's scheduler next looks.
        if schedules and not (existing and existing.paused):
            client.request("POST", "/deployments/{id}/schedule", path_params={"id": deployment_id}, json={})
        deployed[deployment_id] = experiment
    for deployment in owned(client, workspace):
        if deployment.id not in deployed:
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


def _owner_tag(workspace: Workspace) -> str:
    """The workspace's identity is kept in it, so that it survives a move."""
    file = workspace.root / "identity"
    if not file.exists():
        write_text(file, secrets.token_hex(4))
    return f"worthit:{file.read_text()}"


def _existing(client: Any, experiment: Experiment, tag: str) -> Any:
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


def _schedules(experiment: Experiment) -> list[DeploymentScheduleCreate]:
    wanted = experiment.schedule
    try:
        if wanted.cron:
            schedule = CronSchedule(cron=wanted.cron, timezone=wanted.timezone)
        elif wanted.interval:
            # Counted from a Monday's midnight. With no anchor, serving again would shift the times.
            anchor = datetime(2024, 1, 1, tzinfo=ZoneInfo(wanted.timezone))
            length = timedelta(seconds=wanted.interval)
            schedule = IntervalSchedule(interval=length, anchor_date=anchor, timezone=wanted.timezone)
        else:
            return []
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{experiment.path}: schedule.{first['loc'][0]}: {first['msg']}") from None
    return [DeploymentScheduleCreate(schedule=schedule)]
