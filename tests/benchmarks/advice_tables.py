"""The real tables on which advice is judged. No threshold or prior was chosen on those marked `held_out`."""

import json
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn import datasets

from worthit.data import open_table


@dataclass(frozen=True)
class RealTable:
    name: str
    source: str
    target: str
    held_out: bool = False
    drop: tuple[str, ...] = ()
    task: str | None = None
    # How later rows, or those of other groups, are told apart: "time" or "group", and the column.
    by: tuple[str, str] | None = None

    @property
    def split(self):
        return "{}:column={}".format(*self.by) if self.by else "random"

    def data(self, folder):
        """A path in the folder of public data, or a frame that scikit-learn ships."""
        if hasattr(datasets, self.source):
            return pl.from_pandas(getattr(datasets, self.source)(as_frame=True).frame)
        return folder / ("" if self.source.startswith("tasks/") else "tabular") / self.source

    def frame(self, folder):
        """The rows, and the name of the target among them."""
        table = open_table(self.data(folder), expect=[self.target])
        return table.read(), table.column(self.target)


TABLES = [
    RealTable("California housing", "california_housing/housing.csv", "median_house_value"),
    RealTable("a9a", "a9a/a9a", "1"),
    RealTable("Red wine", "wine_quality/winequality-red.csv", "quality", task="regression"),
    RealTable("SMS spam", "sms_spam/SMSSpamCollection", "1"),
    RealTable("Elec2", "elec2/elec.csv", "class"),
    RealTable("Digits", "load_digits", "target", task="classification"),
    RealTable("Diabetes", "load_diabetes", "target"),
    RealTable("Adult", "adult/adult.data", "15", held_out=True),
    RealTable("Titanic", "titanic/train.csv", "Survived", held_out=True, drop=("Name", "Ticket", "Cabin")),
    RealTable("Criteo sample", "criteo_sample/train.csv", "1", held_out=True),
    RealTable("Breast cancer", "load_breast_cancer", "target", held_out=True),
]


def _task(name, target, **more):
    return RealTable(name, f"tasks/{name}/train.csv.gz", target, **more)


MORE_TABLES = [
    RealTable("Concrete", "concrete/concrete.csv", "strength"),
    _task("ames", "price"),
    _task("visits", "visits"),
    _task("churn", "churn"),
    _task("lending", "Class"),
    _task("cells", "class"),
    _task("hotel", "avg_price_per_room", by=("time", "arrival_date")),
    _task("births", "births", by=("time", "date")),
    _task("flights", "dep_delay", by=("time", "date")),
    _task("wages", "ln_wage", by=("group", "idcode")),
    _task("liver", "hepato", by=("group", "id")),
    RealTable("Phoneme", "phoneme/phoneme.csv", "6", held_out=True),
    _task("diamonds", "price", held_out=True),
    _task("jobs", "class", held_out=True),
    _task("texas", "median", by=("time", "month"), held_out=True),
    _task("pupils", "math", by=("group", "childid"), held_out=True),
]


def some_rows(table, frame, count, seed):
    """About this many rows in their own order, drawn at random or as whole groups. One seed's draws are nested."""
    grouped = table.by and table.by[0] == "group"
    unit = frame[table.by[1]].rank("dense").to_numpy() - 1 if grouped else np.arange(frame.height)
    draws = np.random.default_rng(seed).permutation(unit.max() + 1)[unit]
    return frame.filter(draws <= np.sort(draws)[min(count, frame.height) - 1])


def cached(folder, name, compute):
    """`compute()`, kept as JSON in the folder if there is one, so that judging again trains nothing."""
    if folder is None:
        return compute()
    file = folder / f"{name.replace(' ', '-')}.json"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(compute()))
    return json.loads(file.read_text())
