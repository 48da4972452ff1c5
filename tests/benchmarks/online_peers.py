"""The peers' side of online.py. It needs only river and vowpalwabbit, so it can run in a venv of their own."""

import json
import math
import sys
import time
from pathlib import Path


def vw_line(event, label):
    """Counts as logarithms, which is how Vowpal Wabbit does best on them."""
    cells = [
        f"{name}={cell}"
        if isinstance(cell, str)
        else f"{name}:{cell if isinstance(cell, float) else _log(cell):.4g}"
        for name, cell in event.items()
    ]
    return f"{1 if label else -1} | {' '.join(cells)}"


def _log(count):
    return math.copysign(math.log1p(abs(count)), count)


def seconds_per_event(make, events, labels, repeats=3):
    """The best time to predict an event and then learn it, and the log-loss of those predictions."""
    best = math.inf
    for _ in range(repeats):
        predict, learn = make()
        answers = []
        start = time.perf_counter()
        for event, label in zip(events, labels, strict=True):
            answers.append(predict(event))
            learn(event, label)
        best = min(best, time.perf_counter() - start)
    chances = (
        each.get(True, 1 - each.get(False, 0.5)) if isinstance(each, dict) else each for each in answers
    )
    losses = [-math.log(max(1e-15, p if label else 1 - p)) for p, label in zip(chances, labels, strict=True)]
    return best / len(events), sum(losses) / len(losses)


def single_events(events, labels):
    from river import linear_model, optim, preprocessing
    from vowpalwabbit import Workspace

    has_text = any(isinstance(cell, str) for cell in events[0].values())

    def river(scaled):
        model = linear_model.LogisticRegression(optim.AdaGrad(0.05) if has_text else optim.SGD(0.5))
        model = preprocessing.StandardScaler() | model if scaled else model
        return model.predict_proba_one, model.learn_one

    def vowpal_wabbit():
        workspace = Workspace("--quiet --loss_function logistic --link logistic")
        return workspace.predict, lambda line, _: workspace.learn(line)

    # Both peers are handed their events ready-made: one-hot for River, and as lines for Vowpal Wabbit.
    encoded = (
        [
            dict(
                (f"{name}={cell}", 1.0) if isinstance(cell, str) else (name, _log(cell))
                for name, cell in event.items()
            )
            for event in events
        ]
        if has_text
        else events
    )
    results = {"River, no scaler": seconds_per_event(lambda: river(False), encoded, labels)}
    if not has_text:
        results["River with its scaler"] = seconds_per_event(lambda: river(True), encoded, labels)
    lines = list(map(vw_line, events, labels))
    return results | {"Vowpal Wabbit": seconds_per_event(vowpal_wabbit, lines, labels)}


def text_file(path):
    from vowpalwabbit import Workspace

    start = time.perf_counter()
    workspace = Workspace(f"--quiet --loss_function logistic -b 20 -d {path} -f {path}.model")
    workspace.finish()
    return time.perf_counter() - start


if __name__ == "__main__":
    job, path = sys.argv[1:]
    print(
        json.dumps(text_file(path) if job == "file" else single_events(*json.loads(Path(path).read_text())))
    )
