"""The public streams of online.py, and Vowpal Wabbit's progressive loss on each. It needs only the standard library
and vowpalwabbit, so it can run in the peers' venv."""

import contextlib
import csv
import gzip
import json
import math
import random
import sys
from pathlib import Path

# Name: file, target, and the columns left out. A target such as `cut=Ideal` or `dep_delay>15` makes two classes.
TUNED_ON = {
    "Criteo": ("tabular/criteo_sample/train.csv", "c0", ()),
    "Elec2": ("tabular/elec2/elec.csv", "class", ()),
    "Open Bandit, random": ("tabular/open_bandit/random_men.csv.gz", "click", ()),
    "TalkingData": ("tabular/talkingdata/train_sample.csv.gz", "is_attributed", ("attributed_time",)),
    "Adult": ("tabular/adult/adult.data", "c14=>50K", ()),
    "SMS spam": ("tabular/sms_spam/SMSSpamCollection", "c0=spam", ()),
    "Churn": ("tasks/churn/train.csv.gz", "churn=yes", ()),
    "Lending": ("tasks/lending/train.csv.gz", "Class=bad", ()),
    "Flights": ("tasks/flights/train.csv.gz", "dep_delay>15", ()),
    "Hotel": ("tasks/hotel/train.csv.gz", "avg_price_per_room>100", ()),
    "Generated ads": (None, "click", ()),
}
HELD_OUT = {
    "Open Bandit, Thompson": ("tabular/open_bandit/bts_men.csv.gz", "click", ()),
    "Titanic": ("tabular/titanic/train.csv", "Survived", ()),
    "Phoneme": ("tabular/phoneme/phoneme.csv", "c5", ()),
    "Cells": ("tasks/cells/train.csv.gz", "class=PS", ()),
    "Liver": ("tasks/liver/train.csv.gz", "hepato", ()),
    "Jobs": ("tasks/jobs/train.csv.gz", "class=VF", ()),
    "Diamonds": ("tasks/diamonds/train.csv.gz", "cut=Ideal", ()),
    "Wages": ("tasks/wages/train.csv.gz", "ln_wage>2", ()),
    "Visits": ("tasks/visits/train.csv.gz", "visits>8", ()),
    "Letter": ("tabular/letter/letterdata.csv", "letter=E", ()),
}
STREAMS = TUNED_ON | HELD_OUT
MISSING = ("", "NA", "?")


def load(data, name):
    """The events, as mappings of text, and their labels, as 0 and 1."""
    path, target, dropped = STREAMS[name]
    rows = _rows(data / path, headed=not target[1].isdigit()) if path else _ads(30_000)
    if "=" in target:
        column, value = target.split("=", 1)
        labels = [int(row.pop(column) == value) for row in rows]
    else:
        column, _, bound = target.partition(">")
        labels = [int(float(row.pop(column)) > float(bound or 0)) for row in rows]
    return [{key: cell for key, cell in row.items() if key not in dropped} for row in rows], labels


def _rows(path, headed):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        lines = file.read().strip().split("\n")
    rows = [line.split("\t") for line in lines] if "\t" in lines[0] else list(csv.reader(lines))
    names = rows.pop(0) if headed else [f"c{place}" for place in range(len(rows[0]))]
    return [{name: cell.strip() for name, cell in zip(names, row, strict=True)} for row in rows]


def _ads(count):
    """Twenty skewed categorical columns, half of them coded as numbers, which follow from site, ad and device."""
    chance = random.Random(0)
    sizes = [2000, 900, 20, 7, 3, 2, 800, 200, 60, 8, 6, 4, 4, 5000, 1500, 40, 5, 4, 2, 2]
    sources = [0] * 6 + [1] * 7 + [2] * 7
    codes = [[int(size * chance.random() ** 3) for _ in range(5000)] for size in sizes]
    effects = [[chance.gauss(0, 0.45 if size > 100 else 0.15) for _ in range(size)] for size in sizes]
    rows = []
    for _ in range(count):
        causes = [int(5000 ** chance.random() ** 1.5) - 1 for _ in range(3)]
        values = [code[causes[source]] for code, source in zip(codes, sources, strict=True)]
        odds = sum(effect[value] for effect, value in zip(effects, values, strict=True)) - 1.8
        row = {f"c{i}": f"x{value}" if i % 2 else str(1000 + value) for i, value in enumerate(values)}
        rows.append(row | {"click": int(chance.random() < 1 / (1 + math.exp(-odds)))})
    return rows


def _kind(cells):
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return {kind(cell) for cell in cells if cell not in MISSING} and kind
    return str


def _features(name, cell, kind):
    if cell in MISSING:
        return ""
    if kind is str:
        return " ".join(f"{name}={word}" for word in cell.lower().replace(":", "_").replace("|", "_").split())
    return f"{name}:{math.copysign(math.log1p(abs(int(cell))), int(cell)) if kind is int else cell}"


def vowpal_wabbit(events, labels):
    """The better of two encodings: whole numbers as logarithms, or as categories."""
    from vowpalwabbit import Workspace

    kinds = [_kind({event[name] for event in events}) for name in events[0]]
    losses = []
    for encoding in (kinds, [str if kind is int else kind for kind in kinds]):
        workspace = Workspace("--quiet --loss_function logistic -b 20")
        names = [f"c{place}" for place in range(len(kinds))]
        for event, label in zip(events, labels, strict=True):
            workspace.learn(f"{2 * label - 1} | {' '.join(map(_features, names, event.values(), encoding))}")
        losses.append(workspace.get_sum_loss() / len(labels))
    return min(losses)


if __name__ == "__main__":
    print(json.dumps({name: vowpal_wabbit(*load(Path(sys.argv[1]), name)) for name in STREAMS}))
