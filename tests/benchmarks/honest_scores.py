"""The loss that `train` reports with no option, beside the loss on the rows that the model really meets.

    python tests/benchmarks/honest_scores.py --data DATA_FOLDER [--model SPEC ...] [--split SPEC]

A miss is the larger of real / reported and reported / real, in half the squared error or the log-loss.
"""

import csv
import math
from statistics import geometric_mean

import harness
import numpy as np

from worthit import analysis, data, experiments, tables


def measure(folder, target, model, split):
    dataset = data.load_dataset(folder / "train.csv.gz", target, validation="auto", split=split)
    learning, context = tables.TableTask(dataset), experiments.TrialContext()
    [trial] = tables.plan_trials(tables.models_of(model or None), tables.optimizers_of("auto"), dataset)
    ranking = experiments.Ranking(learning.metric, learning.held_out)
    entry = ranking.add(trial, [learning.fit(trial, context)])
    fitted = learning.model(trial, entry.result, context)
    test = data.open_table(folder / "test.csv.gz").read()
    truth, answers = fitted.target.encode(test[target]), fitted.predict(test)
    known = ~np.isnan(truth)
    predicted = (
        answers.select("^probability_.*$").to_numpy() if dataset.classes else answers["prediction"].to_numpy()
    )
    real = analysis.row_losses(truth[known], predicted[known]).mean()
    score = learning.metric.score(truth[known], predicted[known])
    codes = {finding.code for finding in experiments.findings_of(ranking, entry)}
    return (
        dataset.split,
        real / entry.result.metrics["validation_loss"],
        score,
        ranking.estimate(entry),
        codes,
    )


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--model", action="append")
    parser.add_argument("--split", default="auto")
    parser.add_argument("--only", nargs="*")
    given = parser.parse_args()
    tasks = list(csv.DictReader((given.data / "tasks/tasks.tsv").read_text().splitlines(), delimiter="\t"))
    tasks = [task for task in tasks if not given.only or task["name"] in given.only]
    for model in given.model or [None, "boosted"]:
        right, misses = 0, []
        print(f"\n{model or 'linear'}")
        for task in tasks:
            folder = given.data / "tasks" / task["name"]
            split, ratio, score, estimate, codes = measure(folder, task["target"], model, given.split)
            right += split.name == task["test_rows"]
            if task["test_rows"] != "random" and task["name"] != "hotel":
                misses.append(math.exp(abs(math.log(ratio))))
            shifts = "shifts" * ("shifts-over-time" in codes)
            print(
                f"{task['name']:9}{split!s:42} real/reported {ratio:5.2f}  {score:10.4g} for {estimate} {shifts}"
            )
        print(
            f"Right kind of split: {right} of {len(tasks)}. Mean miss, time and group: {geometric_mean(misses):.3f}"
        )


if __name__ == "__main__":
    main()
