"""The overhead of a trial of `worthit sweep`, beside a stock Prefect task with an MLflow run; and of live curves.

Both sides run empty trials that log 20 points, against one Prefect server and one SQLite database each. The overhead
is the time that 200 more trials add, until Prefect has recorded every task. The stock side logs in one batch.
"""

import asyncio
import os
import tempfile
import time
from pathlib import Path

import harness
import psutil

import worthit
from worthit import workspace as workspaces

STEPS = 20


@worthit.experiment
def bowl(trial, x: float = 0.0):
    for step in range(STEPS):
        trial.log(step, validation_loss=(x - 3) ** 2 + 1 / (step + 1))


@worthit.experiment
def busy(trial, seconds: float = 6.0):
    """Logs every 10 ms. What other threads and the logging take is lost to it."""
    started, mine, every, logging = time.perf_counter(), time.thread_time(), time.process_time(), 0.0
    for step in range(10**9):
        due = time.thread_time() + 0.01
        while time.thread_time() < due:
            pass
        trial.log(step, validation_loss=1 / (step + 1), train_loss=0.5 / (step + 1))
        logging += time.thread_time() - due
        if time.perf_counter() - started > seconds:
            break
    own = time.thread_time() - mine
    return {"lost": (time.process_time() - every - own + logging) / own}


def ours(count):
    import worthit_flows

    return worthit_flows.sweep([bowl(x=float(x)) for x in range(count)]).flow_run_id


def stock(count):
    import mlflow
    from mlflow.entities import Metric
    from prefect import flow, task
    from prefect.cache_policies import NO_CACHE
    from prefect.runtime import flow_run

    @task(cache_policy=NO_CACHE)
    def trial(x):
        with mlflow.start_run(run_name=f"bowl:x={x}", nested=True) as run:
            mlflow.log_params({"x": x})
            now = int(1000 * time.time())
            points = [
                Metric("validation_loss", (x - 3) ** 2 + 1 / (step + 1), now, step) for step in range(STEPS)
            ]
            mlflow.MlflowClient().log_batch(run.info.run_id, points)

    @flow
    def sweep():
        with mlflow.start_run():
            for x in range(count):
                trial(x)
        return flow_run.id

    return sweep()


def timed(side, count, server):
    """Seconds, and CPU seconds with the server's."""
    import httpx

    from worthit_flows.runtime.prefect_internals import send_records

    def clocks():
        return time.perf_counter(), time.process_time() + sum(
            psutil.Process(server.process.pid).cpu_times()[:2]
        )

    before = clocks()
    query = {
        "flow_runs": {"id": {"any_": [side(count)]}},
        "task_runs": {"state": {"type": {"any_": ["COMPLETED"]}}},
    }
    asyncio.run(send_records())
    with httpx.Client() as client:
        while client.post(f"{server.url}/api/task_runs/count", json=query).json() < count:
            time.sleep(0.05)
    return [after - start for after, start in zip(clocks(), before, strict=True)]


def main():
    options = harness.parser(__doc__)
    options.add_argument("--trials", type=int, default=200)
    count = options.parse_args().trials
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"WORTHIT_HOME": f"{folder}/ours", "PREFECT_LOGGING_LEVEL": "ERROR"}
        workspaces.keep_offline()
        from worthit import tracking
        from worthit_flows.runtime import standing_server

        with standing_server(
            workspaces.Workspace(Path(folder)), settings={"WORTHIT_STANDING_SERVER": ""}
        ) as server:
            os.environ["PREFECT_API_URL"] = f"{server.url}/api"
            import mlflow
            from prefect.settings import PREFECT_API_URL, temporary_settings

            import worthit_flows

            theirs = tracking.open_store(workspaces.Workspace(Path(folder) / "stock")).uri
            harness.print_header("", "ms a trial", "CPU ms a trial")
            for side in (ours, stock):
                if side is stock:
                    lost = worthit_flows.sweep(busy).runs[0].metrics["lost"]
                    mlflow.set_tracking_uri(theirs)
                with temporary_settings({PREFECT_API_URL: f"{server.url}/api"}):
                    side(1)
                    few, many = timed(side, 10, server), timed(side, 10 + count, server)
                each = [1000 * (more - less) / count for less, more in zip(few, many, strict=True)]
                harness.print_row(side.__name__, *(f"{value:.1f}" for value in each))
    print(f"Live curves took {lost:.1%} of a trial's processor time.")


if __name__ == "__main__":
    main()
