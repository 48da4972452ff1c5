"""Times every command, flow and Python entry point: cold, warm, and on ten times the input, with peak memory.

Cold means that no compiled code is cached. A Python entry point's cold time also holds its imports. A server is
timed until it prints its link. `ocr fetch` is left out, since it is a download.
"""

import os
import re
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path

import harness
from harness import WORTHIT, print_header, print_row

TABLE = "orders.csv --target amount"
COMMANDS = {
    "20,000 orders": [
        f"inspect {TABLE}",
        f"train {TABLE} --name orders",
        f"train {TABLE} --model boosted",
        "evaluate orders orders.csv",
        f"advise {TABLE}",
        f"compare {TABLE}",
        f"learning-curve {TABLE}",
        "run orders.toml",
        "predict orders orders.csv --output out.csv",
    ],
    "100,000 events": ["online clicks.csv --target click --name clicks"],
    "100,000 ratings": [
        "recommender fit ratings.csv --items films.csv --name films",
        "recommender compare ratings.csv",
        "recommender learning-curve ratings.csv",
        "recommender top films --all --output out.csv",
        "recommender similar films --item 3",
    ],
    "10 scenes": [
        "ocr synth --count {scenes} --output {name}",
        "ocr read scenes --pipeline classic",
        "ocr evaluate scenes --pipeline classic",
        "ceiling scenes --pipeline classic",
        "ocr multiply scenes --output {name}",
    ],
    "200 words": [
        "ocr train --part reader --words {words} --epochs 1 --output {name}",
        "ocr compare-distortions words --distortion blur --copies 2 --epochs 1",
        "ocr learning-curve words --words {words} --epochs 1 --repeats 1",
    ],
    "": [
        "demo",
        "ui --port 0",
        "serve orders.toml",
        "runs",
        "runs prune --keep 1000 --yes",
        "models",
        "models show orders",
        "models promote orders 1",
        "models rollback orders",
        "plugins list",
        "plugins new optimizer {name}",
        "plugins check adam",
    ],
}
SERVERS = ("ui", "serve")
CALLS = {
    "20,000 orders": [
        "flows.train('orders.csv', 'amount')",
        "flows.compare('orders.csv', 'amount')",
        "flows.learning_curve('orders.csv', 'amount')",
        "flows.run_experiment('orders.toml', force=True)",
        "flows.predict('orders', 'orders.csv')",
        "flows.batch_predict('orders', 'orders.csv', output='out.csv')",
        "worthit.Regressor().fit(orders[NUMBERS], orders['amount'])",
        "worthit.Classifier().fit(orders[NUMBERS], orders['region'])",
    ],
    "100,000 events": [
        "flows.online('clicks.csv', target='click', name=fresh_name())",
        "worthit.online.learn_stream('clicks.csv', target='click', name=fresh_name())",
    ],
    "100,000 ratings": [
        "flows.recommender_fit('ratings.csv')",
        "flows.recommender_compare('ratings.csv')",
        "flows.recommender_learning_curve('ratings.csv')",
    ],
    "10 scenes": [
        "flows.ceiling('scenes', pipeline='classic')",
        "flows.ocr_evaluate('scenes', pipeline='classic')",
        "flows.ocr_synth(output=fresh_name(), count=10 * scale)",
        "flows.ocr_multiply('scenes', output=fresh_name())",
        "list(Reader('classic').read(['scenes']))",
    ],
    "200 words": [
        "flows.ocr_train(part='reader', words=200 * scale, epochs=1, output=fresh_name())",
        "flows.ocr_compare_distortions('words', distortion='blur', copies=2, epochs=1)",
        "flows.ocr_learning_curve('words', words=200 * scale, epochs=1, repeats=1)",
    ],
}


