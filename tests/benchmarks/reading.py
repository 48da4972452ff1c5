"""From a CSV file to a training matrix, beside pandas and scikit-learn told every column's kind."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import best_seconds, parser, print_header, print_row
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from worthit.data import load_dataset

NUMBERS = [f"x{index}" for index in range(8)]
CATEGORIES = ["region", "shop"]


def write(path, rows):
    rng = np.random.default_rng(0)
    numbers = {name: rng.normal(size=rows).round(4) for name in [*NUMBERS, "y"]}
    numbers["x0"][rng.random(rows) < 0.05] = np.nan
    frame = pl.DataFrame(numbers).fill_nan(None)
    frame = frame.with_columns(
        region=rng.choice(["North", "South East", "West"], rows), shop=rng.integers(500, size=rows)
    )
    frame.with_columns(shop=pl.format("S{}", "shop")).write_csv(path)


def peer_fit(path):
    train, validation = train_test_split(pd.read_csv(path), test_size=0.2, random_state=0)
    numeric = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    transformer = make_column_transformer(
        (numeric, NUMBERS), (OneHotEncoder(handle_unknown="ignore"), CATEGORIES)
    )
    transformer.fit_transform(train)
    transformer.transform(validation)
    return transformer


def peer_transform(transformer, path):
    return transformer.transform(pd.read_csv(path))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--rows", type=int, nargs="+", default=[20_000, 200_000, 1_000_000])
    print_header("Rows", "Step", "worthit", "pandas and scikit-learn", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        for rows in options.parse_args().rows:
            write(path := Path(folder, "rows.csv"), rows)
            steps = {
                "read, split and fit": (partial(load_dataset, path, "y"), partial(peer_fit, path)),
                "read and transform": (
                    partial(load_dataset(path, "y").features.read, path),
                    partial(peer_transform, peer_fit(path), path),
                ),
            }
            for step, calls in steps.items():
                ours, peer = best_seconds(*calls, repeats=2)
                print_row(f"{rows:,}", step, f"{ours:.2f} s", f"{peer:.2f} s", f"{peer / ours:.1f}×")
