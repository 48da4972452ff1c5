import threading
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worthit import InputError
from worthit.ceiling import Example, NoTruthError, Pipeline, Ratio, Stage, analyse, call_cache

NAMES = ("detect", "segment", "recognise")


def constructed(failing=(17, 1, 10)):
    """A value is (number, still right). Each stage spoils its own range of numbers."""
    edges = np.cumsum([0, *failing])

    def stage(name, start, stop):
        return Stage(
            name,
            run=lambda value: (value[0], value[1] and not start <= value[0] < stop),
            oracle=lambda value, truth: (truth, True),
        )

    return Pipeline(list(map(stage, NAMES, edges, edges[1:])), score=lambda output, truth: output[1])


def numbered(count=100):
    return [((number, True), number) for number in range(count)]


def changed(pipeline, name, **fields):
    return replace(pipeline, stages=[replace(s, **fields) if s.name == name else s for s in pipeline.stages])


def codes(analysis):
    return [finding.code for finding in analysis.findings]


def test_the_course_example_gives_72_89_90_100():
    analysis = analyse(constructed(), numbered())
    assert [analysis.baseline, *(row.score for row in analysis.stages)] == [0.72, 0.89, 0.9, 1.0]
    assert [row.gain for row in analysis.stages] == pytest.approx([0.17, 0.01, 0.1])
    assert [row.fixed for row in analysis.stages] == [17, 1, 10]
    assert "89.0%" in str(analysis)


def test_it_names_a_stage_only_when_the_examples_can_tell():
    few = analyse(constructed(), numbered())
    assert (few.work_on, codes(few)) == (["detect", "recognise"], ["ceiling-cannot-tell"])
    many = analyse(constructed((170, 10, 100)), numbered(1000))
    assert (many.work_on, codes(many)) == (["detect"], ["ceiling-work-on"])
    perfect = analyse(constructed((0, 0, 0)), numbered())
    assert (perfect.work_on, codes(perfect)) == ([], ["ceiling-no-gain"])


def test_no_stage_sees_the_same_input_twice():
    calls = Counter()

    def counting(stage):
        return replace(stage, run=lambda value: calls.update([(stage.name, value)]) or stage.run(value))

    pipeline = changed(constructed(), "segment", bypass=lambda value: value)
    analyse(replace(pipeline, stages=list(map(counting, pipeline.stages))), numbered() * 2)
    assert set(calls.values()) == {1}


def test_equal_arrays_count_as_the_same_input_and_old_results_are_forgotten(monkeypatch):
    calls = []
    stages = [
        Stage("make", lambda n: np.full((200, 200), n).T, lambda n, truth: np.full((200, 200), truth).T),
        Stage("sum", lambda image: calls.append(1) or image.mean()),
    ]
    pipeline = Pipeline(stages, score=lambda output, truth: output == truth)
    analyse(pipeline, [(1, 1), (1, 1)])
    assert len(calls) == 1
    monkeypatch.setattr(call_cache, "KEPT_BYTES", 0)
    analyse(pipeline, [(1, 1), (1, 1)])
    assert len(calls) == 3


def test_a_stage_that_throws_is_a_counted_miss():
    def fragile(value):
        return (value[0], value[1] and 1 / (value[0] < 95) > 0)

    analysis = analyse(constructed((17, 0, 0)).replacing("segment", fragile), numbered())
    assert [analysis.baseline, *(row.score for row in analysis.stages)] == [0.78, 0.95, 1.0, 1.0]
    (failure,) = analysis.failures
    assert (failure.name, failure.count, failure.example) == ("segment", 5, "example 96")
    assert "ZeroDivisionError" in analysis.findings[-1].message
    assert analysis.galleries["segment"][0].before == "(a stage threw)"


def no_truth(value, truth):
    raise NoTruthError("the labels have no splits")


@pytest.mark.parametrize(
    ("oracle", "why"),
    [(None, "no oracle"), (no_truth, "no splits"), (lambda value, truth: {}["splits"], "KeyError: 'splits'")],
)
def test_a_stage_without_truth_is_joined_to_the_next(oracle, why):
    analysis = analyse(changed(constructed(), "segment", oracle=oracle), numbered())
    assert [(row.name, row.score) for row in analysis.stages] == [
        ("detect", 0.89),
        ("segment+recognise", 1.0),
    ]
    assert why in analysis.stages[1].joint_because
    assert "ceiling-joint" in codes(analysis)
    assert list(analysis.seconds) == list(NAMES)


def test_a_few_missing_labels_keep_the_row_and_are_counted():
    def patchy(value, truth):
        return no_truth(value, truth) if truth < 2 else (truth, True)

    analysis = analyse(changed(constructed(), "detect", oracle=patchy), numbered())
    assert [row.score for row in analysis.stages] == [0.87, 0.9, 1.0]
    assert [(each.name, each.count) for each in analysis.lacking] == [("detect", 2)]


