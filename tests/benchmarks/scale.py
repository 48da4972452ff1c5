"""Out-of-core training beside scikit-learn, and map-reduce executors beside dask-ml."""

import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import WORTHIT, best_seconds, cached, parser, print_header, print_row, run

FEATURES = [f"x{index}" for index in range(10)]
WEIGHTS = np.arange(10, dtype=np.float32)
REGIONS = pa.array(["North", "South East", "West", "Islands"])
# With few values the matrix is dense, and with many it is sparse.
CATEGORIES = {
    "numbers": {},
    "few-categories": {"region": REGIONS, "channel": pa.array([f"Channel {i}" for i in range(12)])},
    "many-categories": {"region": REGIONS, "shop": pa.array([f"S{i}" for i in range(500)])},
}


def rows_of(seed, count, kind):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((10, count), np.float32)
    columns, y = dict(zip(FEATURES, X, strict=True)), WEIGHTS @ X + rng.standard_normal(count, np.float32)
    for name, values in CATEGORIES[kind].items():
        codes = rng.integers(len(values), size=count)
        columns[name], y = values.take(codes), y + np.sin(codes, dtype=np.float32)
    return pa.table({**columns, "y": y})


def parquet(folder, millions, kind):
    path = folder / f"{kind}-{millions}m.parquet"
    if not path.exists():
        with pq.ParquetWriter(partial := path.with_suffix(".partial"), rows_of(0, 1, kind).schema) as writer:
            for seed in range(millions):
                writer.write_table(rows_of(seed, 1_000_000, kind))
        partial.rename(path)
    return path


def partial_fit(path):
    """The peer, given every advantage: it is told the categories, and neither scales, shuffles nor validates."""
    import pyarrow.compute as pc
    from scipy import sparse
    from sklearn.linear_model import SGDRegressor

    kind = path.stem.rpartition("-")[0]
    categories = CATEGORIES[kind]
    *firsts, width = np.cumsum([len(FEATURES), *map(len, categories.values())]).tolist()

    def arrays(batch):
        X, y = np.column_stack([batch[name].to_numpy() for name in FEATURES]), batch["y"].to_numpy()
        if not categories:
            return X, y
        ones = [
            first + pc.index_in(batch[name], values).to_numpy()
            for first, (name, values) in zip(firsts, categories.items(), strict=True)
        ]
        if width > 64:
            indices = np.column_stack([np.tile(np.arange(10, dtype=np.int32), (len(y), 1)), *ones])
            values = np.column_stack([X, np.ones((len(y), len(ones)), np.float32)])
            starts = np.arange(len(y) + 1, dtype=np.int32) * indices.shape[1]
            return sparse.csr_matrix((values.ravel(), indices.ravel(), starts), (len(y), width)), y
        X = np.pad(X, [(0, 0), (0, width - len(FEATURES))])
        X[np.arange(len(y)), ones] = 1
        return X, y

    model = SGDRegressor(shuffle=False)
    for batch in pq.ParquetFile(path, pre_buffer=False).iter_batches(batch_size=131_072):
        model.partial_fit(*arrays(batch))
    X, y = arrays(rows_of(10**6, 200_000, kind))
    print(np.mean((model.predict(X) - y) ** 2) / 2)


def out_of_core(folder, sizes, kinds):
    print_header("Columns", "Rows", "worthit", "Peak memory", "Loss", "partial_fit", "Loss", "Ratio")
    with tempfile.TemporaryDirectory() as home:

        def train(path, *options):
            options = ["--target=y", "--epochs=1", "--validation=0.01", "--json", *options]
            return run(WORTHIT, "train", path, *options, env={"WORTHIT_HOME": home})

        for kind in kinds:
            # Compiles the kernels for streamed rows, and makes the workspace.
            train(parquet(folder, 1, kind), "--read=memory_mb=24")
            for millions in sizes:
                path = cached(parquet(folder, millions, kind))
                turns = [(train(path), run(sys.executable, __file__, "--peer", path)) for _ in range(3)]
                ours, peer = (min(side, key=lambda one: one.seconds) for side in zip(*turns, strict=True))
                loss = json.loads(ours.stdout)["runs"][0]["metrics"]["validation_loss"]
                print_row(
                    kind,
                    f"{millions}M",
                    f"{ours.seconds:.1f} s",
                    f"{ours.peak_mb:.0f} MB",
                    f"{loss:.3f}",
                    f"{peer.seconds:.1f} s",
                    f"{float(peer.stdout):.3f}",
                    f"{peer.seconds / ours.seconds:.1f}×",
                )


