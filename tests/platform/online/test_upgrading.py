"""`released.tar.gz` is what release 0.1.0 stored of `clicks(1500)`, with its answers for `clicks(5, seed=1)`.

`clicks` has learned a folder: events 1 to 100 in Parquet, and up to 1,200 in a CSV file that stops amid a line.
`amounts` has learned 20 events, too few to settle its task. In the journals, @HERE@ stands for the folder.
"""

import gzip
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from support.streams import append, as_csv, clicks
from worthit.online import latest, learn_stream

EVENTS, NEW = clicks(1500), clicks(5, seed=1)
FILE = Path("logs/events.csv")


@pytest.fixture
def answers(bare_workspace):
    with tarfile.open(Path(__file__).with_name("released.tar.gz")) as archive:
        archive.extractall(bare_workspace.create().root, filter="data")
    FILE.parent.mkdir()
    shutil.move(bare_workspace.root / "a.parquet", FILE.parent)
    FILE.write_text(as_csv(EVENTS[100:1200]) + as_csv(EVENTS[1200:], header=False)[:7], newline="\n")
    for journal in bare_workspace.root.glob("online/*/*/online-journal.json"):
        journal.write_text(journal.read_text().replace("@HERE@", Path.cwd().as_posix()))
    return json.loads((bare_workspace.root / "answers.json").read_text())


def test_stored_models_give_the_same_answers_also_when_saved_again(answers, tmp_path):
    model = latest("clicks")
    model.save(tmp_path / "again")
    for each in (model, model.load(tmp_path / "again")):
        assert [each.predict_proba_one(event)[1] for event in NEW] == pytest.approx(
            answers["clicks"], rel=1e-9
        )
        assert each.metrics == pytest.approx(answers["metrics"])
    assert list(map(latest("amounts").predict_one, NEW)) == pytest.approx(answers["amounts"], rel=1e-9)
    assert model.rank({"user": "u1", "price": 10}, ["oil", "tea"])[0][0] == "tea"


@pytest.mark.parametrize("change", ["none", "idle call", "compressed", "written again"])
def test_a_stream_goes_on_at_the_right_event(answers, change):
    def learn():
        return learn_stream("logs", target="click", name="clicks")

    if change in ("idle call", "written again"):
        assert learn().events == 0
    if change == "written again":
        FILE.write_text(as_csv(EVENTS[100:130]), newline="\n")
        assert learn().events == 0
        FILE.write_text(as_csv(EVENTS[100:]), newline="\n")
    else:
        append(FILE, as_csv(EVENTS[1200:], header=False)[7:])
    if change == "compressed":
        Path(f"{FILE}.1.gz").write_bytes(gzip.compress(FILE.read_bytes()))
        FILE.unlink()
    outcome = learn()
    assert (outcome.events, outcome.total_events, outcome.findings, learn().events) == (300, 1500, [], 0)
    assert outcome.metrics["log_loss"] < 1.1 * answers["metrics"]["log_loss"]


def test_a_stream_whose_task_was_open_goes_on(answers):
    Path("amounts.csv").write_text(
        as_csv([e | {"click": e["price"] * 2 + e["click"]} for e in EVENTS]), newline="\n"
    )
    outcome = learn_stream("amounts.csv", target="click", name="amounts")
    assert (outcome.events, outcome.classifying) == (1480, False)
    assert outcome.metrics["loss"] < 0.1 * outcome.metrics["mean_loss"]