def test_the_last_stage_needs_no_oracle():
    analysis = analyse(changed(constructed(), "recognise", oracle=None), numbered())
    assert [row.score for row in analysis.stages] == [0.89, 0.9, 1.0]


def test_bypassing_shows_a_stage_that_hurts():
    analysis = analyse(changed(constructed(), "recognise", bypass=lambda value: value), numbered())
    (bypass,) = analysis.bypasses
    assert (bypass.name, bypass.score, bypass.change) == ("recognise", 0.82, pytest.approx(0.1))
    assert "ceiling-stage-hurts" in codes(analysis)


def test_a_wrong_oracle_is_named():
    analysis = analyse(
        changed(constructed(), "recognise", oracle=lambda value, truth: (0, False)), numbered()
    )
    assert {"ceiling-oracle-hurts", "ceiling-below-perfect"} <= set(codes(analysis))


def test_stages_may_change_their_input_or_yield():
    truth = ["a", "b"]
    stages = [
        Stage("split", lambda text: (word for word in text.split()), lambda text, truth: truth),
        Stage("pop", lambda words: [words.pop(0), words.pop(0)], bypass=lambda words: words),
    ]
    analysis = analyse(Pipeline(stages, score=lambda output, truth: output == truth), [("a b", truth)])
    assert (analysis.baseline, analysis.stages[0].score, analysis.bypasses[0].score) == (1, 1, 1)
    assert truth == ["a", "b"]


def test_values_that_cannot_be_copied_still_pass():
    stages = [Stage("wrap", lambda n: (n, threading.Lock())), Stage("unwrap", lambda pair: pair[0])]
    assert analyse(Pipeline(stages, lambda output, truth: output == truth), [(1, 1), (2, 3)]).baseline == 0.5


def test_ratios_are_pooled_not_averaged():
    pipeline = Pipeline(
        [Stage("only", lambda value: value)], score=lambda output, truth: Ratio(output, truth)
    )
    assert analyse(pipeline, [(1, 1), (0, 9), (0, 0)]).baseline == 0.1


def test_an_example_that_cannot_be_opened_is_left_out_and_counted():
    pipeline = Pipeline([Stage("only", abs)], lambda output, truth: output == truth, prepare=int)
    analysis = analyse(pipeline, [Example("1", 1), Example("x", 1, "torn")])
    assert (analysis.examples, analysis.baseline, analysis.skipped.example) == (1, 1.0, "torn")
    with pytest.raises(InputError, match="none could be opened"):
        analyse(pipeline, [("x", 1)])


@pytest.mark.parametrize("score", [72, -0.1, float("nan"), None, "good", Ratio(3, 2)])
def test_a_score_outside_0_to_1_is_refused(score):
    with pytest.raises(InputError, match="from 0 to 1"):
        analyse(Pipeline([Stage("only", abs)], lambda output, truth: score), [(1, 1)])


def test_galleries_hold_only_what_the_oracle_fixed():
    galleries = analyse(constructed(), numbered(), gallery=3).galleries
    assert [fix.example for fix in galleries["detect"]] == ["example 1", "example 2", "example 3"]
    assert [(fix.before, fix.after) for fix in galleries["segment"]] == [("(17, False)", "(17, True)")]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.tuples(*[st.integers(0, 10)] * 3), st.sets(st.sampled_from(NAMES)))
def test_gains_add_up_to_what_is_missing(failing, without_oracle):
    pipeline = constructed(failing)
    for name in without_oracle:
        pipeline = changed(pipeline, name, oracle=None)
    analysis = analyse(pipeline, numbered(30))
    assert analysis.baseline + sum(row.gain for row in analysis.stages) == pytest.approx(1)
    assert all(row.low <= row.gain <= row.high for row in analysis.stages)
    assert "+".join(row.name for row in analysis.stages) == "+".join(NAMES)


def test_a_large_array_is_known_by_its_content_even_after_a_change():
    frozen = np.frombuffer(bytes(range(256)) * 1024, np.uint8)
    own = frozen.copy()
    window = own.view()
    window.flags.writeable = False
    assert (
        call_cache.Value.of(frozen).digest
        == call_cache.Value.of(frozen).digest
        == call_cache.Value.of(window).digest
    )
    assert call_cache.Value.of(frozen).size >= frozen.nbytes
    own[-1] = 0
    assert (
        len(
            {
                call_cache.Value.of(each).digest
                for each in (frozen, window, frozen.reshape(2, -1), frozen[::-1])
            }
        )
        == 4
    )
