"""From a file to matrices, beside pandas and scikit-learn told every column's kind. With --data, of public tables."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import best_seconds, parser, print_header, print_row
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from worthit.data import load_dataset
from worthit.recommending.reading import read_ratings

rng = np.random.default_rng(0)


def numbers(rows, columns):
    return pl.DataFrame(
        rng.normal(size=(rows, columns + 1)).round(4), [*map("x{}".format, range(columns)), "y"]
    )


def mixed(rows):
    return numbers(rows, 8).with_columns(
        x0=pl.when(pl.Series(rng.random(rows) > 0.05)).then("x0"),
        region=rng.choice(["North", "South East", "West"], rows),
        shop="S" + pl.Series(rng.integers(500, size=rows)).cast(str),
    )


def pixels(rows):
    values = rng.integers(256, size=(rows, 784)) * (rng.random((rows, 784)) < 0.2)
    return pl.DataFrame(values, [f"pixel{index}" for index in range(784)]).with_columns(
        y=rng.integers(10, size=rows)
    )


def messages(rows):
    words = np.array(["".join(rng.choice(list("etaoinshrdlu"), rng.integers(2, 9))) for _ in range(20_000)])
    chosen = words[rng.zipf(1.2, (rows, 25)) % words.size]
    texts = [f"{' '.join(row[:9]).capitalize()}, {' '.join(row[9:])}." for row in chosen.tolist()]
    return pl.DataFrame({"message": texts, "y": rng.choice(["ham", "spam"], rows)})


def orders(rows):
    seconds = pl.Series(rng.integers(1.6e9, 1.7e9, rows))
    return mixed(rows).with_columns(sold=pl.from_epoch(seconds).dt.strftime("%d/%m/%Y"))


def ratings(rows):
    tops = {"user": rows // 100, "item": 20_000, "rating": 5, "timestamp": 10**8}
    frame = pl.DataFrame({name: rng.integers(top, size=rows) + 1 for name, top in tops.items()})
    return frame.with_columns(pl.col("timestamp") + 10**9)


def write_libsvm(path, rows=100_000):
    X = sparse.random(
        rows, 5000, 0.006, "csr", rng=rng, data_rvs=lambda size: rng.integers(1, 1000, size) / 8
    )
    dump_svmlight_file(X, rng.integers(2, size=rows), str(path))


def read_dated(path, dates, **options):
    frame = pd.read_csv(path, parse_dates=dates, **options)
    weekdays = {f"{name} weekday": frame[name].dt.day_of_week.astype("category") for name in dates}
    return frame.astype(dict.fromkeys(dates, "int64")).assign(**weekdays)


read_german = partial(read_dated, dates=["sold"], sep=";", decimal=",", date_format="%d/%m/%Y")


def fit_frame(read, path):
    frame = read(path).drop(columns="y")
    numeric = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    steps = [(numeric, list(frame.select_dtypes("number")))]
    for name in frame.select_dtypes(exclude="number"):
        text = name == "message"
        steps += [
            (CountVectorizer(binary=True), name) if text else (OneHotEncoder(handle_unknown="ignore"), [name])
        ]
    transformer = make_column_transformer(*steps)
    train, validation = train_test_split(frame, test_size=0.2, random_state=0)
    transformer.fit_transform(train)
    transformer.transform(validation)
    return lambda: transformer.transform(read(path))


def fit_libsvm(path):
    train, validation = train_test_split(load_svmlight_file(path)[0], test_size=0.2, random_state=0)
    scaler = MaxAbsScaler()
    scaler.fit_transform(train)
    scaler.transform(validation)
    return lambda: scaler.transform(load_svmlight_file(path)[0])


def index_ratings(path):
    frame = pd.read_csv(path).sort_values("timestamp").drop_duplicates(["user", "item"], keep="last")
    return sparse.csr_matrix((frame.rating, (pd.factorize(frame.user)[0], pd.factorize(frame.item)[0])))


fit_csv = partial(fit_frame, pd.read_csv)
# How each file is written, and how the peer fits on it.
FILES = {
    "mixed-20k.csv": (lambda path: mixed(20_000).write_csv(path), fit_csv),
    "mixed-500k.csv": (lambda path: mixed(500_000).write_csv(path), fit_csv),
    "numbers-200k-by-30.csv": (lambda path: numbers(200_000, 30).write_csv(path), fit_csv),
    "pixels-10k-by-784.csv": (lambda path: pixels(10_000).write_csv(path), fit_csv),
    "wide-500-by-5000.csv": (lambda path: numbers(500, 5000).write_csv(path), fit_csv),
    "messages-50k.csv": (lambda path: messages(50_000).write_csv(path), fit_csv),
    "german-200k.csv": (
        lambda path: orders(200_000).write_csv(path, separator=";", decimal_comma=True, null_value="n/a"),
        partial(fit_frame, read_german),
    ),
    "mixed-100k.jsonl": (
        lambda path: mixed(100_000).write_ndjson(path),
        partial(fit_frame, partial(pd.read_json, lines=True)),
    ),
    "mixed-20k.xlsx": (
        lambda path: mixed(20_000).write_excel(path),
        partial(fit_frame, partial(pd.read_excel, engine="calamine")),
    ),
    "sparse-100k.svm": (write_libsvm, fit_libsvm),
    "ratings-2m.csv": (lambda path: ratings(2_000_000).write_csv(path), None),
}


def real_files(data):
    """Each public table as it is, and with its rows drawn again and again."""
    tasks = pl.read_csv(data / "tasks/tasks.tsv", separator="\t").select("name", "target").rows()
    tables = [(name, f"tasks/{name}/train.csv.gz", target) for name, target in tasks]
    tables += [
        ("housing", "tabular/california_housing/housing.csv", "median_house_value"),
        ("talkingdata", "tabular/talkingdata/train_sample.csv.gz", "is_attributed"),
    ]
    for name, file, target in tables:
        frame = pl.read_csv(data / file, infer_schema=False).rename({target: "y", "y": "y2"}, strict=False)
        dates = [cells.name for cells in frame if cells.str.contains(r"^\d{4}-\d\d-\d\d").any()]
        fit = partial(fit_frame, partial(read_dated, dates=dates, date_format="ISO8601"))
        yield f"{name}.csv", (frame.write_csv, fit)
        yield f"{name}-150k.csv", (frame.sample(150_000, with_replacement=True, seed=0).write_csv, fit)


def load_matrices(path):
    dataset = load_dataset(path, "y")
    return dataset.train, dataset.validation


def compared(ours, peer):
    ours, peer = best_seconds(ours, peer, repeats=max(2, min(9, int(0.4 / best_seconds(ours, repeats=1)[0]))))
    return f"{ours:.3f} s, {peer / ours:.1f}×"


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("files", nargs="*", help=f"some of {', '.join(FILES)}, or of the public tables")
    options.add_argument("--keep", type=Path, help="a folder in which the files are kept for the next run")
    given = options.parse_args()
    files = dict(real_files(given.data)) if given.data else FILES
    print_header("File", "To training matrices", "To a matrix for prediction")
    with tempfile.TemporaryDirectory() as folder:
        for name in given.files or files:
            (write, fit), path = files[name], Path(given.keep or folder, name)
            if not path.exists():
                write(path)
            if fit:
                training = compared(partial(load_matrices, path), partial(fit, path))
                print_row(
                    name, training, compared(partial(load_dataset(path, "y").features.read, path), fit(path))
                )
            else:
                print_row(name, compared(partial(read_ratings, path), partial(index_ratings, path)), "")
