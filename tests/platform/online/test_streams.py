"""Each event counts once: the model must equal one that was taught the same events one by one."""

import gzip
import json
import os
import shutil
import tempfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.models import Constant
from support.streams import HEADER, append, as_csv, as_json_lines, assert_same_model, clicks, taught
from worthit import InputError, tracking
from worthit.experiments import TrialContext
from worthit.online import latest, learn_stream, learning, open_stream, require_free

pytestmark = pytest.mark.usefixtures("bare_workspace")

EVENTS = clicks(1200)
FILE = Path("events.csv")


def learn(stream=FILE, name="m", target="click", **options):
    return learn_stream(stream, target=target, name=name, **options)


def assert_learned(events, name="m", **options):
    assert_same_model(latest(name), taught(events, **options))


def codes(outcome):
    return [finding.code for finding in outcome.findings]


@settings(derandomize=True, deadline=None, max_examples=12, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([as_csv, as_json_lines]), st.lists(st.floats(0.001, 1), max_size=4), st.booleans())
def test_a_file_may_be_cut_at_any_byte(render, cuts, numeric):
    events = [event | {"click": event["price"] * 2} for event in EVENTS] if numeric else EVENTS
    text, file = render(events), Path(tempfile.mkdtemp(dir=".")) / "events.log"
    learned = 0
    for cut in [*sorted(cuts), 1]:
        file.write_text(text[: round(cut * len(text))])
        outcome = learn(file, file.parent.name, bits=12)
        learned += outcome.events
        assert not outcome.malformed
    assert learned == outcome.total_events == len(events)
    assert_learned(events, file.parent.name, bits=12)


@pytest.mark.parametrize(
    ("events", "verdict"),
    [
        (EVENTS[:50], "improving"),
        (clicks(4000), "converged"),
        (clicks(1600, flip_at=800), "improving"),
        (clicks(400, flip_at=300), "stalled"),
    ],
)
def test_a_call_is_a_trial_with_progress_and_a_verdict(events, verdict):
    FILE.write_text(as_csv(events))
    shares = []
    with open_stream(FILE, target="click", name="m", bits=12) as task:
        result = task.fit(task.trial, TrialContext(on_progress=lambda share, _: shares.append(share)))
    assert (result.verdict, result.metrics["events"], shares[-1]) == (verdict, len(events), 1)


def test_a_last_line_without_an_ending_waits_unless_the_file_is_finished():
    FILE.write_text(as_csv(EVENTS[:10]).rstrip())
    first = learn()
    assert (first.events, codes(first)) == (9, ["unfinished-line"])
    assert learn(finished=True).events == 1
    append(FILE, "\n" + as_csv(EVENTS[10:20], header=False))
    assert [learn().events, learn().events] == [10, 0]
    assert_learned(EVENTS[:20])


def rename(path):
    path.rename(f"{path}.1")


def copy_and_truncate(path):
    shutil.copy(path, f"{path}.1")
    os.truncate(path, 0)


def compress(path):
    Path(f"{path}.1.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, compress])
@pytest.mark.parametrize("stream", ["logs/events.csv", "logs"])
@pytest.mark.parametrize("first", [5, 400])
def test_rotation(rotate, stream, first):
    file = Path("logs/events.csv")
    file.parent.mkdir()
    file.write_text(as_csv(EVENTS[:first]))
    learn(stream)
    append(file, as_csv(EVENTS[first:500], header=False))
    rotate(file)
    file.write_text(as_csv(EVENTS[500:]))
    assert [learn(stream).events, learn(stream).events] == [1200 - first, 0]
    assert_learned(EVENTS)


def test_two_rotations_between_calls_and_a_neighbour_that_is_none():
    Path("events.csv.7").write_text(as_csv(clicks(30, seed=1)))
    os.utime("events.csv.7", (1, 1))
    FILE.write_text(as_csv(EVENTS[:300]))
    learn()
    append(FILE, as_csv(EVENTS[300:400], header=False))
    FILE.rename("events.csv.2")
    Path("events.csv.1").write_text(as_csv(EVENTS[400:800]))
    FILE.write_text(as_csv(EVENTS[800:]))
    learn()
    assert_learned(EVENTS)


def test_a_copy_made_by_rotation_is_not_new_before_the_original_is_truncated():
    FILE.write_text(as_csv(EVENTS[:300]))
    learn("events.csv*")
    shutil.copy(FILE, "events.csv.1")
    assert learn("events.csv*").events == 0
    FILE.write_text(as_csv(EVENTS[300:]))
    learn("events.csv*")
    assert_learned(EVENTS)


def test_a_file_replaced_by_a_longer_one_is_read_from_its_start():
    FILE.write_text(as_csv(EVENTS[:100]))
    learn()
    FILE.write_text(as_csv(EVENTS[100:]))
    assert "file-replaced" in codes(learn())
    assert_learned(EVENTS)


def test_an_edit_of_old_lines_does_not_teach_them_again():
    FILE.write_text(as_csv(EVENTS[:600]))
    learn()
    FILE.write_text(as_csv([*EVENTS[:500], EVENTS[500] | {"item": "mended"}, *EVENTS[501:]]))
    assert "file-edited" in codes(learn())
    assert_learned(EVENTS)


def test_a_folder_that_grows_in_any_format():
    (folder := Path("in")).mkdir()
    assert learn(folder).events == 0
    (folder / "day-9.csv").write_text(as_csv(EVENTS[:300]))
    (folder / "day-10.csv").write_text(as_csv(EVENTS[300:500], header=False))
    assert learn(folder).events == 500
    (folder / "day-9.csv").rename(folder / "done.csv")
    (folder / "day-11.jsonl").write_text(as_json_lines(EVENTS[500:900]))
    pl.DataFrame(EVENTS[900:]).write_parquet(folder / "day-12.parquet")
    assert [learn(folder).events, learn(folder).events] == [700, 0]
    assert_learned(EVENTS)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("Clicks in May\n\n" + text.replace(",", "\t").replace("\n", "\n\n")).encode(
            "utf-8-sig"
        ),
        lambda text: text.upper().replace(",", " , ").replace("\n", "\r").encode(),
    ],
)
def test_files_as_people_save_them(save):
    for count in (700, 1200):
        FILE.write_bytes(save(as_csv(EVENTS[:count])))
        learn()
    assert_learned(EVENTS)


