"""Times whole commands: `compare` beside a stock script, and others beside the bare import of the libraries."""

import json
import sqlite3
import sys
import tempfile
import uuid
from pathlib import Path

import harness
from harness import WORTHIT, print_header, print_row

from worthit.workspace import keep_offline

HOUSES = Path(__file__).parents[2] / "docs" / "examples" / "houses.csv"
TARGET = "median_house_value"
SWEEP = "sgd:lr=0.00001,0.00002,0.00005,0.0001,0.0002,0.0003,0.0005,0.001,0.002"


def best_of(repeats, *command, **options):
    return min(
        (harness.run(*command, **options) for _ in range(repeats)), key=lambda measured: measured.seconds
    )


def row(label, ours, peer, target):
    cells = [f"{ours.seconds:.2f} s", f"{peer.seconds:.2f} s", f"{ours.seconds / peer.seconds:.2f}", target]
    print_row(label, *cells, f"{ours.peak_mb:.0f} MB")


def compare_command(housing):
    return [
        WORTHIT,
        "compare",
        housing,
        "--target",
        TARGET,
        "--optimizer",
        SWEEP,
        "--epochs",
        20,
        "--name",
        "prices",
        "--json",
    ]


def beside_the_stock_script(housing, folder, repeats):
    stock = [sys.executable, Path(__file__).with_name("stock_compare.py"), housing, TARGET]
    stock_env = {
        "PREFECT_HOME": f"{folder}/stock-prefect",
        "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/stock.db",
    }
    for label, count in (("fresh stores", 1), ("existing stores", repeats)):
        ours = best_of(count, *compare_command(housing), env={"WORTHIT_HOME": f"{folder}/home"})
        peer = best_of(count, *stock, env=stock_env, cwd=folder)
        row(f"compare, nine trials, {label}; stock script", ours, peer, "0.5")
    scores = json.loads(ours.stdout)["runs"][0]["metrics"]
    return scores["validation_loss"], float(peer.stdout.split()[-1])


def beside_importing_mlflow(housing, folder, repeats):
    small = folder / "small.csv"
    small.write_text("".join(housing.read_text().splitlines(keepends=True)[:101]))
    peer = best_of(repeats, sys.executable, "-c", "import mlflow")
    for command, target in (
        (["--help"], "0.5"),
        (["plugins", "list"], "0.5"),
        (["predict", "prices", small], "2"),
    ):
        ours = best_of(repeats, WORTHIT, *command, env={"WORTHIT_HOME": f"{folder}/home"})
        row(f"{' '.join(map(str, command[:2]))}; import mlflow", ours, peer, target)


def beside_importing_both(housing, folder, repeats):
    """The two take turns, so that a slow spell hits both."""
    bare = [sys.executable, "-c", "import mlflow; from prefect import flow, task"]
    for data, target in ((HOUSES, "price"), (housing, TARGET)):
        train = [WORTHIT, "train", data, "--target", target]
        turns = [
            (harness.run(*train, env={"WORTHIT_HOME": f"{folder}/home"}), harness.run(*bare))
            for _ in range(repeats + 2)
        ]
        ours, peer = (min(side, key=lambda one: one.seconds) for side in zip(*turns, strict=True))
        row(f"train {data.name}; importing MLflow and Prefect", ours, peer, "1.25")


def with_many_runs(housing, folder, repeats):
    env = {"WORTHIT_HOME": f"{folder}/home"}
    commands = {"runs": ["runs"], "train": ["train", housing, "--target", TARGET, "--name", "prices"]}
    few = {label: best_of(repeats, WORTHIT, *command, env=env) for label, command in commands.items()}
    stored = multiply_runs(folder / "home" / "mlflow.db", 10_000)
    for label, command in commands.items():
        row(
            f"{label} with {stored:,} runs stored; with a few dozen",
            best_of(repeats, WORTHIT, *command, env=env),
            few[label],
            "2",
        )


def multiply_runs(path, wanted):
    """Copies the latest `train` run and its trial, with their tags, parameters and curves, to earlier times."""
    with sqlite3.connect(path) as database:
        pair = [
            row[0] for row in database.execute("SELECT run_uuid FROM runs ORDER BY start_time DESC LIMIT 2")
        ]
        for copy in range(1, wanted // 2 + 1):
            child, parent = uuid.uuid4().hex, uuid.uuid4().hex
            changed = {"run_uuid": ":new", "start_time": f"start_time - {copy} * 60000"}
            for table in ("runs", "tags", "params", "metrics", "latest_metrics"):
                columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
                own = changed | (
                    {"value": f"replace(value, '{pair[1]}', '{parent}')"} if table == "tags" else {}
                )
                values = ", ".join(own.get(column, f'"{column}"') for column in columns)
                for old, new in zip(pair, (child, parent), strict=True):
                    database.execute(
                        f"INSERT INTO {table} SELECT {values} FROM {table} WHERE run_uuid = :old",
                        {"old": old, "new": new},
                    )
        return database.execute("SELECT count(*) FROM runs").fetchone()[0]


def main():
    options = harness.parser(__doc__)
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--only", choices=["compare", "train", "quick", "many"], action="append")
    arguments = options.parse_args()
    housing = (arguments.data / "tabular" / "california_housing" / "housing.csv").resolve()
    parts = arguments.only or ["compare", "train", "quick", "many"]
    keep_offline()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # Compiled code and empty stores are cached once for each user.
        harness.run(
            *compare_command(housing),
            env={"WORTHIT_HOME": f"{folder}/{'warm' if 'compare' in parts else 'home'}"},
        )
        print_header("command; peer", "worthit", "peer", "ratio", "at most", "peak memory")
        losses = beside_the_stock_script(housing, folder, arguments.repeats) if "compare" in parts else None
        if "train" in parts:
            beside_importing_both(housing, folder, arguments.repeats)
        if "quick" in parts:
            beside_importing_mlflow(housing, folder, arguments.repeats)
        if "many" in parts:
            with_many_runs(housing, folder, arguments.repeats)
        if losses:
            print(
                "\nBest validation loss, each on its own split: worthit {:.4g}, stock script {:.4g}.".format(
                    *losses
                )
            )


if __name__ == "__main__":
    main()
