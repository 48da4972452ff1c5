"""The next runs and the last outcome of each served experiment."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from worthit.errors import InputError
from worthit.reporting import Table
from worthit.workspace import Workspace
from worthit_flows.runtime import connected
from worthit_flows.runtime.addresses import Addresses, served_at

_NEXT_RUNS = 3


@dataclass(frozen=True)
class LastRun:
    flow_run_id: str
    started: datetime
    state: str
    message: str


@dataclass(frozen=True)
class DeploymentStatus:
    """One deployment. Times are in its schedule's time zone."""

    deployment: str
    deployment_id: str
    next_runs: list[datetime]
    last: LastRun | None


@dataclass(frozen=True)
class Overview:
    links: Addresses
    experiments: list[DeploymentStatus]

    def table(self) -> Table:
        rows = [
            [
                one.deployment,
                ", ".join(map(_shown, one.next_runs[:2])) or "none scheduled",
                _shown(one.last.started) if one.last else "never",
                f"{one.last.state}. {one.last.message}" if one.last else "",
            ]
            for one in self.experiments
        ]
        return Table(["deployment", "next runs", "last run", "outcome"], rows)


def current_overview(workspace: Workspace) -> Overview:
    """Asks the installation that is running."""
    links = served_at(workspace)
    if links is None:
        raise InputError(f"The workspace {workspace.root} is not being served. Start: worthit serve FILE...")
    with connected(workspace):
        from prefect import get_client

        with get_client(sync_client=True) as client:
            return Overview(links, describe_deployments(client, workspace))


def describe_deployments(client: Any, workspace: Workspace) -> list[DeploymentStatus]:
    from worthit_flows.scheduling import flow_runs
    from worthit_flows.scheduling.deployments import owned

    found = []
    for deployment in owned(client, workspace):
        zone = ZoneInfo(next((one.schedule.timezone for one in deployment.schedules), None) or "UTC")
        run = flow_runs.latest(client, deployment.id, flow_runs.UNFINISHED + flow_runs.ENDED)
        last = run and LastRun(
            str(run.id), _plain(run.start_time, zone), run.state.name, run.state.message or ""
        )
        waiting = flow_runs.upcoming(client, [deployment.id], _NEXT_RUNS)
        times = [_plain(one.next_scheduled_start_time, zone) for one in waiting]
        title = f"{client.read_flow(deployment.flow_id).name}/{deployment.name}"
        found.append(DeploymentStatus(title, str(deployment.id), times, last))
    return found


def _plain(moment: datetime, zone: ZoneInfo) -> datetime:
    """Prefect's times are of a subclass."""
    return datetime.fromtimestamp(moment.timestamp(), zone)


def _shown(moment: datetime) -> str:
    return moment.isoformat(" ", "seconds")
