"""Every compiled loop against a plain numpy statement of what it computes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special

from worthit import registry
from worthit.training import Batch, Steps, compile_rule
from worthit.training.linear.column_sums import column_sums
from worthit.training.linear.standardised import Standardised

OUTPUTS = {"linear": 1, "logistic": 1, "softmax": 19}
shapes = given(rows=st.integers(1, 300), features=st.integers(1, 70), weighted=st.booleans())
quickly = settings(max_examples=15, deadline=None, derandomize=True, database=None)


def problem(name, rows, features, weighted, dtype=np.float64):
    rng = np.random.default_rng([rows, features])
    X = (rng.standard_normal((rows, features)) * (rng.random((rows, features)) < 0.6)).astype(dtype)
    y = rng.standard_normal(rows) if name == "linear" else rng.integers(max(OUTPUTS[name], 2), size=rows)
    batch = Batch(X, y, rng.random(rows) * 2 if weighted else None)
    return batch, rng.standard_normal(OUTPUTS[name] * (features + 1)) / 4


def costs_and_slopes(name, parameters, batch):
    X = np.column_stack([batch.X, np.ones(len(batch))])
    scores = X @ parameters.reshape(OUTPUTS[name], -1).T
    y, weights = batch.y[:, None], np.ones(len(batch)) if batch.weights is None else batch.weights
    if name == "linear":
        costs, slopes = (scores - y) ** 2 / 2, scores - y
    elif name == "logistic":
        costs, slopes = np.logaddexp(0, scores) - y * scores, special.expit(scores) - y
    else:
        truth = y == np.arange(OUTPUTS[name])
        costs, slopes = -special.log_softmax(scores, axis=1) * truth, special.softmax(scores, axis=1) - truth
    return costs.sum(axis=1) * weights, slopes * weights[:, None], X


def plain_steps(name, rule, steps, curvature):
    table, costs = steps.table.copy(), []
    first, fall, slowing = steps.schedule
    for done, start in enumerate(range(0, len(steps.order), steps.batch_size), steps.done):
        rows = steps.batch.take(steps.order[start : start + steps.batch_size])
        rate = first * max(1 - fall * done, 0) / (1 + slowing * done)
        spent, slopes, X = costs_and_slopes(name, table[:, 0], rows)
        size = steps.batch_size if steps.damped else len(rows)
        if steps.damped:
            reach = (
                rate * curvature * (X * X).sum(axis=1) * (1 if rows.weights is None else rows.weights) / size
            )
            slopes /= np.maximum(reach, 1)[:, None]
        gradient = (slopes.T @ X).ravel() / size + steps.penalty * table[:, 0]
        weight, state = rule.update(table[:, 0], gradient, tuple(table.T[1:]), rate, done + 1.0)
        table = np.column_stack([weight, *state])
        costs += list(spent)
    return table, costs


def assert_steps_match(
    name, spec, batch, parameters, size, layout=np.asarray, l2=0.05, damped=False, tolerance=1e-9
):
    model, rule = registry.create("model", name), registry.create("optimizer", spec)
    table = np.column_stack([parameters, np.zeros((len(parameters), rule.slots))])
    penalty = np.tile(np.append(np.full(batch.X.shape[1], l2), 0), OUTPUTS[name])
    order, schedule = np.random.default_rng(0).permutation(len(batch)), (0.1 if damped else 0.01, 1e-3, 1e-2)
    rest = (order, size, table, penalty, schedule, 7, np.empty(len(batch)), damped, {})
    expected, costs = plain_steps(name, rule, Steps(batch, *rest), model.outlier_curvature)
    steps = Steps(Batch(layout(batch.X), batch.y, batch.weights), *rest)
    model.compiled_steps(compile_rule(rule))(steps)
    np.testing.assert_allclose(table, expected, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(steps.costs, costs, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_matrix])
@pytest.mark.parametrize("name", OUTPUTS)
@quickly
@shapes
def test_gradient(name, layout, rows, features, weighted):
    batch, parameters = problem(name, rows, features, weighted)
    costs, slopes, X = costs_and_slopes(name, parameters, batch)
    given_batch = Batch(layout(batch.X), batch.y, batch.weights)
    loss, gradient = registry.create("model", name).loss_gradient(parameters, given_batch)
    assert loss == pytest.approx(costs.sum(), rel=1e-12)
    np.testing.assert_allclose(gradient, (slopes.T @ X).ravel(), atol=1e-10)


def test_float32_rows_far_from_zero_keep_six_digits_when_standardised_on_the_fly():
    batch, parameters = problem("logistic", 30_001, 37, weighted=True)
    raw = (batch.X * 0.125 + 2024).astype(np.float32)
    exact = Batch((raw.astype(float) - 2024) * 8, batch.y, batch.weights)
    costs, slopes, X = costs_and_slopes("logistic", parameters, exact)
    lazy, model = Standardised.of(raw, 2024.0, 8.0), registry.create("model", "logistic")
    loss, gradient = model.loss_gradient(parameters, Batch(lazy, batch.y, batch.weights))
    assert loss == pytest.approx(costs.sum(), rel=1e-7)
    np.testing.assert_allclose(gradient, (slopes.T @ X).ravel(), atol=1e-6 * np.abs(gradient).max())
    np.testing.assert_allclose(
        model.predict(parameters, lazy), model.predict(parameters, exact.X), atol=1e-12
    )


def test_extreme_scores_give_finite_exact_losses_and_nan_stays_nan():
    model, X = registry.create("model", "logistic"), np.array([[1e5], [-1e5], [40.0]])
    loss, gradient = model.loss_gradient(np.array([1.0, 0.0]), Batch(X, np.array([0, 0, 1])))
    assert (loss, gradient[0]) == pytest.approx((1e5, 1e5))
    assert np.isnan(model.loss_gradient(np.array([np.nan, 0.0]), Batch(X, np.zeros(3)))[0])


@pytest.mark.parametrize(
    ("name", "spec", "size", "layout"),
    [
        *((name, "sgd", 1, np.asarray) for name in OUTPUTS),
        ("linear", "sgd", 7, np.asarray),
        ("logistic", "adam", 1, np.asarray),
        ("softmax", "momentum", 7, np.asarray),
        ("logistic", "sgd", 1, sparse.csr_matrix),
        ("logistic", "sgd", 7, sparse.csr_matrix),
        ("softmax", "sgd", 7, sparse.csr_matrix),
    ],
)
@quickly
@shapes
def test_steps(name, spec, size, layout, rows, features, weighted):
    batch, parameters = problem(name, rows, features, weighted)
    assert_steps_match(name, spec, batch, parameters, size, layout, damped=spec == "sgd" and rows % 2 == 0)


@pytest.mark.parametrize("size", [1, 5])
def test_adagrad_on_sparse_rows_gives_the_dense_answer_without_a_penalty(size):
    assert_steps_match(
        "logistic", "adagrad", *problem("logistic", 200, 30, True), size, sparse.csr_matrix, l2=0
    )


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_a_penalty_strong_enough_to_exhaust_the_scale_stays_exact(layout):
    assert_steps_match("logistic", "sgd", *problem("logistic", 2000, 5, False), 1, layout, l2=9.0)


@pytest.mark.parametrize("spec", ["sgd", "adam"])
def test_float32_steps(spec):
    assert_steps_match("logistic", spec, *problem("logistic", 501, 21, True, np.float32), 1, tolerance=2e-4)


def test_steps_too_small_for_float32_weights_are_not_lost():
    batch = Batch(np.ones((4000, 1), np.float32), np.zeros(4000))
    table, model = np.array([[1.0], [0.0]]), registry.create("model", "linear")
    steps = Steps(
        batch, np.arange(4000), 1, table, np.zeros(2), (1e-9, 0.0, 0.0), 0, np.empty(4000), False, {}
    )
    model.compiled_steps(compile_rule(registry.create("optimizer", "sgd")))(steps)
    assert 1 - table[0, 0] == pytest.approx(4e-6, rel=1e-3)


@pytest.mark.parametrize("name", OUTPUTS)
@quickly
@shapes
def test_the_loss_of_a_few_standardised_rows(name, rows, features, weighted):
    batch, parameters = problem(name, rows, features, weighted)
    lazy = Batch(Standardised.of(4 * batch.X + 3, 3.0, 0.25), batch.y, batch.weights)
    expected = costs_and_slopes(name, parameters, batch)[0].sum()
    assert registry.create("model", name).loss_of_few(parameters, lazy) == pytest.approx(expected)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("rows", "features"), [(301, 7), (9001, 19), (60_001, 1)])
def test_column_sums_of_small_and_large_matrices(rows, features, weighted):
    batch = problem("linear", rows, features, weighted)[0]
    sums = column_sums(Batch(Standardised.of(batch.X, batch.X[0]), batch.y, batch.weights))
    weights, centred = batch.weights if weighted else np.ones(rows), batch.X - batch.X[0]
    np.testing.assert_allclose(sums, [weights @ centred, weights @ centred**2])
