"""What the first use of each built-in costs beyond a later one: a new process, without and then with compiled code."""

import re
import sys
import tempfile
from pathlib import Path

import harness
from harness import WORTHIT, print_header, print_row

from worthit import registry
from worthit.online import generate_clicks

RATINGS = Path(__file__).parents[2] / "docs" / "examples" / "ratings.csv"
FIT = """
import numpy as np, worthit
rng = np.random.default_rng(0)
X = rng.normal(size=(2000, 10))
y = X @ rng.normal(size=10) + rng.normal(size=2000)
worthit.{}.predict(X)
"""
MODELS = {
    "logistic": "Classifier().fit(X, y > 0)",
    "softmax": "Classifier().fit(X, np.digitize(y, [-1, 1]))",
    "poisson": "Regressor('poisson').fit(X, abs(y))",
    **{name: f"Regressor('{name}').fit(X, y)" for name in ("quantile", "mlp", "boosted", "symmetric")},
}


def commands():
    for plugin in registry.available("optimizer"):
        call = f"Regressor(optimizer='{plugin.name}').fit(X, y)"
        yield f"optimizer {plugin.name}", [sys.executable, "-c", FIT.format(call)]
    for name, call in MODELS.items():
        yield f"model {name}", [sys.executable, "-c", FIT.format(call)]
    yield "worthit online", [WORTHIT, "online", "clicks.csv", "--target", "click", "--name", "clicks"]
    yield "worthit recommender fit", [WORTHIT, "recommender", "fit", RATINGS]


def main():
    options = harness.parser(__doc__)
    options.add_argument("--only", default="", help="the rows that match, such as 'sgd|online'")
    only = options.parse_args().only
    print_header("", "First", "Later", "More")
    for name, command in commands():
        if not re.search(only, name):
            continue
        with tempfile.TemporaryDirectory() as folder:
            generate_clicks(10_000).write_csv(f"{folder}/clicks.csv")
            cache = {"WORTHIT_CACHE": f"{folder}/cache"}
            if WORTHIT in command:
                # The first flow of a user also makes the empty databases, which is no compiling.
                harness.run(WORTHIT, "ocr", "synth", "--count", 1, "--output", "one", env=cache, cwd=folder)
            first, later = (
                harness.run(*command, env=cache | {"WORTHIT_HOME": f"{folder}/{turn}"}, cwd=folder).seconds
                for turn in ("first", "later")
            )
        print_row(name, f"{first:.1f} s", f"{later:.1f} s", f"{first - later:.1f} s")


if __name__ == "__main__":
    main()