def test_columns_by_number_in_a_file_without_a_header():
    FILE.write_text(as_csv(EVENTS, header=False))
    assert learn(target=4, drop=["1"], cross=["2*3"]).metrics["accuracy"] > 0.75
    Path("new.csv").write_text("u1,tea,3.5\nu1,oil,19.5\nu2,tea,2.5\n")
    assert pl.concat(latest("m").predict_file("new.csv"))["prediction"].to_list() == [1, 0, 1]


def test_libsvm():
    Path("a.svm").write_text("".join(f"{2 * event['click'] - 1} 7:{event['price']}\n" for event in EVENTS))
    metrics = learn("a.svm", target="label").metrics
    assert metrics["accuracy"] > metrics["majority_accuracy"] + 0.1


@pytest.mark.parametrize(
    ("render", "top", "bad"),
    [
        (
            lambda events: as_csv(events, False),
            HEADER,
            ["u1,tea", "u,t,1,1,1", "u,t,1,", "u,t,1,oops", 'u,"t,1', HEADER[:-1]],
        ),
        (as_json_lines, "", ['{"user": "u', "[1]", '{"user": "u"}', '{"click": "oops"}', "[" * 5000]),
    ],
)
def test_a_malformed_event_is_set_aside_once_with_its_line(render, top, bad):
    FILE.write_text(top + render(EVENTS[:100]))
    learn()
    append(FILE, "".join(f"{line}\n{render([EVENTS[100 + index]])}" for index, line in enumerate(bad)))
    outcome = learn()
    assert (outcome.malformed, codes(outcome), learn().malformed) == (len(bad), ["malformed-events"], 0)
    entries = [json.loads(line) for line in outcome.set_aside.read_text().splitlines()]
    assert [entry["line"] for entry in entries] == [101 + bool(top) + 2 * index for index in range(len(bad))]
    assert entries[0]["text"] == bad[0]
    assert_learned(EVENTS[: 100 + len(bad)])


@pytest.mark.parametrize(("place", "stray"), [(0, "oops"), (10, "0.37"), (300, "99")])
def test_a_stray_label_among_the_first_clicks_is_set_aside(place, stray):
    FILE.write_text(as_csv([*EVENTS[:place], {**EVENTS[0], "click": stray}, *EVENTS[place:]]))
    outcome = learn()
    assert (outcome.events, outcome.malformed) == (len(EVENTS), 1)
    assert json.loads(outcome.set_aside.read_text())["line"] == place + 2
    assert_learned(EVENTS)


def test_a_quoted_cell_may_be_cut_between_its_lines():
    FILE.write_text(as_csv(EVENTS[:50]) + 'u1,"green\n')
    assert learn().events == 50
    append(FILE, 'tea, loose",2.5,1\n')
    assert (learn().events, learn().malformed) == (1, 0)
    assert_learned([*EVENTS[:50], {"user": "u1", "item": "green\ntea, loose", "price": 2.5, "click": 1}])


def test_python_and_files_share_a_name():
    with learning("m") as model:
        for event in EVENTS[:500]:
            model.learn_one({key: event[key] for key in ("user", "item", "price")}, event["click"])
    FILE.write_text(as_csv(EVENTS[500:1000]))
    learn()
    with learning("m") as model:
        for event in EVENTS[1000:]:
            model.learn_one(event, event["click"])
    assert learn().events == 0
    assert_learned(EVENTS)


