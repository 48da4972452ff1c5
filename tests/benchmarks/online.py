"""Online learning beside Vowpal Wabbit and River: quality, single events, a text file, and memory."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import online_streams
from harness import WORTHIT, cached, parser, print_header, print_row, run
from online_peers import seconds_per_event, vw_line

from worthit.online import OnlineModel, learn_stream

CRITEO, ELEC2 = "tabular/criteo_sample/train.csv", "tabular/elec2/elec.csv"


def criteo(data):
    rows = [line.split("\t") for line in (data / CRITEO).read_text().splitlines()]
    events = [
        {f"c{i}": int(cell) if i <= 13 else cell for i, cell in enumerate(row) if i and cell} for row in rows
    ]
    return events, [row[0] == "1" for row in rows]


def elec2(data):
    with (data / ELEC2).open() as file:
        events = [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]
    return events, [event.pop("class") > 0 for event in events]


def peers(options, *arguments):
    return json.loads(run(options.peers, Path(__file__).with_name("online_peers.py"), *arguments).stdout)


def quality(options):
    theirs = json.loads(run(options.peers, online_streams.__file__, options.data).stdout)
    print_header(
        "Stream", "Tuned on", "Log-loss", "Over Vowpal Wabbit's", "Over the best constant's", "Accuracy"
    )
    for name in online_streams.STREAMS:
        events, labels = online_streams.load(options.data, name)
        metrics, share = taught(OnlineModel(), events, labels).metrics, np.mean(labels)
        constant, loss = -share * np.log(share) - (1 - share) * np.log(1 - share), metrics["log_loss"]
        figures = (
            f"{figure:.4f}" for figure in (loss, loss / theirs[name], loss / constant, metrics["accuracy"])
        )
        print_row(name, name in online_streams.TUNED_ON, *figures)


def taught(model, events, labels):
    for event, label in zip(events, labels, strict=True):
        model.learn_one(event, label)
    return model


def late(options):
    """Three quarters of a stream, as batches with their positives last, and then predictions for the last quarter."""
    print_header("Mean prediction over the true rate", *(f"After batch {batch}" for batch in (1, 2, 3)))
    for name in ("Criteo", "Open Bandit, random", "Open Bandit, Thompson", "TalkingData", "Adult", "Letter"):
        events, labels = online_streams.load(options.data, name)
        size, model, ratios = len(events) // 4, OnlineModel(), []
        for start in range(0, 3 * size, size):
            order = sorted(range(start, start + size), key=labels.__getitem__)
            taught(model, [events[index] for index in order], sorted(labels[start : start + size]))
            ratios.append(
                np.mean([model.predict_proba_one(event)[1] for event in events[-size:]]) / np.mean(labels)
            )
        print_row(name, *(f"{ratio:.2f}" for ratio in ratios))


def single(options):
    def ours():
        model = OnlineModel()
        return model.predict_proba_one, model.learn_one

    print_header("Predict and learn one event", "Library", "µs", "Log-loss", "worthit is faster by")
    for name, load in (("Criteo", criteo), ("Elec2", elec2)):
        events, labels = (part[:30_000] for part in load(options.data))
        (file := options.scratch / "events.json").write_text(json.dumps([events, labels]))
        results = {"worthit": seconds_per_event(ours, events, labels, 4)} | peers(options, "single", file)
        for library, (seconds, loss) in results.items():
            print_row(
                name,
                library,
                f"{1e6 * seconds:.2f}",
                f"{loss:.4f}",
                f"{seconds / results['worthit'][0]:.1f}×",
            )


def click_logs(options):
    """The Criteo sample over and over, in each library's format. Each round renames the categories of five columns."""
    ours, theirs = (options.scratch / f"clicks-{options.events}.{suffix}" for suffix in ("tsv", "vw"))
    if not theirs.exists():
        events, labels = criteo(options.data)
        for event in events:
            event |= {
                name: f"@{event[name][3:]}" for name in ("c16", "c17", "c25", "c29", "c34") if name in event
            }
        rows = (
            [str(int(y)), *(str(x.get(f"c{i}", "")) for i in range(1, 40))]
            for x, y in zip(events, labels, strict=True)
        )
        for path, lines in ((ours, map("\t".join, rows)), (theirs, map(vw_line, events, labels))):
            text = "\n".join(lines) + "\n"
            with path.open("w") as file:
                file.writelines(
                    text.replace("@", f"{turn:03x}") for turn in range(options.events // len(events))
                )
    return ours, theirs


def file(options):
    ours, theirs = click_logs(options)
    learn_stream(options.data / CRITEO, target=1, name="warm")
    seconds = {"Vowpal Wabbit": peers(options, "file", cached(theirs))}
    cached(ours)
    start = time.perf_counter()
    count = learn_stream(ours, target=1, name="function").events
    seconds["learn_stream"] = time.perf_counter() - start
    seconds["worthit online"] = run(
        WORTHIT, "online", cached(ours), "--target", 1, "--name", "command"
    ).seconds
    print_header(f"{count:,} events of 39 columns", "Seconds", "Events a second", "Times Vowpal Wabbit's")
    for name, taken in seconds.items():
        print_row(name, f"{taken:.1f}", f"{count / taken:,.0f}", f"{seconds['Vowpal Wabbit'] / taken:.2f}×")


def memory(options):
    """Every round brings 100,000 users that were never seen."""
    import psutil

    random = np.random.default_rng(0)
    text = "".join(
        f"u@{user},i{random.integers(999)},{random.random():.3f},{user % 2}\n" for user in range(100_000)
    )
    command = [WORTHIT, "online", "-", "--target", "click", "--name", "memory", "--json"]
    print_header("Events", "Peak memory since the last row, MB")
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as learner:
        learner.stdin.write("user,item,price,click\n")
        peak = 0
        for turn in range(1, 501):
            learner.stdin.write(text.replace("@", f"{turn}x"))
            peak = max(peak, learner.memory_info().rss)
            if turn % 50 == 0:
                print_row(f"{turn * 100_000:,}", peak // 2**20)
                peak = 0
        assert json.loads(learner.communicate()[0])["events"] == 50_000_000


def main():
    parts = {part.__name__: part for part in (quality, late, single, file, memory)}
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments.add_argument("--peers", default=sys.executable, help="a Python that has river and vowpalwabbit")
    arguments.add_argument("--events", type=int, default=10_000_000, help="in the text file")
    arguments.add_argument("--scratch", type=Path, help="a folder in which to keep the generated files")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WORTHIT_HOME"], options.scratch = folder, options.scratch or Path(folder)
        for name in options.parts:
            parts[name](options)
            print()


if __name__ == "__main__":
    main()
