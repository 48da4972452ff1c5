"""Whether intervals hold the truth, ties are ties, and the winner of many trials is not flattered.

python tests/benchmarks/intervals.py [--repeats 200]
"""

import sys
from pathlib import Path

import harness
import numpy as np

sys.path.append(str(Path(__file__).parents[1]))

from support import simulated
from worthit import data, experiments, registry, tables
from worthit.training import History

RMSE = registry.create("metric", "rmse")


def ranked(frame, models, split="auto"):
    dataset = data.load_dataset(frame, "y", validation="auto", split=split)
    learning = tables.TableTask(dataset)
    ranking = experiments.Ranking(learning.metric, learning.held_out)
    for trial in tables.plan_trials(tables.models_of(models), tables.optimizers_of("auto"), dataset):
        ranking.add(trial, [learning.fit(trial, experiments.TrialContext())])
    return learning, ranking


def covers(make, random):
    frame, later = make(random)
    learning, ranking = ranked(frame, None)
    model = learning.model(ranking.best.trial, ranking.best.result, experiments.TrialContext())
    truth = RMSE.score(later["y"].to_numpy(), model.predict(later)["prediction"].to_numpy())
    estimate = ranking.estimate(ranking.best)
    return estimate.low <= truth <= estimate.high


def held_out_fits(random, rows, inputs, strengths):
    """A ranking of least-squares fits over five folds. Each sees one set of columns of its own."""
    X = random.normal(size=(rows, len(strengths)))
    y, fold = X @ strengths + random.normal(size=rows), np.arange(rows) % 5

    def predictions(columns):
        A, result = np.c_[np.ones(rows), X[:, columns]], np.empty(rows)
        for number in range(5):
            test = fold == number
            result[test] = A[test] @ np.linalg.lstsq(A[~test], y[~test])[0]
        return result

    ranking = experiments.Ranking(RMSE, experiments.HeldOut(y, predictions([]), folds=fold))
    for columns in inputs:
        result = experiments.TrialResult(
            History(), "converged", (), {"seconds": random.random()}, predictions(columns)
        )
        ranking.add(experiments.Trial.of(str(columns)), [result])
    return ranking


def equal_are_tied(random):
    return len(held_out_fits(random, 5000, [[0, 1], [0, 2]], np.array([1, 0.5, 0.5])).tied) == 2


def unequal_are_apart(random):
    # Without its own column, one has a loss of 1.25 and the other of 1.375.
    return len(held_out_fits(random, 5000, [[0, 1], [0, 2]], np.array([1, 0.375**0.5, 0.5])).tied) == 1


def noise_wins_nothing(random):
    ranking = held_out_fits(random, 300, [[column] for column in range(100)], np.zeros(100))
    rows = ranking.held_out
    return ranking.estimate(ranking.best).high >= RMSE.score(rows.truth, rows.baseline)


if __name__ == "__main__":
    options = harness.parser(__doc__)
    options.add_argument("--repeats", type=int, default=200)
    options.add_argument("--seed", type=int, default=0)
    given = options.parse_args()
    measures = {
        "Interval holds the truth: independent rows": lambda random: covers(simulated.independent, random),
        "Interval holds the truth: grouped rows": lambda random: covers(simulated.grouped, random),
        "Interval holds the truth: drifting rows": lambda random: covers(simulated.drifting, random),
        "Equal models are tied": equal_are_tied,
        "Models 10% apart are told apart": unequal_are_apart,
        "The winner of 100 on noise is no better than the baseline": noise_wins_nothing,
    }
    harness.print_header("Measure", "Share")
    for name, measure in measures.items():
        outcomes = [measure(np.random.default_rng([given.seed, repeat])) for repeat in range(given.repeats)]
        harness.print_row(name, f"{np.mean(outcomes):.1%}")