def sorted_files(folder, files=60, rows=1_000_000):
    """Each file is sorted by its 0/1 label. The error is the mean distance from the true probabilities."""
    import polars as pl

    def labelled(seed, count):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((10, count), np.float32)
        chances = 1 / (1 + np.exp(-(WEIGHTS / 10 - 0.4) @ X))
        return pl.DataFrame(
            {**dict(zip(FEATURES, X, strict=True)), "y": (rng.random(count) < chances) * 1}
        ), chances

    print_header("Sorted files", "Seconds", "Peak memory", "Error")
    with tempfile.TemporaryDirectory(dir=folder) as name:
        home, data, new, output = (
            Path(name, part) for part in ("home", "data", "new.parquet", "out.parquet")
        )
        data.mkdir()
        for seed in range(files):
            frame = labelled(seed, rows)[0].sort("y")
            frame.write_parquet(
                data / f"{seed}.parquet", row_group_size=rows // 10, compression="uncompressed"
            )
        frame, chances = labelled(files, 100_000)
        frame.write_parquet(new)
        options = ["--target=y", "--optimizer=sgd", "--epochs=1", "--name=sorted"]
        trained = run(WORTHIT, "train", data, *options, env={"WORTHIT_HOME": str(home)})
        run(WORTHIT, "predict", "sorted", new, "--output", output, env={"WORTHIT_HOME": str(home)})
        error = np.abs(pl.read_parquet(output)["probability_1"].to_numpy() - chances).mean()
        print_row(
            f"{files} × {rows:,} rows", f"{trained.seconds:.0f}", f"{trained.peak_mb:.0f} MB", f"{error:.4f}"
        )


def classes(rows, features, count):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, features))
    scores = X @ rng.standard_normal((features, count)) / features**0.5 + rng.gumbel(size=(rows, count))
    return X, scores.argmax(axis=1).astype(float)


def threads():
    from worthit.training import ArraySource, Batch, fit

    print_header("Ten L-BFGS steps", "serial", "threads", "Ratio")
    for model, rows, features, count in [
        ("logistic", 2_000_000, 20, 2),
        ("logistic", 200_000, 500, 2),
        ("softmax", 300_000, 100, 10),
        ("mlp", 200_000, 50, 2),
    ]:
        source = ArraySource(Batch(*classes(rows, features, count)), count)
        one, two = best_seconds(
            *(
                lambda executor=executor, model=model, source=source: fit(
                    model, "lbfgs:tol=0", source, executor=executor, epochs=10, curves=False
                )
                for executor in ("serial", "threads")
            )
        )
        print_row(f"{model}, {rows:,} × {features}", f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}×")


