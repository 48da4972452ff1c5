"""The estimators beside scikit-learn: SGD, the full gradient, default fits, sparse data and a third-party rule.

scikit-learn is given features that are already standardised; worthit's times include its own checks and scaling.
"""

import time
import warnings
from dataclasses import dataclass
from typing import ClassVar

import numba
import numpy as np
from harness import best_seconds, parser, print_header, print_row
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier, SGDRegressor
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from worthit import Classifier, Regressor, registry
from worthit.training import ArraySource, Batch, Objective, Rule

SHAPES = "1e4x10,1e4x100,1e4x1000,1e5x100,1e5x1000,1e6x10,1e6x100,1e7x10"


def table(rows, features, dtype, classes, correlation=0.0):
    """Standardised features, each correlated with the one before it, and a noisy linear target."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, features), dtype=dtype)
    if correlation:
        distance = np.abs(np.subtract.outer(np.arange(features), np.arange(features)))
        X = X @ np.linalg.cholesky(correlation**distance).T.astype(dtype)
    weights = rng.standard_normal((features, classes if classes > 2 else 1)) * 2 / np.sqrt(features)
    scores = X @ weights.astype(dtype)
    if classes > 2:
        return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    noisy = scores[:, 0] + rng.logistic(size=rows)
    return X, (noisy > 0).astype(int) if classes else noisy.astype(dtype)


def repeats_for(values):
    return 7 if values <= 1e6 else 2 if values <= 2e7 else 1


def report(label, X, ours, theirs, *more):
    shape = f"{X.shape[0]:,} × {X.shape[1]:,}"
    print_row(
        label, shape, X.dtype, f"{ours * 1e3:,.2f}", f"{theirs * 1e3:,.2f}", f"{theirs / ours:.1f}×", *more
    )


def five_epochs(X, y, classes):
    ours = (Classifier if classes else Regressor)(optimizer="sgd", epochs=5)
    settings = {"max_iter": 5, "tol": None, "random_state": 0}
    peer = SGDClassifier("log_loss", n_jobs=-1, **settings) if classes else SGDRegressor(**settings)
    ours.fit(X[:1000], y[:1000])
    repeats = repeats_for(X.size * max(classes, 1))
    times = best_seconds(lambda: ours.fit(X, y), lambda: peer.fit(X, y), repeats=repeats)
    rows = slice(20_000)
    scores = f"{ours.score(X[rows], y[rows]):.3f} / {peer.score(X[rows], y[rows]):.3f}"
    report(f"SGD, {ours.model_.name}", X, *times, f"score {scores}")


def sgd(rows, features, dtype):
    for classes in (0, 2):
        five_epochs(*table(rows, features, dtype, classes), classes)


def sgd_classes(rows, features, dtype):
    five_epochs(*table(rows, features, dtype, 10), 10)


def gradient(rows, features, dtype):
    X, y = table(rows, features, dtype, 2)
    y, start = y.astype(dtype), np.full(features + 1, 0.01)
    weights = start[:-1].astype(dtype)

    def squared():
        errors = X @ weights + 0.01 - y
        return errors @ errors / 2, errors @ X, errors.sum()

    def logistic():
        scores = X @ weights + 0.01
        small = np.exp(-np.abs(scores))
        errors = expit(scores) - y
        return np.log1p(small).sum() + np.maximum(scores, 0).sum() - y @ scores, errors @ X, errors.sum()

    for name, peer in [("linear", squared), ("logistic", logistic)]:
        objective = Objective(registry.create("model", name), ArraySource(Batch(X, y.astype(float))))
        objective(start)
        # One after the other, not in turns: BLAS's threads spin for a while after each call.
        (ours,) = best_seconds(
            lambda objective=objective: objective(np.add(start, 1e-9, out=start)), repeats=30
        )
        report(f"Gradient, {name}", X, ours, *best_seconds(peer, repeats=10), "")


def default_fit(rows, features, dtype):
    for correlation in (0.0, 0.9):
        for classes in (0, 2):
            one_default_fit(*table(rows, features, dtype, classes, correlation), classes, correlation)


def one_default_fit(X, y, classes, correlation):
    """Each of the peer's solvers gets the loosest tolerance that brings it within 1e-4 of the optimum."""
    estimator = Classifier if classes else Regressor
    model = registry.create("model", "logistic" if classes else "linear")
    objective = Objective(model, ArraySource(Batch(X, y.astype(float)), classes))

    def cost(fitted):
        return objective(np.append(fitted.coef_, fitted.intercept_).astype(float))[0]

    optimum = cost(estimator(optimizer="newton:tol=1e-12", standardize=False).fit(X, y))
    repeats, ours = repeats_for(X.size), estimator()
    # The BLAS threads that made the data spin for a moment.
    time.sleep(0.1)
    (seconds,) = best_seconds(lambda: ours.fit(X, y), repeats=repeats + 2)
    fastest = (np.inf, None)
    for solver in ("lbfgs", "newton-cholesky", "newton-cg") if classes else ("cholesky", "lsqr", "sparse_cg"):
        for tol in (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6):
            peer = (LogisticRegression if classes else Ridge)(solver=solver, tol=tol, max_iter=1000)
            (theirs,) = best_seconds(lambda peer=peer: peer.fit(X, y), repeats=1 + (repeats > 2))
            if theirs > fastest[0]:
                break
            if cost(peer) / optimum - 1 <= 1e-4:
                fastest = (theirs, peer)
                break
    theirs, peer = fastest
    # On small data BLAS is often quicker without its threads.
    for threads in (None, 1) if repeats > 1 else ():
        with threadpool_limits(threads):
            theirs = min(theirs, *best_seconds(lambda: peer.fit(X, y), repeats=repeats))
    gap = max(cost(ours) / optimum - 1, 0)
    report(f"Fit, {model.name}, ρ={correlation}", X, seconds, theirs, f"gap {gap:.0e}; {peer.solver}")


