"""Backtests the forecasts, with default options: from a quarter of each real table to the whole of it.

The truth is the validation loss that `train` reports on the whole, so the validation rows grow too, and bring their
own luck. An error is a share of the truth, and "same as now" answers with the curve's last point. "Luck" is the
error to be expected of a forecast that knew the true curve, from the standard error of the loss on a quarter's rows.
"""

import dataclasses
import functools
import itertools
import re
from pathlib import Path

import harness
import numpy as np
from advice_tables import MORE_TABLES, TABLES, cached, some_rows

from worthit import analysis, experiments, tables
from worthit.data import load_pool

# Each draw takes at most this many rows as the whole table.
WHOLE_ROWS = (4000, 8000, 2000, 16_000)


def trained(table, frame, target, family, seed, task):
    options = {"drop": table.drop, "task": task, "seed": seed, "split": table.split, "validation": "auto"}
    dataset, pool = load_pool(frame, target, **options)
    models = tables.models_of(None if family == "linear" else family)
    [trial] = tables.plan_trials(models, tables.optimizers_of("auto"), dataset)
    return pool, trial, tables.TableTask(dataset)


def backtest(table, folder, family, seed):
    frame, target = table.frame(folder)
    count = min(WHOLE_ROWS[seed % len(WHOLE_ROWS)], frame.height)
    whole, trial, learning = trained(
        table, some_rows(table, frame, count, seed), target, family, seed, table.task
    )
    truth = learning.fit(trial, experiments.TrialContext(seed)).metrics["validation_loss"]

    task = "classification" if whole.dataset.classes else "regression"
    pool, trial, learning = trained(
        table, some_rows(table, frame, count // 4, seed), target, family, seed, task
    )
    predictions = learning.fit(trial, experiments.TrialContext(seed)).predictions
    level = experiments.level_of(experiments.UsualLoss(), learning.weighted, predictions)
    measurements = [
        (rows, repeat, *tables.subset_losses(trial, pool, None, rows, repeat))
        for rows in analysis.subset_sizes(pool.size)
        for repeat in range(5)
    ]
    return {
        "measurements": measurements,
        "level": dataclasses.astuple(level),
        "rows": whole.size,
        "truth": truth,
    }


def scored(case):
    measurements = [analysis.Measurement(*fields) for fields in case["measurements"]]
    question, level = analysis.Question([case["rows"]]), analysis.Level(*case["level"])
    curve = analysis.assess_curve(measurements, question, level=level)
    [forecast], truth, now = curve.forecast, case["truth"], curve.points[-1].validation_loss
    return {
        "error": abs(forecast.loss - truth) / truth,
        "same": abs(now - truth) / truth,
        "luck": (2 / np.pi * 3 / 4) ** 0.5 * level.margin / 1.645,
        "held": forecast.low <= truth <= forecast.high,
        "width": (forecast.high - forecast.low) / truth,
    }


def print_summary(tables_title, family, cases):
    if cases:
        error, same, luck, held = (
            np.mean([case[key] for case in cases]) for key in ("error", "same", "luck", "held")
        )
        width = np.median([case["width"] for case in cases])
        figures = (
            f"{error:.1%}",
            f"{same:.1%}",
            f"{luck:.1%}",
            f"{error / same:.2f}",
            f"{held:.0%}",
            f"{width:.1%}",
        )
        harness.print_row(tables_title, family, len(cases), *figures)


def main():
    options = harness.parser(__doc__)
    options.add_argument(
        "--cache", type=Path, help="keep the curves here, to forecast again without training"
    )
    options.add_argument("--linear", type=int, default=4, help="draws of each table for linear models")
    options.add_argument("--boosted", type=int, default=1, help="the same for boosted trees")
    options.add_argument("--skip", action="append", default=[], help="leave out the cases whose name matches")
    arguments = options.parse_args()

    cases = []
    for family, table in itertools.product(("linear", "boosted"), TABLES + MORE_TABLES):
        for seed in range(getattr(arguments, family)):
            name = f"{table.name} {family} {seed}"
            if not any(re.search(pattern, name) for pattern in arguments.skip):
                compute = functools.partial(backtest, table, arguments.data, family, seed)
                case = scored(cached(arguments.cache, name, compute))
                cases.append(case | {"family": family, "held_out": table.held_out})

    harness.print_header(
        "Tables", "Model", "Curves", "Mean error", "Same as now", "Luck", "Ratio", "Held", "Median width"
    )
    for title, held_out in (("tuning", False), ("held out", True)):
        own = [case for case in cases if case["held_out"] == held_out]
        for family in ("linear", "boosted"):
            print_summary(title, family, [case for case in own if case["family"] == family])
        print_summary(title, "both", own)


if __name__ == "__main__":
    main()