def write_orders(rows):
    """A table as people have them: an id, dates, categories, free text and gaps."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(7)
    words = np.array(
        [f"{first}{second}" for first in "bdfgklmnprst" for second in ("ox", "ell", "und", "ine")]
    )
    orders = pd.DataFrame(rng.lognormal(size=(rows, 8)).round(3), columns=list("abcdefgh"))
    orders["region"] = rng.choice(["north", "south", "east", "west"], rows)
    orders["shop"] = [f"shop {number}" for number in rng.zipf(1.5, rows) % 200]
    orders["note"] = [" ".join(line) for line in rng.choice(words, (rows, 5))]
    orders["day"] = np.datetime64("2024-01-01") + rng.integers(0, 700, rows).astype("timedelta64[D]")
    orders["amount"] = 9 * orders.a - 4 * orders.b + 6 * (orders.region == "east") + rng.normal(50, 5, rows)
    orders.loc[rng.random(rows) < 0.05, "h"] = None
    orders.to_csv("orders.csv", index_label="order_id")


def write_inputs(folder, scale):
    from worthit.online import generate_clicks
    from worthit.recommending import generate_ratings

    folder.mkdir()
    os.chdir(folder)
    write_orders(20_000 * scale)
    generate_clicks(100_000 * scale).write_csv("clicks.csv")
    ratings, films = generate_ratings(1000 * scale, 500 * scale, 100_000 * scale, seed=7)
    ratings.write_csv("ratings.csv")
    films.write_csv("films.csv")
    harness.run(WORTHIT, "ocr", "synth", "--count", 10 * scale, "--seed", 7, "--output", "scenes")
    harness.run(WORTHIT, "ocr", "synth", "--kind", "words", "--count", 200 * scale, "--output", "words")


def time_command(command, folder, scale):
    """Nothing is left for it to skip: it gets a new output folder, stream name and experiment file."""
    name = f"n{time.time_ns()}"
    (folder / "orders.toml").write_text(f'name="{name}"\nflow="train"\ndata="orders.csv"\ntarget="amount"\n')
    command = command.replace("--name clicks", "--name {name}")
    words = shlex.split(command.format(scenes=10 * scale, words=200 * scale, name=name))
    if "rollback" in words:
        harness.run(WORTHIT, *shlex.split(f"train {TABLE} --name orders"), cwd=folder)
    return harness.run(WORTHIT, *words, cwd=folder, until=b"http://" if words[0] in SERVERS else None)


def time_call(call, folders):
    """Runs in a process of its own, and prints the seconds of each turn."""
    started = time.perf_counter()
    import pandas as pd

    import worthit.online
    import worthit_flows
    from worthit.ocr import Reader

    names = {"worthit": worthit, "flows": worthit_flows, "Reader": Reader, "NUMBERS": list("abcdefg")}
    names["fresh_name"] = lambda: f"n{time.time_ns()}"
    for turn, folder in enumerate(folders):
        os.chdir(folder)
        names["scale"] = 10 if turn == 2 else 1
        names["orders"] = pd.read_csv("orders.csv") if "orders[" in call else None
        started = time.perf_counter() if turn else started
        eval(call, names)
        print(time.perf_counter() - started)


def main(scratch, only):
    os.environ.pop("WORTHIT_HOME", None)
    os.environ["WORTHIT_CACHE"] = str(scratch / "cache")
    usual, large = scratch / "usual", scratch / "large"
    write_inputs(usual, 1)
    write_inputs(large, 10)

    def cold(entries):
        for size, texts in entries.items():
            for text in texts:
                if not only or any(word in text for word in only):
                    shutil.rmtree(scratch / "cache" / "kernels", ignore_errors=True)
                    yield size, text

    print_header("Entry point", "Usual input", "Cold", "Warm", "10× the input", "Peak memory", "At 10×")
    for size, command in cold(COMMANDS):
        runs = [time_command(command, *turn) for turn in [(usual, 1), (usual, 1), (large, 10)]]
        label = re.match(r"((ocr|recommender|plugins|models|runs) )?[a-z-]+", command)[0]
        label += "".join(re.findall(r" --model \w+", command))
        seconds = [f"{run.seconds:.1f} s" for run in runs]
        print_row(f"`worthit {label}`", size, *seconds, *(f"{run.peak_mb:,.0f} MB" for run in runs[1:]))
    for size, call in cold(CALLS):
        run = harness.run(sys.executable, __file__, "--call", call, "--folders", usual, usual, large)
        seconds = [f"{float(line):.2g} s" for line in run.stdout.splitlines()[-3:]]
        label = call.removeprefix("list(").partition("(")[0].replace("flows.", "worthit_flows.")
        print_row(f"`{label}`", size, *seconds, "", f"{run.peak_mb:,.0f} MB")


if __name__ == "__main__":
    options = harness.parser(__doc__)
    options.add_argument("--only", nargs="+", metavar="WORD", help="time the entries that hold one of these")
    options.add_argument("--call", help="time only this Python call, in each of the --folders")
    options.add_argument("--folders", nargs="+")
    given = options.parse_args()
    if given.call:
        time_call(given.call, given.folders)
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder), given.only)
