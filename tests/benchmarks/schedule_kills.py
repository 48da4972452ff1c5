"""Kills a scheduled run, the runner, Prefect's server or `worthit serve` at seeded moments, and checks what is left."""

import contextlib
import os
import random
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import harness
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.experiments import write_experiment, write_rows
from support.processes import wait_until, working_in
from support.serving import mlflow_statuses, serve, started
from worthit import tracking, workspace

VICTIMS = ("flow", "runner_process", "flow", "server_process", "serve")


def follow_next_run(served, rows, cpu_seconds):
    """Has the next run find new data, and returns its process and CPU time when it has used this much, or ended."""
    runner = served.part("runner_process")
    known = set(runner.children())
    while not (new := set(runner.children()) - known):
        time.sleep(0.01)
    write_rows(".", rows)
    process, used = new.pop(), 0
    with contextlib.suppress(psutil.NoSuchProcess):
        while used < cpu_seconds and process.status() != psutil.STATUS_ZOMBIE:
            used = sum(process.cpu_times()[:2])
            time.sleep(0.005)
    return process, used


def check_recovery(served, killed_at):
    """Waits for a later run to complete. Returns how the runs before it ended, in Prefect and in MLflow."""

    def completed():
        return [run for run in served.runs("prices", "COMPLETED") if started(run) > killed_at]

    served.wait_until(completed)
    resumed = started(completed()[0])
    earlier = [run for run in served.runs("prices") if started(run) < resumed]
    in_mlflow = mlflow_statuses(workspace.current())
    endings = [(run["state_type"], in_mlflow.get(run["id"], "no run yet")) for run in earlier]
    for in_prefect, status in endings:
        assert in_prefect in ("COMPLETED", "CRASHED", "FAILED"), endings
        assert status == "FINISHED" or (status != "RUNNING" and in_prefect != "COMPLETED"), endings
    claimed = [datetime.fromisoformat(run["state"]["timestamp"]) for run in served.runs("prices", "PENDING")]
    assert all(moment > resumed for moment in claimed)
    return endings


def check_champion():
    (batch,) = tracking.load("prices").predict_file("probe.csv", None)
    assert abs(batch["prediction"][0] - 3) < 0.3, batch


def main():
    options = harness.parser(__doc__)
    options.add_argument("--kills", type=int, default=20)
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    rng = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.ExitStack() as stack:
        os.environ["WORTHIT_HOME"] = str(home := Path(folder).resolve() / "workspace")
        Path("probe.csv").write_text("a,b\n1.0,0.0\n")
        file = write_experiment(".", more='[schedule]\ncron = "* * * * * */5"')
        served = stack.enter_context(serve(file))
        served.wait_for("prices", "Completed")
        _, whole = follow_next_run(served, 301, float("inf"))
        print(f"A run that retrains takes {whole:.2f} CPU seconds.\n")
        harness.print_header(
            "killed", "at this share of a run", "dead runs: Prefect, MLflow", "seconds to recover"
        )
        dead = []
        for number in range(arguments.kills):
            victim, share = VICTIMS[number % len(VICTIMS)], rng.random()
            process, _ = follow_next_run(served, 302 + number, share * whole)
            with contextlib.suppress(psutil.NoSuchProcess):
                {"flow": process, "serve": served.process}.get(victim, served.part(victim)).kill()
            killed_at = datetime.now(UTC)
            check_champion()
            if victim == "serve":
                served = stack.enter_context(serve(file))
            known, dead = (
                len(dead),
                [one for one in check_recovery(served, killed_at) if one[0] != "COMPLETED"],
            )
            check_champion()
            seconds = (datetime.now(UTC) - killed_at).total_seconds()
            shown = "; ".join(map(", ".join, dead[known:])) or "none"
            harness.print_row(victim, f"{share:.0%}", shown, f"{seconds:.0f}")
        served.stop()
        wait_until(lambda: not working_in(home), 5)
        print(
            f"\nAfter all {arguments.kills} kills the schedule went on and the champion loaded. No process is left."
        )


if __name__ == "__main__":
    main()