def hashed(rows=1_000_000, fields=30, width=2**20):
    """Click-like data. Each side gets the step size and the fewest epochs that reach the peer's best test loss."""
    rng = np.random.default_rng(0)
    values = (1e5 ** rng.random((rows + 100_000, fields))).astype(np.int64)
    columns = np.sort((values * 2654435761 + np.arange(fields) * 40503) % width, axis=1).astype(np.int32)
    starts = np.arange(0, columns.size + 1, fields, dtype=np.int32)
    everything = sparse.csr_matrix(
        (np.ones(columns.size, np.float32), columns.ravel(), starts), (len(columns), width)
    )
    labels = (everything @ rng.normal(0, 0.3, width) + rng.logistic(size=len(columns)) > 1).astype(int)
    X, y, X_test, y_test = everything[:rows], labels[:rows], everything[rows:], labels[rows:]

    def tried(estimator):
        (seconds,) = best_seconds(lambda: estimator.fit(X, y), repeats=1)
        return log_loss(y_test, estimator.predict_proba(X_test)), seconds, estimator

    steps = [{"alpha": 1e-6, "learning_rate": "constant", "eta0": rate} for rate in (0.02, 0.01, 0.005)]
    peers = [
        tried(SGDClassifier("log_loss", max_iter=epochs, tol=None, random_state=0, **setting))
        for setting in [*steps, steps[0] | {"average": True}, {"alpha": 1e-5}, {"alpha": 3e-5}]
        for epochs in (1, 3)
    ]
    specs = [("sgd", 1), ("sgd", 2), ("sgd", 3), ("adagrad:batch_size=1", 1), ("adagrad:batch_size=1", 2)]
    candidates = [Classifier(optimizer=spec, epochs=epochs, l2=10) for spec, epochs in specs]
    ours = [tried(candidate.fit(X[:1000], y[:1000])) for candidate in candidates]
    for epochs in (1, 3):
        goal, _, peer = min((run for run in peers if run[2].max_iter == epochs), key=lambda run: run[0])
        reached = [run for run in ours if run[0] <= goal] or [min(ours, key=lambda run: run[0])]
        loss, _, best = min(reached, key=lambda run: run[1])
        times = best_seconds(lambda best=best: best.fit(X, y), lambda peer=peer: peer.fit(X, y), repeats=2)
        report(
            f"Sparse, peer's {epochs} epochs",
            X,
            *times,
            f"loss {loss:.4f} / {goal:.4f}; {best.optimizer} × {best.epochs}",
        )


@dataclass(frozen=True)
class RmsProp(Rule):
    name: ClassVar[str] = "rmsprop"
    slots: ClassVar[int] = 1
    decay: float = 0.99

    def update(self, weight, gradient, state, rate, step):
        square = self.decay * state[0] + (1 - self.decay) * gradient**2
        return weight - rate * gradient / (np.sqrt(square) + 1e-8), (square,)


@numba.njit(fastmath=True, error_model="numpy")
def rmsprop_by_hand(X, y, order, weights, squares):
    """One epoch of least squares. All of it has the type of X, and the last weight is the intercept."""
    number, features = X.dtype.type, X.shape[1]
    decay, rest, rate, epsilon = number(0.99), number(0.01), number(1e-4), number(1e-8)
    for i in order:
        row, error = X[i], weights[features] - y[i]
        for j in range(features):
            error += weights[j] * row[j]
        for j in range(features):
            slope = error * row[j]
            squares[j] = decay * squares[j] + rest * slope * slope
            weights[j] -= rate * slope / (np.sqrt(squares[j]) + epsilon)
        squares[features] = decay * squares[features] + rest * error * error
        weights[features] -= rate * error / (np.sqrt(squares[features]) + epsilon)


def third_party(rows, features, dtype):
    X, y = table(rows, features, dtype, 0)
    ours = Regressor(optimizer=RmsProp(lr=1e-4, batch_size=1), epochs=5)

    def by_hand(X, y):
        rng, (weights, squares) = np.random.default_rng(0), np.zeros((2, features + 1), dtype)
        for _ in range(5):
            rmsprop_by_hand(X, y, rng.permutation(len(X)), weights, squares)

    ours.fit(X[:100], y[:100])
    by_hand(X[:100], y[:100])
    times = best_seconds(lambda: ours.fit(X, y), lambda: by_hand(X, y), repeats=repeats_for(X.size))
    report("Third-party rule", X, *times, "")


def main():
    by_shape = {
        "sgd": sgd,
        "classes": sgd_classes,
        "gradient": gradient,
        "fit": default_fit,
        "rule": third_party,
    }
    options = parser(__doc__)
    options.add_argument("work", nargs="+", choices=[*by_shape, "sparse"])
    options.add_argument("--shapes", default=SHAPES, help="ROWSxFEATURES, separated by commas")
    options.add_argument("--types", default="float32,float64")
    given = options.parse_args()
    warnings.simplefilter("ignore")
    print_header(
        "Work", "Rows × features", "Type", "worthit, ms", "Peer, ms", "Speed", "Quality, ours / peer's"
    )
    for work in given.work:
        if work == "sparse":
            hashed()
            continue
        for shape in given.shapes.split(","):
            for dtype in given.types.split(","):
                by_shape[work](*(int(float(size)) for size in shape.split("x")), np.dtype(dtype))


if __name__ == "__main__":
    main()
