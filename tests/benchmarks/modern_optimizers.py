"""Rules on the extended contract beside hand-written numba loops, and `mlp` beside scikit-learn and PyTorch."""

import time
import warnings
from itertools import pairwise

import numba
import numpy as np
from harness import parser, print_header, print_row

from worthit import registry
from worthit.training import ArraySource, Batch, fit

# The column to predict, and whether it holds classes.
TABLES = {"letter": (0, True), "phoneme": (-1, True), "concrete": (-1, False)}

jit = numba.njit(fastmath=True, error_model="numpy")


@jit
def add_gradient(X, y, rows, w, g, penalty):
    for j in range(len(w)):
        g[j] = penalty * w[j]
    for i in rows:
        score = w[-1]
        for j in range(X.shape[1]):
            score += w[j] * X[i, j]
        slope = (1 / (1 + np.exp(-score)) - y[i]) / len(rows)
        g[-1] += slope
        for j in range(X.shape[1]):
            g[j] += slope * X[i, j]


@jit
def schedule_free(X, y, order, w):
    z, v, g = w.copy(), np.zeros_like(w), np.zeros_like(w)
    for t in range(1, len(order) // 32 + 1):
        add_gradient(X, y, order[32 * t - 32 : 32 * t], w, g, 1 / len(y))
        c, spread = 1 / t, np.sqrt(1 - 0.999**t)
        for j in range(len(w)):
            v[j] = 0.999 * v[j] + 0.001 * g[j] * g[j]
            move = 0.02 * spread * g[j] / (np.sqrt(v[j]) + 1e-8 * spread)
            w[j] += c * (z[j] - w[j]) - (1 - 0.9 * (1 - c)) * move
            z[j] -= move
    w[:] = (w - 0.1 * z) / 0.9


@jit
def prodigy(X, y, order, w):
    start, m, v, s, g = w.copy(), np.zeros_like(w), np.zeros_like(w), np.zeros_like(w), np.zeros_like(w)
    d, r, keep = 1e-6, 0.0, np.sqrt(0.999)
    for first in range(0, len(order), 32):
        add_gradient(X, y, order[first : first + 32], w, g, 1 / len(y))
        r, size = keep * r, 0.0
        for j in range(len(w)):
            r += d * d * g[j] * (start[j] - w[j])
            s[j] = keep * s[j] + d * d * g[j]
            size += abs(s[j])
        next_d = max(d, r / size)
        for j in range(len(w)):
            m[j] = 0.9 * m[j] + 0.1 * d * g[j]
            v[j] = 0.999 * v[j] + 0.001 * d * d * g[j] * g[j]
            w[j] -= d * m[j] / (np.sqrt(v[j]) + next_d * 1e-8)
        d = next_d


@jit
def saga(X, y, order, w):
    slopes, mean, rate, share = np.zeros(len(y)), np.zeros_like(w), 0.002, 1 / len(y)
    for i in order:
        score = w[-1]
        for j in range(X.shape[1]):
            score += w[j] * X[i, j]
        slope = 1 / (1 + np.exp(-score)) - y[i]
        change, slopes[i] = slope - slopes[i], slope
        w[-1] -= rate * (change + mean[-1])
        mean[-1] += share * change
        for j in range(X.shape[1]):
            w[j] -= rate * (change * X[i, j] + mean[j] + share * w[j])
            mean[j] += share * change * X[i, j]


@jit
def muon(X, y, order, W):
    """For a softmax model, whose weights are one matrix. X has a column of ones."""
    M = np.zeros_like(W)
    for first in range(0, len(order), 32):
        rows = X[order[first : first + 32]]
        slopes = np.exp(rows @ W.T)
        for i in range(len(rows)):
            slopes[i] /= slopes[i].sum()
            slopes[i, int(y[order[first + i]])] -= 1
        G = slopes.T @ rows / len(rows) + W / len(y)
        M = 0.95 * M + 0.05 * G
        U = 0.95 * M + 0.05 * G
        U /= np.linalg.norm(U)
        for _ in range(5):
            gram = U @ U.T
            U = 3.4445 * U + (-4.775 * gram + 2.0315 * (gram @ gram)) @ U
        W -= 0.02 * 0.2 * np.sqrt(W.shape[1]) * U


def cpu_seconds(call):
    started = time.process_time()
    call()
    return time.process_time() - started


def rules(rows=100_000, epochs=3):
    """Both sides shuffle, and take the same steps. The ratio is the loop's time over worthit's."""
    print_header("Rule", "Features", "worthit", "numba loop", "Ratio", "Loss", "The loop's")
    for features in (20, 200):
        rng = np.random.default_rng(0)
        X = rng.standard_normal((rows, features))
        scores = X @ rng.standard_normal((features, 10)) / features**0.5 + rng.gumbel(size=(rows, 10))
        for spec, loop in [
            ("schedule-free", schedule_free),
            ("prodigy:lr=1", prodigy),
            ("saga:lr=0.002", saga),
            ("muon:lr=0.02", muon),
        ]:
            classes = 10 if loop is muon else 2
            y, model = (
                scores[:, :classes].argmax(axis=1).astype(float),
                "softmax" if loop is muon else "logistic",
            )
            source, own = (
                ArraySource(Batch(X, y), classes),
                np.column_stack([X, np.ones(rows)]) if loop is muon else X,
            )
            results = {}

            def ours(model=model, spec=spec, source=source, results=results):
                results["ours"] = fit(model, spec, source, epochs=epochs, curves=False).parameters

            def theirs(loop=loop, own=own, y=y, results=results, rng=rng, width=features + 1):
                results["theirs"] = np.zeros((10, width) if loop is muon else width)
                loop(
                    own, y, np.concatenate([rng.permutation(rows) for _ in range(epochs)]), results["theirs"]
                )

            first, second = np.min([[cpu_seconds(ours), cpu_seconds(theirs)] for _ in range(5)], axis=0)
            losses = (
                registry.create("model", model).loss(one.ravel(), source.batch) / rows
                for one in results.values()
            )
            print_row(
                spec.partition(":")[0],
                features,
                f"{first * 1e3:.0f} ms",
                f"{second * 1e3:.0f} ms",
                f"{second / first:.2f}×",
                *(f"{loss:.4f}" for loss in losses),
            )


def networks(data, widths=(128, 64), size=64, rate=0.003, epochs=30):
    """One network, batch size and Adam on all sides, in CPU seconds on one thread. Only the peers score off the clock.

    The target is the highest of all runs' best validation losses, and a time is the median of three seeds.
    """
    import pandas as pd
    import torch
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from threadpoolctl import threadpool_limits

    from worthit.analysis import mean_loss

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)

    def ours(train, validation, classes, seed):
        spec, sides = (
            f"mlp:widths={'x'.join(map(str, widths))}:l2=0",
            [ArraySource(side, classes) for side in (train, validation)],
        )
        started, ends = time.process_time(), []
        history = fit(
            spec, f"adam:lr={rate}:batch_size={size}", *sides, epochs=epochs, seed=seed, curves=False,
            on_progress=lambda _: ends.append(time.process_time() - started),
        ).history  # fmt: skip
        return zip(ends, history.validation_loss[1:], strict=True)

    def scikit_learn(train, validation, classes, seed):
        kind, seconds = MLPClassifier if classes else MLPRegressor, 0.0
        peer = kind(
            hidden_layer_sizes=widths,
            alpha=0,
            batch_size=size,
            learning_rate_init=rate,
            random_state=np.random.RandomState(seed),
        )
        for _ in range(epochs):
            started = time.process_time()
            peer.partial_fit(train.X, train.y, **({"classes": np.arange(classes)} if classes else {}))
            seconds += time.process_time() - started
            yield (
                seconds,
                mean_loss(validation, (peer.predict_proba if classes else peer.predict)(validation.X)),
            )

    def pytorch(train, validation, classes, seed):
        torch.manual_seed(seed)
        layers = [torch.nn.Linear(*pair) for pair in pairwise([train.X.shape[1], *widths, classes or 1])]
        network = torch.nn.Sequential(*[part for layer in layers for part in (layer, torch.nn.ReLU())][:-1])
        optimizer, seconds = torch.optim.Adam(network.parameters(), rate, fused=True), 0.0
        X, y = (
            torch.tensor(train.X),
            torch.tensor(train.y).long() if classes else torch.tensor(train.y).float()[:, None],
        )
        cost = torch.nn.functional.cross_entropy if classes else torch.nn.functional.mse_loss
        for _ in range(epochs):
            started = time.process_time()
            for rows in torch.randperm(len(y)).split(size):
                optimizer.zero_grad()
                cost(network(X[rows]), y[rows]).backward()
                optimizer.step()
            seconds += time.process_time() - started
            scores = network(torch.tensor(validation.X)).detach()
            yield seconds, mean_loss(validation, (scores.softmax(1) if classes else scores[:, 0]).numpy())

    print_header("Table", "Target loss", "worthit", "scikit-learn", "PyTorch", "Ratios")
    for name, (target, is_classes) in TABLES.items():
        frame = pd.read_csv(
            next((data / "tabular" / name).glob("*.csv")), header=None if name == "phoneme" else 0
        ).sample(frac=1, random_state=0)
        y = frame.pop(frame.columns[target])
        classes = y.nunique() * is_classes
        y = (
            y.astype("category").cat.codes.to_numpy()
            if classes
            else ((y - y.mean()) / y.std()).to_numpy(np.float32)
        )
        rows = Batch(np.ascontiguousarray((frame - frame.mean()) / frame.std(), np.float32), y)
        sides = rows.take(slice(len(y) // 5, None)), rows.take(slice(len(y) // 5))
        with threadpool_limits(1):
            list(ours(*sides, classes, 0))
            runs = [
                [list(side(*sides, classes, seed)) for seed in range(3)]
                for side in (ours, scikit_learn, pytorch)
            ]
        goal = max(min(loss for _, loss in curve) for curves in runs for curve in curves)
        reached = [
            [next(seconds for seconds, loss in curve if loss <= goal) for curve in curves] for curves in runs
        ]
        times = np.median(reached, axis=1)
        print_row(
            name,
            f"{goal:.4f}",
            *(f"{one:.3f} s" for one in times),
            f"{times[1] / times[0]:.1f}×, {times[2] / times[0]:.1f}×",
        )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=["rules", "networks"])
    given = options.parse_args()
    if "rules" in given.parts:
        rules()
    if "networks" in given.parts and given.data:
        networks(given.data)
