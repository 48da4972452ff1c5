"""Seconds and peak memory of every recommender command, on generated ratings. The default is 25 million."""

import tempfile
from pathlib import Path

from harness import WORTHIT, parser, print_header, print_row, run

from worthit.recommending import generate_ratings


def main():
    options = parser(__doc__)
    options.add_argument("--ratings", type=int, default=25_000_000)
    options.add_argument("--users", type=int, default=160_000)
    options.add_argument("--items", type=int, default=60_000)
    options.add_argument("--folder", type=Path, help="keeps the generated files here, and reuses them")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        ratings, pairs = (
            folder / f"ratings-{arguments.ratings}.csv",
            folder / f"pairs-{arguments.ratings}.csv",
        )
        if not ratings.exists():
            frame = generate_ratings(arguments.users, arguments.items, arguments.ratings)[0]
            frame.gather_every(25).write_csv(pairs)
            frame.write_csv(ratings)
            del frame
        commands = {
            "fit": ["recommender", "fit", ratings, "--name", "large"],
            "top --all": ["recommender", "top", "large", "--all", "--output", "top.csv"],
            "top --all --by rating": [
                "recommender",
                "top",
                "large",
                "--all",
                "--by",
                "rating",
                "--output",
                "top.csv",
            ],
            "top --user": ["recommender", "top", "large", "--user", 1],
            "similar": ["recommender", "similar", "large", "--item", 1],
            "predict, one pair in 25": ["predict", "large", pairs, "--output", "predictions.csv"],
        }
        print_header("command", "seconds", "peak MB")
        outputs = []
        for name, command in commands.items():
            measured = run(WORTHIT, *command, env={"WORTHIT_HOME": f"{scratch}/home"}, cwd=scratch)
            print_row(name, f"{measured.seconds:.1f}", f"{measured.peak_mb:,.0f}")
            outputs.append(measured.stdout)
        print(f"\n{outputs[0]}")


if __name__ == "__main__":
    main()
