"""Asks a Prefect server what it has recorded."""

import time

import httpx


def flow_run(url, flow_run_id):
    return httpx.get(f"{url}/flow_runs/{flow_run_id}", timeout=60).raise_for_status().json()


def task_runs(url, flow_run_id, expected):
    """The state of each task run by its name, once this many have ended. The server records them in the background."""
    query = {"flow_runs": {"id": {"any_": [flow_run_id]}}}
    deadline = time.monotonic() + 60
    while True:
        found = httpx.post(f"{url}/task_runs/filter", json=query, timeout=60).raise_for_status().json()
        ended = [run for run in found if run["state_type"] not in ("PENDING", "RUNNING")]
        if len(ended) >= expected or time.monotonic() > deadline:
            return {run["name"]: run["state_type"] for run in found}
        time.sleep(0.05)


def records(url, kind, flow_run_id):
    """A flow run's `logs` or `artifacts`."""
    query = {kind: {"flow_run_id": {"any_": [flow_run_id]}}}
    return httpx.post(f"{url}/{kind}/filter", json=query, timeout=60).raise_for_status().json()
