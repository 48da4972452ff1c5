"""Nightly retrains of the default recommender on real ratings and a real shop's log, some nights spoiled."""

import sys
from pathlib import Path

import polars as pl
from harness import parser, print_header, print_row

sys.path.append(str(Path(__file__).parents[1]))

from support.retraining import SPOILED_IDS, SPOILED_RATINGS, Retrain
from worthit.recommending import fit_recommender, read_ratings

# The file, the recommender, and the share of its items that is used.
SETS = {
    "MovieLens 100K": ("ml-100k/u.data", "bayesian:epochs=10", 0.5),
    "online retail": ("online_retail/purchases.csv.gz", "neighbours", 0.25),
}
# The split, and whether old rows roll out.
RUNS = [("time", False), ("time", True), ("random", False)]


def occasions(path, share):
    ratings = read_ratings(path).ratings
    every = ratings.occasions
    frame = ratings.frame()[every.entries].with_columns(time=every.times).sort("time", maintain_order=True)
    return frame.filter(pl.col("item").rank("dense") % round(1 / share) == 0)


def simulate(frame, recommender, split, rolls, nights, faults):
    """The first champion is as the first release stored it. The nights add from 0.2% to 8% of the rows each."""
    size = frame.height // 2
    champion = fit_recommender(frame.head(size).drop("time"), recommender), None
    end, refused, crowned = size, [], []
    for night in range(nights):
        end = min(end + int(size * (0.08, 0.002, 0.01, 0.03)[night % 4]), frame.height)
        rows = frame[end - size if rolls else 0 : end]
        for name in list(faults)[night::nights]:
            spoiled = Retrain(faults[name](rows), None if name == "no ratings" else recommender, split)
            crowned += [name] * spoiled.against(*champion).promote
        sound = Retrain(rows, recommender, split)
        if (decision := sound.against(*champion)).promote:
            champion = sound.model, sound.reference
        else:
            refused.append(decision.reason)
    return refused, crowned


def main():
    options = parser(__doc__)
    options.add_argument("--nights", type=int, default=8)
    arguments = options.parse_args()
    print_header("data", "split", "rolling", "sound promoted", "spoiled held", "misses")
    for name, (file, recommender, share) in SETS.items():
        frame = occasions(arguments.data / "ratings" / file, share)
        faults = SPOILED_IDS | (SPOILED_RATINGS if "rating" in frame else {})
        for split, rolls in RUNS:
            refused, crowned = simulate(frame, recommender, split, rolls, arguments.nights, faults)
            sound, spoiled = arguments.nights, len(faults)
            counts = f"{sound - len(refused)} of {sound}", f"{spoiled - len(crowned)} of {spoiled}"
            print_row(name, split, rolls, *counts, "; ".join(refused + crowned))


if __name__ == "__main__":
    main()
