import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, log_loss

from support.streams import assert_same_model, clicks, taught
from worthit import InputError, WorthitError
from worthit.online import OnlineModel
from worthit.online.events import events_of_frame, events_of_mappings
from worthit.training import Rule


@dataclass(frozen=True, kw_only=True)
class Plain(Rule):
    name: ClassVar[str] = "plain"

    def update(self, weight, gradient, state, rate, step):
        return weight - rate * gradient, state


@pytest.fixture(scope="module")
def blank():
    return OnlineModel(bits=8)


def tokens(model, event):
    return model.fit.predict_one(event).tolist()


def test_the_hash_is_murmurs_finaliser_over_each_eight_bytes(blank):
    def reference(text):
        state, data = 0xCBF29CE484222325, text.encode()
        for start in range(0, len(data), 8):
            state ^= int.from_bytes(data[start : start + 8], "little")
            for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
                state = (state ^ state >> 33) * factor % 2**64
            state ^= state >> 33
        return state

    for cell in (" Zürich ", "@AZ[`az{", "Llanfairpwllgwyngyll"):
        key = reference("city") ^ reference(cell.strip().lower())
        assert tokens(blank, {"City": cell}) == [(key & ~255, 1.0)]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(
        st.none() | st.text("0123456789", max_size=20) | st.text("019e.-+ /:AaNnü\t", max_size=30), min_size=1
    ),
    st.integers(0, 70),
)
def test_a_table_and_mappings_give_the_same_tokens(blank, cells, skipped):
    column = pl.Series(cells * 9, dtype=pl.String)
    # A null may hide text, and a column may start anywhere in several chunks.
    frame = pl.DataFrame({"a": column, "b": column.reverse()}).with_columns(
        c=pl.when(pl.col("a") > "1").then("b")
    )
    frame = pl.concat([frame[skipped:], frame], rechunk=False)
    ours, theirs = (
        events_of_frame(frame, blank.fit.states),
        events_of_mappings(frame.to_dicts(), blank.fit.states),
    )
    assert ours.offsets.tolist() == theirs.offsets.tolist()
    assert ours.tokens[: ours.offsets[-1]].tolist() == theirs.tokens[: ours.offsets[-1]].tolist()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.floats(-1e100, 1e100) | st.integers(-(2**80), 2**80))
def test_a_number_means_the_same_as_its_text(blank, number):
    [(key, value)], [(text_key, text_value)] = (tokens(blank, {"x": cell}) for cell in (number, repr(number)))
    assert key == text_key
    assert [value, text_value] == pytest.approx([number] * 2, rel=1e-14, abs=1e-280)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.dictionaries(
        st.text() | st.integers(),
        st.recursive(
            st.none() | st.booleans() | st.floats() | st.integers() | st.text() | st.binary() | st.dates(),
            lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
            max_leaves=8,
        ),
    )
)
def test_any_mapping_is_an_event(event):
    model = OnlineModel(bits=8)
    for label in (0, 1):
        model.learn_one(event, label)
    assert sum(model.predict_proba_one(event).values()) == pytest.approx(1)


def test_spellings_of_one_event(blank):
    plain = tokens(blank, {"a.b": 2, "tags": "x y", "on": "true"})
    assert len(plain) == 5
    other = {"A": {"b": np.int8(2)}, "tags": ["x", "y"], "on": True, "c": None, "d": "N/A", "e": math.nan}
    assert tokens(blank, other) == plain
    assert tokens(blank, pd.Series({"a.b": "2.0", "tags": "X Y", "on": np.True_})) == plain


def test_metrics_are_those_of_predictions_made_before_learning():
    model, events = OnlineModel(target="click"), clicks(1500)
    labels, predicted, chances = [event["click"] for event in events], [], []
    for event in events:
        known = model.predict_proba_one(event)
        chances.append(known[1] if 1 in known else 1 - known.get(0, 0.5))
        predicted.append(model.predict_one(event))
        model.learn_one(event, event["click"])
    assert model.metrics["log_loss"] == pytest.approx(log_loss(labels, chances))
    assert model.metrics["accuracy"] == pytest.approx(accuracy_score(labels[1:], predicted[1:]) * 1499 / 1500)
    assert model.metrics["previous_accuracy"] == pytest.approx(np.sum(np.diff(labels) == 0) / 1500)
    assert model.metrics["log_loss"] < 0.8 * model.metrics["majority_log_loss"]
    assert_same_model(model, taught(events))


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1.1e9, 0), (1, 1e9)])
def test_numbers_of_any_scale(scale, shift):
    events = clicks(3000)
    scaled = [event | {"price": event["price"] * scale + shift} for event in events]
    assert taught(scaled).metrics["log_loss"] == pytest.approx(taught(events).metrics["log_loss"], abs=0.01)


def test_one_wild_value_does_not_spoil_its_column():
    events = clicks(3000)
    wild = [*events[:200], events[200] | {"price": 1e300}, *events[201:]]
    assert taught(wild).metrics["log_loss"] < taught(events).metrics["log_loss"] + 0.01


