"""The overhead of a trial of `worthit sweep`, beside a stock Prefect task with an MLflow run; and of live curves.

Both sides run empty trials that log 20 points, each with a Prefect server and an SQLite database. The overhead
is the time that 200 more trials add, until Prefect has recorded every task. The stock side logs in one batch.
"""

import asyncio
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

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
def busy(trial, seconds: float = 3.0):
    """Logs every 10 ms. What other threads and the logging take is lost to it."""
    mine, every, logging = time.thread_time(), time.process_time(), 0.0
    for step in range(10**9):
        due = time.thread_time() + 0.01
        while time.thread_time() < due:
            pass
        trial.log(step, validation_loss=1 / (step + 1), train_loss=0.5 / (step + 1))
        logging += time.thread_time() - due
        if time.thread_time() - mine > seconds:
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
            time.sleep(0.2)
    return [after - start for after, start in zip(clocks(), before, strict=True)]


def measure(side, count, settings):
    """In a process of its own, with a fresh server and database."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"WORTHIT_HOME": folder, "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "ERROR"}
        workspaces.keep_offline()
        from worthit import tracking
        from worthit_flows.runtime import standing_server

        with standing_server(
            workspaces.current(), settings={"WORTHIT_STANDING_SERVER": "", **settings}
        ) as server:
            import mlflow
            from prefect.settings import PREFECT_API_URL, temporary_settings

            mlflow.set_tracking_uri(tracking.open_store().uri)
            with temporary_settings({PREFECT_API_URL: f"{server.url}/api"}):
                timed(side, 1, server)
                few, many = timed(side, 10, server), timed(side, 10 + count, server)
                if side is ours:
                    import worthit_flows

                    lost = worthit_flows.sweep(busy).runs[0].metrics["lost"]
                    print(f"Live curves took {lost:.1%} of a trial's processor time.", file=sys.stderr)
    return [1000 * (more - less) / count for less, more in zip(few, many, strict=True)]


def main():
    options = harness.parser(__doc__)
    options.add_argument("--trials", type=int, default=200)
    count = options.parse_args().trials
    sides = {
        "worthit sweep": (ours, {}),
        "Stock": (stock, {"PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1"}),
        "Stock, on worthit's Prefect server": (stock, {}),
    }
    harness.print_header("", "ms a trial", "CPU ms a trial, with the server's")
    for name, (side, settings) in sides.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            harness.print_row(
                name, *(f"{one:.1f}" for one in process.submit(measure, side, count, settings).result())
            )


if __name__ == "__main__":
    main()
