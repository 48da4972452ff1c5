"""Backtests `advise`: plants one deficit at a time in real tables, and undoes it to learn the true gain on test rows.

    python tests/benchmarks/advice.py --data FOLDER [--cache FOLDER] [--budget 5s] [--only REGEX]

Every other action's true gain is found too: by running its command, by training on four times the rows, or by
retraining within the test rows. Gaps that a table has by itself cannot be filled, so that gain has no truth.
It all runs in this process, without Prefect or MLflow.
"""

import functools
import re
import shlex
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import polars as pl
from advice_tables import MORE_TABLES, TABLES, cached, some_rows

from worthit import advice, analysis, data, experiments, tables
from worthit_flows.cli.options import flow_command
from worthit_flows.options import TrainOptions

NAMES = "California housing|Elec2|churn|visits|lending|wages|births|hotel|Adult|Phoneme|diamonds|texas"
# The other held-out tables' misses have been read, though no constant was chosen on them. These were run only once.
UNSEEN = "jobs|pupils|Criteo sample"
# A large step keeps the thousands of fits affordable.
SOUND_MODEL = "boosted:lr=0.15"
MODELS = {
    "weak model": None,
    "bad settings": "boosted:lr=0.8:leaves=256:min_leaf=1",
    "few rounds": f"{SOUND_MODEL}:rounds=4",
}
UNDONE_BY = {
    "weak model": "better-model",
    "bad settings": "tune",
    "few rounds": "train-longer",
    "few rows": "more-rows",
    "stale rows": "fresher-rows",
    "masked column": "fill-missing",
    "noisy labels": "fix-labels",
    "nothing": None,
}
ROWS, TEST_ROWS, MASKED, NOISY, STALE = 1200, 4000, 0.6, 0.15, 0.25


def options_of(**given):
    known = TrainOptions.__dataclass_fields__
    return TrainOptions(**{key: one for key, one in given.items() if key in known and one is not None})


def trained(budget=None, **given):
    """The model that `train` would store."""
    options, context = (
        options_of(**given),
        experiments.TrialContext(deadline=experiments.Budget.of(budget).deadline),
    )
    dataset = data.load_dataset(**options.loading)
    learning, [trial] = tables.TableTask(dataset, options.metric, options.epochs), options.trials(dataset)
    return learning.model(trial, learning.fit(trial, context), context)


def losses(model, rows):
    truth = model.target.encode(rows[model.target.name])
    return analysis.row_losses(truth[~np.isnan(truth)], model.estimates_of(rows)[~np.isnan(truth)])