def test_a_numeric_target_in_its_own_units():
    model, random = OnlineModel(), np.random.default_rng(0)
    for x, kind in zip(random.normal(size=5000), random.integers(2, size=5000), strict=True):
        model.learn_one({"x": x, "kind": "ab"[kind]}, 1e6 + 300 * x + 500 * kind + random.normal(0, 10))
    assert model.task == "regression"
    assert model.predict_one({"x": 1.5, "kind": "b"}) == pytest.approx(1e6 + 950, abs=15)


def test_labels_that_turn_out_to_be_numbers_are_learned_again():
    events = [
        event | {"click": event["click"] if index < 60 else event["price"]}
        for index, event in enumerate(clicks(99))
    ]
    assert_same_model(taught(events), taught(events, task="regression"))


def test_classes_and_words_may_come_at_any_time():
    model, random = OnlineModel(), np.random.default_rng(0)
    words = {"sport": "goal", "money": "bank", "food": "soup"}
    for index in range(1500):
        label = list(words)[random.integers(2 if index < 500 else 3)]
        model.learn_one({"text": f"The {words[label]}, number {index}!"}, label)
    assert model.classes == ["food", "money", "sport"]
    assert [model.predict_one({"text": f"my {word.upper()}"}) for word in words.values()] == list(words)
    with pytest.raises(InputError, match="label="):
        model.rank({}, ["a"])


def test_a_cross_lets_rank_follow_each_users_taste():
    random = np.random.default_rng(0)
    pairs = random.integers(3, size=(3000, 2)).tolist()
    events = [{"user": user, "item": "abc"[item], "click": int(user == item)} for user, item in pairs]
    crossed = taught(events, cross="user*item")
    assert taught(events).metrics["accuracy"] < 0.7 < 0.9 < crossed.metrics["accuracy"]
    for user in range(3):
        (best, chance), *_ = crossed.rank({"user": user}, [{"item": item} for item in "abc"])
        assert best == {"item": "abc"[user]}
        assert chance == pytest.approx(crossed.predict_proba_one({"user": user} | best)[1])
        assert crossed.rank({"user": user}, "abc", label=0)[-1][0] == "abc"[user]


def test_a_third_partys_rule_takes_the_steps():
    model = OnlineModel(Plain(lr=0.5), task="classification")
    model.learn_one({"a": "x"}, "no")
    # The intercept and the category each moved by lr × ½, and no error has yet been followed by another.
    assert model.predict_proba_one({"a": "x"})["no"] == pytest.approx(1 / (1 + math.exp(-0.5)))
    assert taught(clicks(2000), optimizer=Plain()).metrics["log_loss"] < 0.55


def test_a_model_predicts_without_its_rule_but_does_not_learn(tmp_path):
    events = clicks(50)
    (model := taught(events, optimizer=Plain())).save(tmp_path)
    loaded = OnlineModel.load(tmp_path)
    assert loaded.predict_proba_one(events[0]) == pytest.approx(model.predict_proba_one(events[0]))
    with pytest.raises(InputError, match="install the optimizer 'plain'"):
        loaded.learn_one(events[0], 1)


def test_a_diverged_model_is_not_saved(tmp_path):
    model = taught([event | {"click": event["price"]} for event in clicks(300)], optimizer=Plain(lr=1e305))
    with pytest.raises(WorthitError, match="diverged"):
        model.save(tmp_path)


def test_a_category_that_looks_like_an_amount_is_predicted_as_it_was_learned():
    model = OnlineModel()
    for _ in range(100):
        model.learn_one({"discount": "10%"}, 0)
        model.learn_one({"discount": "50%"}, 1)
    expected = [model.predict_proba_one({"discount": cell})[1] for cell in ("10%", "50%")]
    answers = model.predict(pd.DataFrame({"discount": ["10%", "50%"]}))
    assert answers["probability_1"].to_list() == pytest.approx(expected)


def test_a_frame_is_predicted_as_its_rows_are():
    events = clicks(300)
    model = taught(events)
    answers = model.predict(pd.DataFrame(events[:20]))
    assert answers.columns == ["prediction", "probability_0", "probability_1"]
    assert answers["prediction"].to_list() == [model.predict_one(event) for event in events[:20]]
    assert answers["probability_1"].to_list() == pytest.approx(
        [model.predict_proba_one(e)[1] for e in events[:20]]
    )


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: OnlineModel("lbfgs"), "update rule"),
        (lambda: OnlineModel("minibatch:batch_size=5"), "leave out batch_size"),
        (lambda: OnlineModel(cross=["a"]), "two column names"),
        (lambda: OnlineModel(cross=["a*b"], drop=["A"]), "cannot be crossed"),
        (lambda: OnlineModel(bits=40), "from 8 to 28"),
        (lambda: OnlineModel().learn_one([1, 2], 1), "must be a mapping"),
        (lambda: OnlineModel().learn_one({"a": 1}, None), "no label"),
        (lambda: OnlineModel(task="regression").learn_one({"a": 1}, "high"), "not a usable number"),
        (lambda: OnlineModel(cross=["a*a"]).predict_one({"a": "w " * 1000}), "more than the limit"),
    ],
)
def test_bad_input(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


def test_whole_numbers_from_0_up_are_classes_as_in_a_table():
    model = OnlineModel()
    for index in range(300):
        model.learn_one({"shape": "abc"[index % 3]}, index % 3)
    assert (model.classes, model.predict_one({"shape": "c"})) == ([0, 1, 2], 2)
