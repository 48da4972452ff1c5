"""What Prefect knows of a deployment's runs."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort

from worthit_flows.runtime.failures import BAD_INPUT

UNFINISHED = ("PENDING", "RUNNING", "CANCELLING")
ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
RETRY_TAG = "retry:"


def in_states(client: Any, deployment_ids: Sequence[UUID], states: Sequence[str]) -> list[Any]:
    return client.read_flow_runs(flow_run_filter=_filter(deployment_ids, states))


def latest(client: Any, deployment_id: UUID, states: Sequence[str]) -> Any:
    """Of the runs that have started and are in one of these states, the last."""
    wanted = _filter([deployment_id], states, start_time={"is_null_": False})
    found = client.read_flow_runs(flow_run_filter=wanted, sort=FlowRunSort.START_TIME_DESC, limit=1)
    return found[0] if found else None


def upcoming(
    client: Any, deployment_ids: Sequence[UUID], limit: int | None = None, before: datetime | None = None
) -> list[Any]:
    """The waiting runs, earliest first, as many as one answer holds."""
    wanted = _filter(deployment_ids, ["SCHEDULED"], next_scheduled_start_time={"before_": before})
    sort = FlowRunSort.NEXT_SCHEDULED_START_TIME_ASC
    return client.read_flow_runs(flow_run_filter=wanted, sort=sort, limit=limit)


def retry_number(run: Any) -> int:
    """0 for a run that is no retry."""
    numbers = [tag.removeprefix(RETRY_TAG) for tag in run.tags if tag.startswith(RETRY_TAG)]
    return next((int(number) for number in numbers if number.isdecimal()), 0)


def deserves_retry(run: Any) -> bool:
    state = run.state
    return bool(state.is_crashed() or (state.is_failed() and not (state.message or "").startswith(BAD_INPUT)))


def is_routine(run: Any) -> bool:
    """Whether a waiting run does just what the next would. One that somebody asked for is always run."""
    is_automatic = run.auto_scheduled or retry_number(run)
    return bool(is_automatic and not run.run_count and not run.parameters.get("force"))


def delete_some(client: Any, runs: Sequence[Any]) -> None:
    """Prefect deletes at most 50 at a time. Should one have started meanwhile, it stays."""
    wanted = FlowRunFilter(id={"any_": [run.id for run in runs]}, state={"type": {"any_": ["SCHEDULED"]}})
    body = {"flow_runs": wanted.model_dump(mode="json", exclude_unset=True)}
    client.request("POST", "/flow_runs/bulk_delete", json=body)


def _filter(deployment_ids: Sequence[UUID], states: Sequence[str], **more: Any) -> FlowRunFilter:
    return FlowRunFilter(deployment_id={"any_": deployment_ids}, state={"type": {"any_": states}}, **more)