def training_and_test_rows(table, folder):
    frame, target = table.frame(folder)
    if table.source.startswith("tasks/"):
        test = data.open_table(table.data(folder).with_name("test.csv.gz")).read()
    else:
        frame = frame.sample(fraction=1.0, shuffle=True, seed=0)
        count = min(TEST_ROWS, frame.height // 3)
        frame, test = frame[count:], frame[:count]
    frame, test = (rows.drop_nulls(target) for rows in (frame, test))
    return frame, some_rows(table, test, TEST_ROWS, 0), target


def masked(rows, column):
    gone = pl.Series(np.random.default_rng(rows.height).random(rows.height) < MASKED)
    return rows.with_columns(pl.when(~gone).then(pl.col(column)))


def with_noise(rows, target, classes):
    """Some rows get another class, or another row's number."""
    random, labels = np.random.default_rng(0), rows[target].to_numpy().copy()
    wrong, kinds = np.flatnonzero(random.random(len(labels)) < NOISY), np.unique(labels)
    if classes:
        labels[wrong] = kinds[
            (kinds.searchsorted(labels[wrong]) + random.integers(1, len(kinds), len(wrong))) % len(kinds)
        ]
    else:
        labels[wrong] = random.choice(labels, len(wrong))
    return rows.with_columns(pl.Series(target, labels.tolist()))


def retrained_losses(table, fit, rows, test, density):
    """The test rows arrive in five parts, and after each, as many of them as the table keeps join the training rows."""
    parts = test.sort(table.by[1]).iter_slices(-(-test.height // 5))
    found = []
    for part in parts:
        found.append(losses(fit(rows), part))
        rows = pl.concat(
            [rows, some_rows(table, part, round(density * part.height), 0)], how="vertical_relaxed"
        )
    return np.concatenate(found)


def backtest(table, folder, deficit, budget):
    pool, test, target = training_and_test_rows(table, folder)
    count = min(ROWS, pool.height // 4) // (4 if deficit == "few rows" else 1)
    sound_rows, more = (some_rows(table, pool, count * times, 0) for times in (1, 4))
    setup = {"target": target, "split": table.split, "model": MODELS.get(deficit, SOUND_MODEL)}

    def fit(rows, **changes):
        return trained(data=rows, **setup | changes)

    @functools.cache
    def sound():
        return fit(sound_rows, model=SOUND_MODEL)

    rows, sound_test = sound_rows, test
    if deficit == "masked column":
        dataset = data.load_dataset(more, target, split=table.split)
        metric = experiments.choose_metric(None, dataset.task, np.zeros(1), dataset.classes)
        ranked = [one.column for one in tables.importance(sound(), dataset, metric, 10)]
        column = next(name for name in ranked if name not in (table.by or ()))
        rows, more, test = (masked(each, column) for each in (rows, more, test))
    elif deficit == "noisy labels":
        rows, more = (with_noise(each, target, sound().target.classes) for each in (rows, more))
    elif deficit == "stale rows":
        rows, more = (each.sort(table.by[1]).head(round(each.height * (1 - STALE))) for each in (rows, more))
    today = losses(fit(rows), test).mean()

    with tempfile.TemporaryDirectory() as scratch:
        data.write_table(rows, file := Path(scratch, "rows.csv"))
        options, clock = options_of(data=file, **setup), experiments.Budget.of(budget)
        dataset, subsets = data.load_pool(**options.loading)
        command = advice.Command(str(file), setup)
        project = advice.TableProject(subsets, options.trials(dataset)[0], command, Path(scratch))
        project.start(clock)
        actions = [one for one in advice.advise(project) if one.status not in ("unsized", "first")]
        delivered = {}
        for action in actions:
            if action.gain and not action.first and action.command != project.line():
                pasted = (
                    flow_command(TrainOptions, "train")
                    .make_context("train", shlex.split(action.command)[2:])
                    .params
                )
                delivered[action.code] = 1 - losses(trained(**pasted), test).mean() / today

    truth = {"fix-labels": 0.0, "train-longer": 0.0} | delivered
    truth["more-rows"] = 1 - losses(fit(more), test).mean() / today
    if table.by and table.by[0] == "time":
        truth["fresher-rows"] = (
            1 - retrained_losses(table, fit, rows, test, count / pool.height).mean() / today
        )
    if deficit not in ("few rows", "nothing"):
        undone = 1 - losses(sound(), sound_test).mean() / today
        truth[UNDONE_BY[deficit]] = (
            max(undone, delivered.get("better-model", undone)) if deficit == "weak model" else undone
        )
    said = [{key: getattr(one, key) for key in ("code", "gain", "low", "high", "status")} for one in actions]
    return {"said": said, "truth": truth, "delivered": delivered}


def judged(case):
    """For each target, one outcome for each time that it was put to the test."""
    truth, said = case["truth"], [one for one in case["said"] if one["gain"] is not None]
    best, known = max(truth.values()), [one for one in said if one["code"] in truth]

    def holds(one, gain):
        # Gains are shown to a tenth of a percent.
        return one["low"] - 0.001 <= gain <= one["high"] + 0.001

    return {
        "first": [truth.get(said[0]["code"], 0.0) >= 0.8 * best or best < 0.01],
        "held": [holds(one, truth[one["code"]]) for one in known if one["gain"] or truth[one["code"]]],
        "false": [one["gain"] > 0.05 for one in known if truth[one["code"]] < 0.01],
        "pasted": [
            holds(one, case["delivered"][one["code"]]) for one in said if one["code"] in case["delivered"]
        ],
        "unmeasured": [one["gain"] is None for one in case["said"]],
    }


def print_summary(title, cases):
    outcomes = [np.concatenate([case[key] for case in cases]) for key in cases[0]] if cases else []
    harness.print_row(title, *(f"{one.mean():.0%} of {len(one)}" if len(one) else "" for one in outcomes))


def main():
    options = harness.parser(__doc__)
    options.add_argument("--cache", type=Path, help="keep the cases here, to judge again without training")
    options.add_argument("--budget", default="5s", help="for each case's advice")
    options.add_argument("--only", default="", help="run the cases whose name matches, such as 'churn noisy'")
    options.add_argument(
        "--cpu-clock", action="store_true", help="count budgets in CPU seconds, on a busy machine"
    )
    given = options.parse_args()
    if given.cpu_clock:
        time.time = time.process_time
    cases = []
    for table in (one for one in TABLES + MORE_TABLES if re.fullmatch(f"{NAMES}|{UNSEEN}", one.name)):
        for deficit in UNDONE_BY:
            is_timed, name = bool(table.by) and table.by[0] == "time", f"{table.name} {deficit}"
            # The only column of births is its date.
            if (deficit == "stale rows" and not is_timed) or name == "births masked column":
                continue
            if re.search(given.only, name):
                compute = functools.partial(backtest, table, given.data, deficit, given.budget)
                group = (
                    "unseen" if re.fullmatch(UNSEEN, table.name) else ("tuning", "held-out")[table.held_out]
                )
                cases.append((group, deficit, judged(cached(given.cache, name, compute))))
    titles = (
        "First is best",
        "Intervals hold",
        "Said over 5%, truly under 1%",
        "Commands deliver",
        "Not measured",
    )
    harness.print_header("Cases", *titles)
    for deficit in UNDONE_BY:
        print_summary(deficit, [case for _, planted, case in cases if planted == deficit])
    for wanted in ("tuning", "held-out", "unseen"):
        print_summary(f"{wanted} tables", [case for group, _, case in cases if group == wanted])


if __name__ == "__main__":
    main()
