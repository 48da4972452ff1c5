"""A small table with a column of each kind, and ways to save and compare it."""

import csv
import datetime
import io

import numpy as np

HEADER = ["order_id", "sold", "area", "change", "city", "remark", "price"]


def shop_rows(count=60, seed=0):
    rng = np.random.default_rng(seed)
    words = ["sunny", "quiet", "large", "old", "café", "garden", "noisy"]
    rows = []
    for index in range(count):
        area = round(float(rng.uniform(20, 3000)), 2)
        day = datetime.date(2024, 1, 1) + datetime.timedelta(int(rng.integers(400)))
        change = None if index % 9 == 4 else round(float(rng.normal()), 2)
        city, remark = str(rng.choice(["Orléans", "Lyon", "Le Mans"])), ", ".join(rng.choice(words, 3))
        rows.append([1001 + index, day, area, change, city, remark, int(300 * area + rng.normal(2e5, 5e4))])
    return rows


def as_csv(rows, header=HEADER, cell=str, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **({"lineterminator": "\n"} | dialect))
    writer.writerows([header] if header else [])
    writer.writerows(["" if value is None else cell(value) for value in row] for row in rows)
    return text.getvalue()


def saved(folder, content, name="data.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def dense(X):
    return X.toarray() if hasattr(X, "toarray") else X


def assert_same_dataset(got, wanted):
    for one, other in ((got.train, wanted.train), (got.validation, wanted.validation)):
        np.testing.assert_allclose(dense(one.batch.X), dense(other.batch.X), atol=1e-12)
        np.testing.assert_allclose(one.batch.y, other.batch.y, atol=1e-12)


def finding(findings, code):
    """The text of the one finding with this code."""
    (found,) = [each for each in findings if each.code == code]
    return str(found)
