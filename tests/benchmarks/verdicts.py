"""Judges the convergence verdicts against the exact optimum, and follows their advice.

A run's gap is its distance from the optimum, as a share of the way there from the intercept-only model. Optimum
and objective are computed here, by scikit-learn and numpy. The truth is the first of these that holds:

    diverged    it ends worse than it began
    converged   its gap is at most 1%
    noisy       the same run with a step √10 times smaller ends with a smaller gap
    improving   the same run with twice the epochs closes a tenth of its gap or more
    stalled     none of these

A diverged or stalled run is rescued when, after following the advice once, its gap is at most 5%.
"""

import dataclasses
import functools
import math
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import harness
import numpy as np
from advice_tables import TABLES, RealTable, cached
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression, Ridge

from worthit import analysis, registry, training
from worthit.analysis.probe import landmarks
from worthit.data import load_dataset

# An optimizer and its epochs; None is the default number.
SETUPS = [
    ("sgd", 5),
    ("minibatch", 30),
    ("batch", 100),
    ("adam:schedule=linear", 10),
    ("minibatch:batch_size=100", None),
]
RATES = [float(f"{10 ** (half / 2):.3g}") for half in range(-11, 3)]
COURSE = [
    RealTable("Course ex1data1", "coursera/ex1data1.txt", "2"),
    RealTable("Course ex2data1", "coursera/ex2data1.txt", "3", held_out=True),
]


class Problem:
    def __init__(self, table, folder):
        self.source = load_dataset(table.data(folder), table.target, drop=table.drop, task=table.task).train
        self.model = registry.create("model", training.default_model(self.source.n_classes))
        rows = next(self.source.chunks(0, 0))
        self.X, self.y, self.classes = rows.X.astype(float), rows.y.astype(float), self.source.n_classes
        if self.classes:
            exact = LogisticRegression(C=1 / self.model.l2, solver="newton-cg", tol=1e-9, max_iter=300)
            shares = np.bincount(self.y.astype(int)) / len(self.y)
            self.baseline = -shares @ np.log(shares)
        else:
            exact, self.baseline = Ridge(self.model.l2, tol=1e-12), self.y.var() / 2
        exact.fit(self.X, self.y)
        self.optimum = self.objective(
            np.column_stack([np.atleast_2d(exact.coef_), np.atleast_1d(exact.intercept_)])
        )
        self.start = self.objective(self.model.initial(self.source, None))
        self.run = functools.cache(self._run)

    def objective(self, parameters):
        weights = parameters.reshape(-1, self.X.shape[1] + 1)
        with np.errstate(all="ignore"):
            scores = self.X @ weights[:, :-1].T + weights[:, -1]
            if not self.classes:
                losses = (scores[:, 0] - self.y) ** 2 / 2
            elif self.classes == 2:
                losses = np.logaddexp(0, scores[:, 0]) - self.y * scores[:, 0]
            else:
                losses = logsumexp(scores, axis=1) - scores[np.arange(len(scores)), self.y.astype(int)]
            value = (losses.sum() + self.model.l2 / 2 * (weights[:, :-1] ** 2).sum()) / len(losses)
        return value if math.isfinite(value) else math.inf

    def gap_of(self, value):
        return (value - self.optimum) / (self.baseline - self.optimum)

    def _run(self, spec, epochs, curves=True):
        fitted = training.fit(self.model, spec, self.source, epochs=epochs, curves=curves)
        return fitted, self.gap_of(self.objective(fitted.parameters))

    def judged_runs(self):
        for name, epochs in SETUPS:
            for smaller, rate in pairwise(RATES):
                spec = f"{name}:lr={rate}"
                fitted, gap = self.run(spec, epochs)
                history = fitted.history
                if gap > self.gap_of(self.start):
                    truth = "diverged"
                elif gap <= 0.01:
                    truth = "converged"
                elif self.run(f"{name}:lr={smaller}", epochs)[1] < gap:
                    truth = "noisy"
                else:
                    longer = self.run(spec, 2 * history.planned_epochs, False)[1]
                    truth = "improving" if longer <= 0.9 * gap else "stalled"
                known = landmarks(
                    history, registry.create("optimizer", spec), self.model, self.source, fitted.parameters
                )
                record = dataclasses.asdict(history) | {"running_cost": [], "path": []}
                yield {
                    "spec": spec,
                    "epochs": epochs,
                    "truth": truth,
                    "gap": gap,
                    "history": record,
                    **vars(known),
                }


