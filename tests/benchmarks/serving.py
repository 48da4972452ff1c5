"""`worthit models serve` against `mlflow models serve` on single rows, and its memory over many requests.

One client sends a row at a time over a kept connection. The servers take turns, and each one's best turn counts.
"""

import contextlib
import http.client
import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import polars as pl
import psutil
from everything import write_orders
from harness import WORTHIT, print_header, print_row

sys.path.append(str(Path(__file__).parents[1]))
from support.processes import running, serving

HOUSES = Path(__file__).parents[2] / "docs" / "examples" / "houses.csv"
MLFLOW = str(Path(sys.executable).with_name("mlflow"))
# Each with its file, the columns that requests lack, and the command that trains it.
# Ids are left out, since MLflow would log a warning about them at each request.
MODELS = {
    "linear": (HOUSES, ["price", "listing_id"], "train --target price --folds 1"),
    "boosted": (HOUSES, ["price", "listing_id"], "train --target price --folds 1 --model boosted"),
    "text": ("orders.csv", ["amount", "order_id"], "train --target amount --folds 1 --split random"),
    "online": ("clicks.csv", "click", "online --target click --cross city*item"),
    "ratings": (HOUSES.with_name("ratings.csv"), ["rating", "time"], "recommender fit"),
}


class Client:
    def __init__(self, url, path, key, rows):
        self.port, self.path = int(url.rpartition(":")[2]), path
        self.bodies = (json.dumps({key: [row]}).encode() for row in rows)
        # The servers are all that this process has running.
        self.processes = next(
            [child, *child.children(recursive=True)]
            for child in psutil.Process().children()
            if (WORTHIT if key == "rows" else MLFLOW) in child.cmdline()
        )

    def send(self, count):
        """The requests a second, the server's CPU milliseconds a request, and the last prediction."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            start, used = time.perf_counter(), self.cpu_seconds()
            for body in itertools.islice(self.bodies, count):
                connection.request("POST", self.path, body, {"content-type": "application/json"})
                response = connection.getresponse()
                answer = response.read()
                assert response.status == 200, answer
        rate, milliseconds = count / (time.perf_counter() - start), (self.cpu_seconds() - used) / count * 1e3
        return rate, milliseconds, json.loads(answer)["predictions"][0]["prediction"]

    def cpu_seconds(self):
        return sum(sum(process.cpu_times()[:2]) for process in self.processes)

    def megabytes(self):
        return sum(process.memory_info().rss for process in self.processes) / 2**20


@contextlib.contextmanager
def ours(name, rows):
    with running(WORTHIT, "models", "serve", name, "--port", 0, stdout=subprocess.PIPE) as process:
        yield Client(process.stdout.readline().strip(), "/predict", "rows", rows)


def compare(name, rows, requests):
    env = {
        "MLFLOW_TRACKING_URI": f"sqlite:///{os.environ['WORTHIT_HOME']}/mlflow.db",
        "PATH": f"{Path(MLFLOW).parent}{os.pathsep}{os.environ['PATH']}",
    }
    command = [MLFLOW, "models", "serve", "-m", f"models:/{name}@champion", "--env-manager", "local"]
    with ours(name, itertools.cycle(rows)) as own, serving(*command, health="/ping", env=env) as url:
        peer = Client(url, "/invocations", "dataframe_records", itertools.cycle(rows))
        turns = [(own.send(requests // 3), peer.send(requests // 3)) for _ in range(3)]
    for mine, theirs in turns:
        assert math.isclose(mine[2], theirs[2], rel_tol=1e-6), (mine, theirs)
    rates, cpu = (
        [best(turn[side][at] for turn in turns) for side in (0, 1)] for at, best in enumerate((max, min))
    )
    print_row(
        name,
        *(f"{rate:,.0f}" for rate in rates),
        f"{rates[0] / rates[1]:.1f}×",
        f"{cpu[0]:.2f} ms against {cpu[1]:.2f} ms",
    )


def soak(requests):
    """Every other row has a category never sent before, so that nothing can keep them all."""
    rng, rows = np.random.default_rng(0), itertools.cycle(pl.read_csv(HOUSES).to_dicts())
    varied = (
        row | {"station_km": rng.random()} | ({"district": f"new {number}"} if number % 2 else {})
        for number, row in enumerate(rows)
    )
    with ours("linear", varied) as client:
        print_header("Requests", "Memory")
        for step in range(1, 11):
            client.send(requests // 10)
            print_row(f"{step * (requests // 10):,}", f"{client.megabytes():.1f} MB")


def main(given):
    from worthit.online import generate_clicks
    from worthit.workspace import keep_offline

    keep_offline()
    os.environ["WORTHIT_HOME"] = str(Path("workspace").absolute())
    write_orders(2000)
    generate_clicks(5000).write_csv("clicks.csv")
    print_header("Model", "Requests a second", "MLflow's", "Ratio", "Server's CPU a request")
    for name, (file, target, command) in MODELS.items():
        if name in given.models or (name == "linear" and given.soak):
            harness.run(WORTHIT, *command.split(), file, "--name", name)
        if name in given.models:
            compare(name, pl.read_csv(file).drop(target).to_dicts(), given.requests)
    if given.soak:
        print()
        soak(given.soak)


if __name__ == "__main__":
    options = harness.parser(__doc__)
    options.add_argument("--models", nargs="*", choices=list(MODELS), default=list(MODELS))
    options.add_argument("--requests", type=int, default=3000, help="to each server, for each model")
    options.add_argument("--soak", type=int, default=1_000_000, help="requests while memory is watched")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(options.parse_args())
