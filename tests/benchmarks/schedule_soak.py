"""Lets `worthit serve` do many scheduled runs, a tenth of them on new data, and watches its memory and processes."""

import contextlib
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import harness

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.experiments import write_experiment, write_rows
from support.processes import working_in
from support.serving import mlflow_statuses, serve
from worthit import workspace


def children_cpu(process):
    return sum(process.cpu_times()[2:4])


def main():
    options = harness.parser(__doc__)
    options.add_argument("--runs", type=int, default=200)
    runs = options.parse_args().runs
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["WORTHIT_HOME"] = str(home := Path(folder).resolve() / "workspace")
        file = write_experiment(".", more="[schedule]\ninterval = 2")
        with serve(file) as served:
            runner = served.part("runner_process")
            parts = {"serve": served.process, "runner": runner, "Prefect": served.part("server_process")}
            harness.print_header("runs", *(f"{name}: MB, open files" for name in parts), "processes")
            done, used, costs = 0, 0, {True: [], False: []}
            while done < runs:
                time.sleep(0.2)
                assert served.process.poll() is None, served.log.read_text()
                ended = [line for line in served.log.read_text().splitlines() if ": Completed." in line]
                if len(ended) == done:
                    continue
                if len(ended) == done + 1:
                    costs["unchanged" in ended[-1]].append(children_cpu(runner) - used)
                if len(ended) // 10 > done // 10:
                    write_rows(".", 300 + len(ended))
                if len(ended) * 10 // runs > done * 10 // runs:
                    sizes = [
                        f"{one.memory_info().rss / 2**20:.1f}, {one.num_fds()}" for one in parts.values()
                    ]
                    harness.print_row(len(ended), *sizes, 1 + len(served.process.children(recursive=True)))
                done, used = len(ended), children_cpu(runner)
            states = Counter(run["state_name"] for run in served.runs("prices"))
            served.stop()
        statuses = Counter(mlflow_statuses(workspace.current()).values())
        left = working_in(home)
        print(f"\nIn Prefect: {dict(states)}. In MLflow: {dict(statuses)}. Processes left: {len(left)}.")
        for unchanged, title in {True: "finds nothing changed", False: "retrains"}.items():
            print(f"A run that {title} takes {statistics.median(costs[unchanged]):.2f} CPU seconds.")
        assert not left, left


if __name__ == "__main__":
    main()