def test_a_name_belongs_to_the_kind_of_its_champion():
    with learning("m") as model:
        model.learn_one(EVENTS[0], 1)
    store, other = tracking.open_store(), Constant(1)
    for name in ("m", "taken"):
        run = tracking.Run.start(store, store.experiment_id(name), "other")
        tracking.ModelRegistry(store).register(name, other, run, other.challenge)
    require_free("m")
    with pytest.raises(InputError, match="already names a model of kind 'constant'"):
        require_free("taken")


def test_bad_input_changes_nothing():
    FILE.write_text(as_csv(EVENTS[:100]))
    with pytest.raises(InputError, match="Did you mean 'click'"):
        learn(target="clik")
    with pytest.raises(InputError, match="does not exist"):
        learn("absent.csv")
    Path("a.jsonl").write_text(as_json_lines(EVENTS[:10]))
    with pytest.raises(InputError, match="None of the 10 events"):
        learn("a.jsonl", target="clik")
    learn()
    append(FILE, as_csv(EVENTS[100:], header=False))
    for change in ({"target": "price"}, {"drop": ["user"]}, {"bits": 10}, {"task": "regression"}):
        with pytest.raises(InputError, match="was started with"):
            learn(**change)
    learn()
    assert_learned(EVENTS)
    with pytest.raises(InputError, match=r"lacks \['price'\]"):
        latest("m").predict(pl.DataFrame(EVENTS).drop("price"))


def test_a_newer_format_is_refused(bare_workspace):
    FILE.write_text(as_csv(EVENTS[:10]))
    learn()
    [stored] = bare_workspace.root.glob("online/m/*/online-model.json")
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"version": 3}))
    with pytest.raises(InputError, match="Upgrade worthit"):
        learn()


def test_a_model_of_a_table_reads_written_numbers_in_every_event():
    written = [event | {"price": f"{event['price']}%"} for event in EVENTS[:203]]
    plain = [event | {"price": float(f"{event['price']}e-2")} for event in EVENTS[:203]]
    FILE.write_text(as_csv(written[:200]))
    learn()
    model = latest("m")
    chance = model.predict_proba_one(plain[0])[1]
    assert model.predict_proba_one(written[0])[1] == pytest.approx(chance)
    assert model.rank(written[0], [{}])[0][1] == pytest.approx(chance)
    assert model.predict(pl.DataFrame(written[:1]))["probability_1"][0] == pytest.approx(chance)
    assert list(map(model.predict_one, written[:20])) == list(map(model.predict_one, plain[:20]))
    with learning("m") as model:
        model.learn_one(written[200], written[200]["click"])
    Path("more.jsonl").write_text(as_json_lines(written[201:]))
    learn("more.jsonl")
    assert_learned(plain)


@pytest.mark.parametrize(
    ("first", "task", "classes"), [(1, None, [1, 2, 3]), (0, None, [0, 1]), (0, "classification", [0, 1, 2])]
)
def test_a_late_third_class_joins_unless_the_labels_were_flags(first, task, classes):
    events = [event | {"click": first + event["click"]} for event in EVENTS]
    FILE.write_text(as_csv([*events, events[0] | {"click": first + 2}]))
    assert (learn(task=task).malformed, latest("m").classes) == (3 - len(classes), classes)


def test_a_row_of_totals_is_set_aside_and_a_shop_named_total_is_not():
    rows = [f"{'Total' if row % 9 == 0 else 'Oslo'},tea,{row % 7 + 0.5}" for row in range(200)]
    FILE.write_text("\n".join(["shop,item,amount", *rows, ""]))
    assert learn(target="amount", name="shops").events == 200
    FILE.write_text("\n".join(["shop,item,amount", *rows[1:9] * 25, "Total,,650", ""]))
    outcome = learn(target="amount")
    assert (outcome.events, outcome.malformed) == (200, 1)
    assert "line 202" in outcome.findings[0].message


def test_no_break_spaces_between_thousands():
    events = [event | {"price": round(1000 * event["price"])} for event in EVENTS[:50]]
    events[0]["price"] = 12.5
    FILE.write_text(
        as_csv([e | {"price": f"{e['price']:,}".replace(",", "\u00a0")} for e in events]), "utf-8"
    )
    learn()
    assert_learned(events)


def test_full_width_digits_are_numbers():
    Path("wide.csv").write_text(as_csv(EVENTS).replace("5", "５").replace(".", "．"), "utf-8")
    FILE.write_text(as_csv(EVENTS))
    assert learn("wide.csv", "wide").metrics == pytest.approx(learn().metrics)
