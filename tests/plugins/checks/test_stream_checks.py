from pathlib import Path

import pytest

from support.streams import append, as_csv, as_json_lines, clicks
from worthit.online import learn_stream

pytestmark = pytest.mark.usefixtures("bare_workspace")


def learn(events, **options):
    append(Path("events.csv"), as_csv(events, header=not Path("events.csv").exists()))
    outcome = learn_stream("events.csv", target="click", name="m", **options)
    return outcome, {finding.code: finding for finding in outcome.findings}


@pytest.mark.parametrize(("count", "seed"), [(300, 0), (3000, 1), (3000, 2), (30_000, 3), (30_000, 4)])
def test_a_steady_stream_has_no_findings(count, seed):
    assert not learn(clicks(count, seed))[1]


def test_drift_is_placed_and_followed():
    outcome, findings = learn(clicks(30_000, flip_at=20_000))
    assert findings["drift"].evidence["event"] == pytest.approx(20_000, abs=400)
    settled, last = (
        outcome.windows[0].joined(part) for part in (outcome.windows[30:45], outcome.windows[-10:])
    )
    assert last.mean("loss")[0] < settled.mean("loss")[0] + 0.04


def test_drift_between_calls_is_reported_by_the_call_that_saw_it():
    events = clicks(18_000, flip_at=5000)
    found = [learn(part)[1] for part in (events[:5000], events[5000:12_000], events[12_000:])]
    assert ["drift" in findings for findings in found] == [False, True, False]


def test_drift_of_a_numeric_target():
    events = [
        event | {"click": event["price"] + 20 * (index > 3000)} for index, event in enumerate(clicks(5000))
    ]
    assert learn(events)[1]["drift"].evidence["event"] == pytest.approx(3000, abs=200)


@pytest.mark.parametrize(("lr", "advice"), [(30, "too sure"), (0.002, "too cautious")])
def test_a_wrong_step_size_shows_in_the_calibration(lr, advice):
    assert advice in learn(clicks(6000), optimizer=f"online:lr={lr}")[1]["poor-calibration"].action


def test_a_model_that_loses_to_a_constant_is_named():
    events = [
        event | {"click": other["click"]} for event, other in zip(clicks(3000), clicks(3000, 1), strict=True)
    ]
    evidence = learn(events)[1]["no-better-than-baseline"].evidence
    assert evidence["loss"] > evidence["baseline_loss"]


@pytest.mark.parametrize("render", [as_csv, as_json_lines])
def test_a_column_that_is_filled_only_after_a_click_is_a_leak(render):
    events = [event | {"click": event["click"] * (n % 20 == 0)} for n, event in enumerate(clicks(25_000))]
    events = [event | {"user": f"at {n}" if event["click"] else ""} for n, event in enumerate(events)]
    Path("events.log").write_text(render(events))
    for name, drop, leaks in (("m", [], ["user"]), ("n", ["user"], [])):
        findings = learn_stream("events.log", target="click", name=name, drop=drop).findings
        assert [one.evidence["column"] for one in findings if one.code == "target-leak"] == leaks