def verdict_of(run, model, with_optimum, n_features=None):
    known = (run["baseline"], run["reachable"]) if with_optimum else (None, None)
    optimizer = registry.create("optimizer", run["spec"])
    evidence = analysis.TrialEvidence(
        training.History(**run["history"]), optimizer, model, *known, n_features
    )
    [finding] = registry.create("check", "convergence").check(evidence)
    return finding


def follow(problem, run, action):
    """The gap after pasting the options of the action's first suggestion."""
    given = dict(re.findall(r"--(optimizer|epochs) (\S*\w)", action.partition(", or ")[0]))
    epochs = int(given["epochs"]) if "epochs" in given else run["epochs"]
    return problem.run(given.get("optimizer", run["spec"]), epochs, False)[1]


def share(flags):
    return f"{np.mean(flags):.1%} of {len(flags)}" if len(flags) else "–"


def main():
    options = harness.parser(__doc__)
    options.add_argument(
        "--cache", type=Path, help="keep the runs here, to judge them again without training"
    )
    options.add_argument("--only", choices=["tuning", "held-out"])
    options.add_argument("--no-rescue", action="store_true", help="do not follow the advice")
    arguments = options.parse_args()

    results, untuned = [], []
    for table in TABLES + COURSE:
        if arguments.only not in (None, "held-out" if table.held_out else "tuning"):
            continue
        problem = functools.cache(lambda table=table: Problem(table, arguments.data))
        for run in cached(arguments.cache, table.name, lambda problem=problem: list(problem().judged_runs())):
            finding, blind = (
                verdict_of(run, registry.create("model", "linear"), known) for known in (True, False)
            )
            result = run | {"held_out": table.held_out, "verdict": finding.code, "blind": blind.code}
            if run["truth"] in ("diverged", "stalled") and not arguments.no_rescue:
                advice = verdict_of(run, problem().model, True, problem().source.n_features).action
                result["after"] = follow(problem(), run, advice)
            results.append(result)
        if not arguments.no_rescue:
            untuned += [
                (table.name, name, *problem().run(name, None, False)) for name in ("sgd", "minibatch")
            ]
    report(results, untuned)


def report(results, untuned):
    harness.print_header(
        "Tables", "Right", "Right from the curve alone", "Worse, yet converged", "Rescued", "To within 1%"
    )
    for title, wanted in (("Tuning", [False]), ("Held out", [True]), ("All", [False, True])):
        runs = [run for run in results if run["held_out"] in wanted]
        after = [run["after"] for run in runs if "after" in run]
        harness.print_row(
            title,
            *(share([run[key] == run["truth"] for run in runs]) for key in ("verdict", "blind")),
            sum(run["truth"] == "diverged" and "converged" in (run["verdict"], run["blind"]) for run in runs),
            *(share([gap <= limit for gap in after]) for limit in (0.05, 0.01)),
        )
    for key, title in (("verdict", "Truth, and verdict"), ("blind", "From the curve alone")):
        print()
        counts = Counter((run["truth"], run[key]) for run in results)
        harness.print_header(title, *analysis.VERDICTS)
        for truth in analysis.VERDICTS:
            harness.print_row(truth, *(counts[truth, verdict] for verdict in analysis.VERDICTS))
    print()
    harness.print_header("Untuned", "Diverged", "Within 1%", "Largest gap")
    for name in ("sgd", "minibatch") if untuned else ():
        runs = [
            (gap, table, fitted.history.stopped)
            for table, optimizer, fitted, gap in untuned
            if optimizer == name
        ]
        diverged = sum(stopped == "diverged" or gap > 1 for gap, _, stopped in runs)
        harness.print_row(
            name, diverged, share([gap <= 0.01 for gap, _, _ in runs]), f"{max(runs)[0]:.2%} ({max(runs)[1]})"
        )


if __name__ == "__main__":
    main()