def dask_ml(rows=2_000_000, features=50):
    """Both get the same cluster, with the rows already on its workers before the clock starts."""
    import dask.array as da
    from dask_ml.linear_model import LogisticRegression
    from distributed import wait
    from sklearn.metrics import log_loss

    from worthit import registry
    from worthit.training import ArraySource, Batch, fit

    warnings.simplefilter("ignore", FutureWarning)
    X, y = classes(rows, features, 2)
    source = ArraySource(Batch(X, y), 2)
    print_header(f"Logistic regression, {rows:,} × {features}", "Seconds", "Log-loss", "Ratio to worthit")
    with registry.create("executor", "dask").cluster() as cluster, cluster.client.as_current():
        fit("logistic", "auto", ArraySource(Batch(X[:40_000], y[:40_000]), 2), executor="dask")
        for optimizer in ("lbfgs", "auto"):
            fitted = fit("logistic:l2=0", optimizer, source, executor="dask", curves=False)
            ours, history = fitted.history.seconds[-1], fitted.history
            parts = ", ".join(f"{part} {value:.3f}" for part, value in history.executor_seconds.items())
            print_row(
                f"worthit {optimizer}, {history.epochs} steps ({parts})",
                f"{ours:.2f}",
                f"{history.train_loss[-1]:.6f}",
                "",
            )
        arrays = cluster.client.persist(
            [da.from_array(np.c_[X, np.ones(rows)], (rows // 4, -1)), da.from_array(y, rows // 4)]
        )
        wait(arrays)
        for solver in ("admm", "lbfgs", "newton"):
            # The fewest iterations that come within 1e-5 of our loss.
            for iterations in (1, 2, 3, 4, 6, 10, 20):
                peer = LogisticRegression(
                    solver=solver,
                    C=1e12,
                    max_iter=iterations,
                    fit_intercept=False,
                    solver_kwargs={"normalize": False},
                )
                started = time.perf_counter()
                peer.fit(*arrays)
                seconds = time.perf_counter() - started
                loss = log_loss(y, 1 / (1 + np.exp(-X @ peer.coef_[:-1] - peer.coef_[-1])))
                if loss < history.train_loss[-1] + 1e-5:
                    break
            print_row(
                f"dask-ml {solver}, max_iter={iterations}",
                f"{seconds:.2f}",
                f"{loss:.6f}",
                f"{seconds / ours:.1f}×",
            )


def projection():
    """Measures a gradient's parts on 1,000 features, and projects them to 100M rows in shards of 10,000."""
    from worthit import registry
    from worthit.training import ArrayShard, ArraySource, Batch, Objective

    X, y = classes(80_000, 1000, 2)
    source, executor = (
        ArraySource(Batch(X.astype(np.float32), y), 2),
        registry.create("executor", "dask:workers=2"),
    )

    def seconds_a_pass(shards, rows):
        pieces = [
            ArrayShard(source.batch.take(slice(index * rows, (index + 1) * rows))) for index in range(shards)
        ]
        with executor.start(pieces) as workers:
            objective = Objective(registry.create("model", "logistic"), source, workers)
            objective(np.zeros(1001))
            before = dict(workers.seconds)
            for turn in range(1, 11):
                objective(np.full(1001, turn / 1000))
            return {part: (workers.seconds[part] - before[part]) / 10 for part in before}

    started = time.perf_counter()
    with executor.cluster():
        print(f"Starting two workers: {time.perf_counter() - started:.1f} s")
        few, many = seconds_a_pass(8, 10_000), seconds_a_pass(1000, 2)
    a_row, a_shard = few["map"] / 40_000, (many["transfer"] + many["reduce"]) / 1000
    print(f"Map: {a_row * 1e6:.2f} ns a value. Transfer: {few['transfer'] * 1e3:.0f} ms a step.")
    print(f"Transfer and reduce of 1,000 shards' sums: {a_shard * 1e3:.2f} s")
    print_header("Workers", "Memory each", "Map", "Transfer and reduce", "A step")
    for workers in (4, 10, 40, 100, 400):
        mapping, rest = 1e8 * a_row / workers, few["transfer"] + 10_000 * a_shard
        print_row(
            workers, f"{400 / workers:g} GB", *(f"{part:.2f} s" for part in (mapping, rest, mapping + rest))
        )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument(
        "parts", nargs="*", default=["out-of-core", "sorted", "threads", "dask-ml", "projection"]
    )
    options.add_argument(
        "--folder", type=Path, default=Path(tempfile.gettempdir()), help="for 20 GB of files"
    )
    options.add_argument("--millions", type=int, nargs="+", default=[10, 30, 100])
    options.add_argument("--kinds", nargs="+", choices=CATEGORIES, default=list(CATEGORIES))
    options.add_argument("--peer", type=Path, help="run only the peer, on this file")
    given = options.parse_args()
    if given.peer:
        sys.exit(partial_fit(given.peer))
    parts = {
        "out-of-core": lambda: out_of_core(given.folder, given.millions, given.kinds),
        "sorted": lambda: sorted_files(given.folder),
        "threads": threads,
        "dask-ml": dask_ml,
        "projection": projection,
    }
    for part in given.parts:
        parts[part]()
