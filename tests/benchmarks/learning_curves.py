"""Backtests the forecasts: from a quarter of each real table to the whole of it.

The truth is the validation loss after training on the whole. An error is a share of the truth, and "same as now"
answers with the curve's last point. There are two ways of validating:

    fixed rows   a validation file that stays the same, so only the training rows grow
    a share      the default: a fifth of the rows, so that the validation rows grow too, and bring their own luck
"""

import dataclasses
import functools
import itertools
import re
from pathlib import Path

import harness
import numpy as np
from advice_tables import TABLES, cached

from worthit import analysis, tables
from worthit.data import load_dataset, load_pool
from worthit.experiments import TrialContext

WAYS = ("fixed rows", "a share")
BOOSTED = "sklearn.ensemble.HistGradientBoosting{}:max_iter=50"


def backtest(table, folder, family, way, seed):
    frame, target = table.frame(folder)
    frame = frame.sample(fraction=1.0, shuffle=True, seed=seed)
    options = {"drop": table.drop, "task": table.task, "seed": seed}
    if way == "fixed rows":
        frame, options["validation"] = frame[frame.height // 5 :], frame[: frame.height // 5]
    whole = load_dataset(frame, target, **options)
    options["task"] = "classification" if whole.classes else "regression"
    _, pool = load_pool(frame[: frame.height // 4], target, **options)

    spec = BOOSTED.format("Classifier" if whole.classes else "Regressor") if family == "boosted" else None
    [trial] = tables.plan_trials(tables.models_of(spec), tables.optimizers_of("auto"), whole)
    measurements = [
        analysis.Measurement(rows, repeat, *tables.subset_losses(trial, pool, None, rows, repeat))
        for rows in analysis.subset_sizes(pool.size)
        for repeat in range(5)
    ]
    return {
        "measurements": [dataclasses.astuple(measurement) for measurement in measurements],
        "rows": whole.train.n_rows,
        "truth": tables.TableTask(whole).fit(trial, TrialContext(seed)).metrics["validation_loss"],
    }


def scored(case):
    measurements = [analysis.Measurement(*fields) for fields in case["measurements"]]
    curve = analysis.assess_curve(measurements, analysis.Question([case["rows"]]))
    [forecast], truth, now = curve.forecast, case["truth"], curve.points[-1].validation_loss
    return {
        "error": abs(forecast.loss - truth) / truth,
        "same": abs(now - truth) / truth,
        "held": forecast.low <= truth <= forecast.high,
        "width": (forecast.high - forecast.low) / truth,
        "verdict": curve.verdict,
        "gain": 1 - truth / now,
    }


def print_summary(way, title, cases):
    if cases:
        error, same, held = (np.mean([case[key] for case in cases]) for key in ("error", "same", "held"))
        width = np.median([case["width"] for case in cases])
        figures = f"{error:.1%}", f"{same:.1%}", f"{error / same:.2f}", f"{held:.0%}", f"{width:.1%}"
        harness.print_row(way, title, len(cases), *figures)


def main():
    options = harness.parser(__doc__)
    options.add_argument(
        "--cache", type=Path, help="keep the curves here, to forecast again without training"
    )
    options.add_argument(
        "--linear", type=int, default=2, help="random quarters of each table for linear models"
    )
    options.add_argument("--boosted", type=int, default=1, help="the same for boosted models")
    options.add_argument("--skip", action="append", default=[], help="leave out the cases whose name matches")
    arguments = options.parse_args()

    cases = []
    for family, way, table in itertools.product(("linear", "boosted"), WAYS, TABLES):
        for seed in range(getattr(arguments, family)):
            name = f"{table.name} {family} {way} {seed}"
            if not any(re.search(pattern, name) for pattern in arguments.skip):
                compute = functools.partial(backtest, table, arguments.data, family, way, seed)
                case = scored(cached(arguments.cache, name, compute))
                cases.append(case | {"family": family, "way": way, "held_out": table.held_out})

    harness.print_header(
        "Validation", "Cases", "Count", "Mean error", "Same as now", "Ratio", "Held", "Median width"
    )
    for way in WAYS:
        own = [case for case in cases if case["way"] == way]
        for family in ("linear", "boosted"):
            print_summary(way, family, [case for case in own if case["family"] == family])
        print_summary(way, "held-out tables", [case for case in own if case["held_out"]])
        print_summary(way, "all", own)
    print()
    harness.print_header("Verdict, with fixed rows", "Count", "Least true gain at 4×", "Median", "Most")
    for verdict in ("more-data-helps", "cannot-tell", "more-data-wont-help"):
        if gains := [case["gain"] for case in cases if (case["verdict"], case["way"]) == (verdict, WAYS[0])]:
            harness.print_row(
                verdict, len(gains), *(f"{gain:.1%}" for gain in np.percentile(gains, [0, 50, 100]))
            )


if __name__ == "__main__":
    main()
