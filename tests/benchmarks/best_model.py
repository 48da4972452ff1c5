"""`boosted` and `auto` beside the peers' test losses, their intervals, and `auto` on a million rows.

    python tests/benchmarks/best_model.py --data FOLDER [--only tasks|others|million]

The budgets are of the clock, so run it on an idle machine. It takes about eleven minutes on two cores.
"""

import json
import os
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import polars as pl

PEERS = ("autogluon", "flaml", "catboost", "lightgbm")
SETUPS = {"boosted": ("boosted", None), "auto, 5 s": ("auto", "5s"), "auto, 15 s": ("auto", "15s")}
# No constant was chosen with these in view, nor with the other tables.
HELD_OUT = ("visits", "cells", "flights", "births", "liver")
OTHERS = {
    "california_housing/housing.csv": "median_house_value",
    "concrete/concrete.csv": "strength",
    "titanic/train.csv": "Survived",
}


def print_table(titles, lines):
    harness.print_header(*titles)
    for line in lines:
        harness.print_row(*line)
    print()


def loss_on_test(train, test, target, task, model, budget):
    """Half the mean squared error or the log-loss, the flow's seconds, and the share that 90% intervals hold."""
    import worthit_flows

    name, started = f"model-{time.time_ns()}", time.perf_counter()
    worthit_flows.train(train, target, model=model, budget=budget, task=task, name=name)
    seconds, is_number = time.perf_counter() - started, task == "regression"
    answers = worthit_flows.predict(f"{name}/1", test, interval=is_number or None)
    truth = pl.read_csv(test, infer_schema=False)[target]
    if is_number:
        y = truth.cast(float)
        return (
            ((answers["prediction"] - y) ** 2).mean() / 2,
            seconds,
            y.is_between(answers["low"], answers["high"]).mean(),
        )
    labels = [column.removeprefix("probability_") for column in answers.columns[1:]]
    place = truth.str.strip_suffix(".0").replace_strict(labels, range(len(labels))).to_numpy()
    return -np.log(answers[:, 1:].to_numpy()[np.arange(len(place)), place].clip(1e-15)).mean(), seconds, None


def tasks(folder, names):
    known = pl.read_csv(folder / "tasks.tsv", separator="\t").join(
        pl.read_csv(folder / "peer_scores.tsv", separator="\t"), "name"
    )
    rows = [row for row in known.to_dicts() if not names or row["name"] in names]
    lines = []
    for row in rows:
        files = [str(folder / row["name"] / f"{side}.csv.gz") for side in ("train", "test")]
        line = [row["name"], row["test_rows"]]
        for label, setup in SETUPS.items():
            row[label], seconds, covered = loss_on_test(*files, row["target"], row["task"], *setup)
            line.append(
                f"{row[label] / row['autogluon']:.3f} in {seconds:.1f} s"
                + (f", {covered:.1%}" if covered else "")
            )
        lines.append(line)
    print("Test loss over AutoGluon's, seconds, and the share of the rows within 90% intervals:\n")
    print_table(["task", "test rows", *SETUPS], lines)
    groups = {
        "all": rows,
        "random": [row for row in rows if row["test_rows"] == "random"],
        "held out": [row for row in rows if row["name"] in HELD_OUT],
    }
    means = [
        [
            group,
            label,
            *(f"{np.exp(np.mean([np.log(row[label] / row[peer]) for row in chosen])):.3f}" for peer in PEERS),
        ]
        for group, chosen in groups.items()
        for label in SETUPS
        if chosen
    ]
    print("Geometric mean of the test loss over each peer's:\n")
    print_table(["tasks", "model", *PEERS], means)


def others(folder, scratch):
    lines = []
    for path, target in OTHERS.items():
        name = Path(path).parent.name
        frame = pl.read_csv(folder / path, infer_schema=False).sample(fraction=1, shuffle=True, seed=0)
        files, cut = (
            [str(scratch / f"{name}-{side}.csv") for side in ("train", "test")],
            int(0.7 * frame.height),
        )
        frame[:cut].write_csv(files[0])
        frame[cut:].write_csv(files[1])
        task = "classification" if frame[target].n_unique() == 2 else "regression"
        setups = [
            ("lightgbm.LGBM" + ("Regressor" if task == "regression" else "Classifier"), None),
            *SETUPS.values(),
        ]
        peer, *losses = (loss_on_test(*files, target, task, *setup)[0] for setup in setups)
        lines.append([name, *(f"{loss / peer:.3f}" for loss in losses)])
    print("Test loss over that of default LightGBM on worthit's features:\n")
    print_table(["table", *SETUPS], lines)


def million(scratch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1_000_000, 50), np.float32)
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3:13].sum(axis=1) / 3 + rng.standard_normal(len(X))
    pl.DataFrame(X).with_columns(y=y).write_csv(scratch / "million.csv", float_precision=4)
    options = ["--target", "y", "--model", "auto", "--budget", "60s", "--name", "million", "--json"]
    measured = harness.run(harness.WORTHIT, "train", scratch / "million.csv", *options)
    result = json.loads(measured.stdout)
    print(
        f"A million rows of 50 columns: {measured.seconds:.0f} s in all, {measured.peak_mb:,.0f} MB. Best RMSE: 1."
    )
    print(
        result["summary"],
        *(f"{one['name']}: {one['status']}, {one['seconds']:.0f} s" for one in result["candidates"]),
        sep="\n",
    )


def main():
    options = harness.parser(__doc__)
    options.add_argument("--only", choices=["tasks", "others", "million"])
    options.add_argument("--task", action="append", help="only this task; repeatable")
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WORTHIT_HOME"] = str(Path(scratch) / "workspace")
        if given.data and given.only in (None, "tasks"):
            tasks(given.data / "tasks", given.task)
        if given.data and given.only in (None, "others"):
            others(given.data / "tabular", Path(scratch))
        if given.only in (None, "million"):
            million(Path(scratch))


if __name__ == "__main__":
    main()
