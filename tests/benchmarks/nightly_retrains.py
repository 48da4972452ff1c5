"""A year of nightly retrains on real tables that grow or roll, with a tenth of the nights spoiled.

python tests/benchmarks/nightly_retrains.py --data DATA_FOLDER [--nights 365]
"""

import sys
from collections import Counter
from pathlib import Path

import harness
import numpy as np
import polars as pl

sys.path.append(str(Path(__file__).parents[1]))

from support.nightly import Nightly
from support.spoiling import AMOUNTS, ANY_TARGET
from worthit import InputError, data

# The file, its target, a column that matters, the column that orders its rows, and whether old rows roll out.
TABLES = {
    "texas": ("tasks/texas/train.csv.gz", "median", "listings", "month", False),
    "hotel": ("tasks/hotel/train.csv.gz", "avg_price_per_room", "historical_adr", "arrival_date", True),
    "churn": ("tasks/churn/train.csv.gz", "churn", "number_customer_service_calls", None, False),
    "elec2": ("tabular/elec2/elec.csv", "class", "nswprice", None, True),
    "wages": ("tasks/wages/train.csv.gz", "ln_wage", "grade", "year", False),
    "concrete": ("tabular/concrete/concrete.csv", "strength", "age", None, False),
    "liver": ("tasks/liver/train.csv.gz", "hepato", "stage", None, False),
}
MOST_ROWS = 8000


def a_year(folder, name, nights, seed):
    file, target, column, order, rolls = TABLES[name]
    frame = pl.read_csv(folder / file, infer_schema_length=None)
    frame = (frame.sort(order, maintain_order=True) if order else frame).head(MOST_ROWS)
    faults = ANY_TARGET | (AMOUNTS if not data.load_dataset(frame, target).classes else {})
    random, schedule = np.random.default_rng(seed), Nightly(target)
    spoiled = random.choice(np.arange(1, nights + 1), nights // 10, replace=False)
    fault_of = dict(zip(spoiled, np.resize(random.permutation(list(faults)), len(spoiled)), strict=True))
    first, known, outcomes = frame.height // 2, 0, Counter()
    for night in range(nights + 1):
        end = first + (frame.height - first) * night // nights
        start = end - first if rolls else 0
        tonight, fault = frame[start:end], fault_of.get(night)
        if fault:
            tonight = faults[fault](tonight, target, column, known - start)
        before = schedule.champion, schedule.reference
        try:
            decision = schedule.retrain(tonight)
        except InputError:
            assert fault
            outcomes["spoiled"] += 1
            continue
        if fault:
            # Undone, so that one miss is counted once.
            schedule.champion, schedule.reference = before
        elif decision.promote or not night:
            known = end
        if night:
            outcomes.update(["spoiled" if fault else "sound"])
            outcomes["spoiled promoted" if fault else "sound promoted"] += decision.promote
            if decision.promote == bool(fault):
                print(f"  {name}, night {night}, {fault or 'sound'}: {decision.reason}", file=sys.stderr)
    return outcomes


if __name__ == "__main__":
    options = harness.parser(__doc__)
    options.add_argument("--nights", type=int, default=365)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--only", nargs="*", default=list(TABLES))
    given = options.parse_args()
    harness.print_header("Table", "Sound nights promoted", "Spoiled nights promoted")
    for name in given.only:
        counts = a_year(given.data, name, given.nights, given.seed)
        harness.print_row(
            name, *(f"{counts[f'{kind} promoted']} of {counts[kind]}" for kind in ("sound", "spoiled"))
        )
