"""How long the default search takes to reach the loss that random search has after 40 trials, on real tables.

Both begin at the defaults. Random search is resampled from one pool of trials, which gives its mean loss cheaply.
Time is processor time, with the searcher's own. The loss is that of five folds.
"""

import json
import math
import time
from pathlib import Path

import harness
import numpy as np
from threadpoolctl import threadpool_limits

from worthit import data, experiments, tables

RANDOM_TRIALS = 40
TREES = "sklearn.tree.DecisionTreeClassifier:max_depth=2..30:min_samples_leaf=1..100:ccp_alpha=1e-5..0.1"
PROBLEMS = {
    "Boosted trees, liver": ("liver", "boosted:rounds=40:lr=0.01..1:leaves=2..64:l2=0.01..100", None),
    "Network, visits": ("visits", "mlp:hidden=4..64:l2=0.1..1000", "adam:lr=1e-4..0.3:batch_size=16..256"),
    "Support vectors, concrete": (
        "concrete",
        "sklearn.svm.SVR:C=0.01..100:gamma=1e-3..10:epsilon=0.01..1",
        None,
    ),
    "Decision tree, churn": ("churn", TREES, None),
    "Logistic regression, cells": (
        "cells",
        "logistic:l2=0.01..1000",
        "momentum:lr=1e-4..3:batch_size=4..256",
    ),
    "Network, phoneme": ("phoneme", "mlp:hidden=4..64:l2=0.01..100:layers=1..3", "adam:lr=1e-4..0.3"),
}


def load(folder, table, model, optimizer):
    tasks = [line.split("\t") for line in (folder / "tasks" / "tasks.tsv").read_text().splitlines()]
    target = {name: column for name, column, *_ in tasks}.get(table)
    file = folder / (f"tasks/{table}/train.csv.gz" if target else f"tabular/{table}/{table}.csv")
    models = tables.models_of(model)
    target = target or len(data.open_table(file).columns)
    dataset = data.load_dataset(file, target, validation="auto", folds=5, task=tables.task_of(models))
    trials = tables.plan_trials(models, tables.optimizers_of(optimizer or "auto"), dataset)
    return tables.TableTask(dataset, epochs=10), trials


def run(learning, trials, searcher, seed, seconds=math.inf):
    """The loss and the seconds of each trial."""
    agenda, records, clock = experiments.Agenda(learning, [seed], searcher=searcher), [], time.process_time()
    for job in agenda.jobs(trials, lambda needed: None):
        # The seed is the searcher's alone, so that equal options have an equal loss.
        job = experiments.Job(job.trial, 0, bars=job.bars)
        result = experiments.run_anywhere("", learning, job, experiments.TrialContext())
        agenda.add(experiments.Job(job.trial, seed), result)
        spent, clock = time.process_time() - clock, time.process_time()
        records.append((agenda.ranking.loss(agenda.ranking.added[-1]), spent))
        if sum(each for _, each in records) > seconds:
            break
    return np.array(records), agenda


def best_at(records, moments):
    done = np.searchsorted(np.cumsum(records[:, 1]), moments, "right")
    return np.append(np.inf, np.minimum.accumulate(records[:, 0]))[done]


def main():
    options = harness.parser(__doc__)
    options.add_argument("--pool", type=int, default=120, help="how many random trials to resample from")
    options.add_argument("--only", default="", help="a part of the names of the problems to run")
    options.add_argument("--seeds", type=int, default=5)
    options.add_argument(
        "--keep", type=Path, help="a folder in which the pools are kept from one run to the next"
    )
    given, rng, ratios = options.parse_args(), np.random.default_rng(0), []
    harness.print_header(
        "Problem", "Random: seconds", "loss", "Search: loss in half the time", "Share of the time"
    )
    for name, problem in PROBLEMS.items():
        if given.only not in name:
            continue
        learning, trials = load(given.data, *problem)
        run(learning, trials, "optuna:trials=2", 0)
        kept = given.keep and given.keep / f"{name}.json"
        if kept and kept.exists():
            pool = np.array(json.loads(kept.read_text())["records"])
        else:
            pool, agenda = run(
                learning, trials, f"optuna:trials={given.pool}:random_trials=1000:prune=false", 99
            )
            if kept:
                tried = [[one.values, one.losses] for one in agenda.searches[0].tried.values()]
                kept.write_text(json.dumps({"records": pool.tolist(), "tried": tried}))
        seconds = RANDOM_TRIALS * pool[1:, 1].mean()
        draws = (np.append(0, rng.integers(1, len(pool), 3 * RANDOM_TRIALS)) for _ in range(1000))
        wanted = np.mean([best_at(pool[draw], seconds) for draw in draws])
        shares = np.arange(1, 76) / 100
        ours = [
            run(learning, trials, "optuna:trials=1000", seed, shares[-1] * seconds)[0]
            for seed in range(given.seeds)
        ]
        course = np.mean([best_at(records, shares * seconds) for records in ours], axis=0)
        ratios.append(shares[np.argmax(course <= wanted)] if course[-1] <= wanted else math.inf)
        share = f"{ratios[-1]:.2f}" if ratios[-1] < math.inf else f"over {shares[-1]}"
        harness.print_row(name, f"{seconds:.1f}", f"{wanted:.4g}", f"{course[49]:.4g}", share)
    print(f"The median share is {np.median(ratios):.2f}.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
