from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Lasso, LogisticRegression, Ridge

from support.problems import Stream, problem
from worthit import registry
from worthit.training import ArraySource, Batch, Objective, fit

GRADIENTS = [0.5, -2.0, 0.0, 3.0]


def gap(model, source, parameters, **settings):
    """How far the objective is above scikit-learn's optimum, as a share of it."""
    peer = LogisticRegression(solver="newton-cg", **settings) if source.n_classes else Ridge(solver="lsqr")
    peer.set_params(tol=1e-12, max_iter=10_000).fit(source.batch.X.astype(float), source.batch.y)
    objective = Objective(registry.create("model", model), source)
    return (
        objective(parameters)[0]
        / objective(np.column_stack([np.atleast_2d(peer.coef_), peer.intercept_]).ravel())[0]
        - 1
    )


def followed(spec, start=0.0):
    rule = registry.create("optimizer", spec)
    weight, state = start, (0.0,) * rule.slots
    for step, gradient in enumerate(GRADIENTS, 1):
        weight, state = rule.update(weight, gradient, state, 0.1, step)
    return weight


def test_adam_is_the_published_formula():
    weight = mean = square = 0.0
    for t, g in enumerate(GRADIENTS, 1):
        mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
        weight -= 0.1 * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 0.01)
    assert followed("adam:epsilon=0.01") == pytest.approx(weight)


def test_ftrl_is_the_published_formula():
    weight = z = n = 0.0
    for t, g in enumerate(GRADIENTS, 1):
        z, n = z + g - (np.sqrt(n + g * g) - np.sqrt(n)) / 0.1 * weight, n + g * g
        weight = 0.0 if abs(z) <= 0.2 * t else -(z - np.sign(z) * 0.2 * t) / ((1 + np.sqrt(n)) / 0.1)
    assert followed("ftrl:l1=0.2") == pytest.approx(weight)
    assert followed("ftrl", start=5.0) == pytest.approx(5 + followed("ftrl"))


def test_ftrl_with_l1_is_the_lasso():
    batch = problem("linear", 3000, 3).batch
    X, y = np.column_stack([batch.X, np.random.default_rng(1).standard_normal((3000, 20))]), batch.y
    weights = fit("linear:l2=0", "ftrl:l1=0.05", ArraySource(Batch(X, y))).parameters
    lasso = Lasso(0.05, fit_intercept=False).fit(np.column_stack([X, np.ones(3000)]), y).coef_
    np.testing.assert_allclose(weights, lasso, atol=0.02)
    assert (weights == 0).tolist() == (lasso == 0).tolist()
    assert (weights == 0).sum() > 15


@pytest.mark.parametrize("spec", ["batch", "sgd", "minibatch", "momentum", "adagrad", "adam", "ftrl"])
def test_untuned_rules_end_near_the_optimum(spec):
    source = problem("logistic")
    assert abs(gap("logistic", source, fit("logistic", spec, source).parameters)) < 1e-3


@pytest.mark.parametrize("model", ["linear", "logistic", "softmax"])
@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(
    rows=st.integers(30, 400), features=st.integers(1, 40), spread=st.floats(0, 2), is_sparse=st.booleans()
)
def test_auto_finds_the_optimum_whatever_the_scales(model, rows, features, spread, is_sparse):
    source = problem(model, rows, features)
    X = (source.batch.X + 3) * np.logspace(-spread, spread, features)
    source = ArraySource(Batch(sparse.csr_matrix(X) if is_sparse else X, source.batch.y), source.n_classes)
    assert gap(model, source, fit(model, "auto", source).parameters) < 1e-9


@pytest.mark.parametrize("model", ["linear", "logistic"])
def test_auto_on_large_data_with_rare_and_nearly_equal_features(model):
    source = problem(model, 120_000, 12)
    X, rng = source.batch.X.astype(np.float32), np.random.default_rng(0)
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    X[:, 8:] = -0.007
    for column in range(8, 12):
        X[rng.choice(np.flatnonzero(source.batch.y > 0), 6), column] = 140
    source = ArraySource(Batch(X, source.batch.y), source.n_classes)
    for rows in (source, Stream(source)):
        fitted = fit(model, "auto", rows)
        assert gap(model, source, fitted.parameters) < 2e-5
        assert fitted.history.epochs < 30


@pytest.mark.parametrize("spec", ["auto", "lbfgs"])
def test_solvers_on_wide_sparse_text(spec):
    rng = np.random.default_rng(0)
    words = (5000 ** rng.random((2000, 15))).astype(int)
    X = sparse.csr_matrix(
        (np.ones(words.size), (np.repeat(np.arange(2000), 15), words.ravel())), (2000, 5000)
    )
    source = ArraySource(Batch(X, (X @ rng.standard_normal(5000) > 0) * 1), 2)
    assert abs(gap("logistic", source, fit("logistic", spec, source).parameters)) < 1e-7


def test_newton_without_a_penalty_copes_with_duplicate_columns_and_separable_classes():
    batch = problem("linear").batch
    doubled = ArraySource(Batch(np.column_stack([batch.X, batch.X[:, 0], np.zeros(600)]), batch.y))
    design = np.column_stack([doubled.batch.X, np.ones(600)])
    np.testing.assert_allclose(
        fit("linear:l2=0", "newton", doubled).parameters, np.linalg.lstsq(design, batch.y)[0], atol=1e-9
    )
    history = fit("logistic:l2=0", "newton", ArraySource(Batch(batch.X, batch.X[:, 0] > 0), 2)).history
    assert (history.stopped, history.train_loss[-1]) == ("converged", pytest.approx(0, abs=1e-8))


def test_balanced_class_weights_match_scikit_learn():
    source, model = problem("softmax"), "softmax:class_weight=balanced"
    assert (
        abs(gap(model, source, fit(model, "auto", Stream(source)).parameters, class_weight="balanced")) < 1e-9
    )


@pytest.mark.parametrize("rows", [300, 2000])
def test_mlp_learns_what_no_line_can(rows):
    X = np.random.default_rng(0).standard_normal((2 * rows, 2))
    y = (X[:, 0] * X[:, 1] > 0) * 1
    parameters = fit("mlp", "auto", ArraySource(Batch(X[:rows], y[:rows]), 2), epochs=40).parameters
    assert (
        registry.create("model", "mlp").predict(parameters, X[rows:]).argmax(axis=1) == y[rows:]
    ).mean() > 0.95


@pytest.mark.parametrize("spec", ["mlp:hidden=4:layers=3:activation=tanh", "mlp:hidden=5"])
@pytest.mark.parametrize("kind", ["linear", "softmax"])
def test_mlp_gradient_against_finite_differences(spec, kind):
    model, source, rng = registry.create("model", spec), problem(kind, 2100), np.random.default_rng(0)
    batch = Batch(sparse.csr_matrix(source.batch.X), source.batch.y, rng.random(2100))
    parameters = model.initial(source, rng) + 0.01
    for direction in 1e-7 * rng.standard_normal((3, len(parameters))):
        change = model.loss(parameters + direction, batch) - model.loss(parameters - direction, batch)
        assert model.loss_gradient(parameters, batch)[1] @ direction == pytest.approx(change / 2, rel=1e-4)


@pytest.mark.parametrize("name", ["linear", "logistic", "softmax"])
def test_hessians_against_finite_differences(name):
    model, source, rng = registry.create("model", name), problem(name), np.random.default_rng(0)
    batch = replace(source.batch, weights=rng.random(600))
    parameters, direction = rng.standard_normal((2, len(model.initial(source, rng)))) / 3
    ahead, behind = (model.loss_gradient(parameters + step * direction, batch)[1] for step in (1e-5, -1e-5))
    hessian = model.hessian(parameters, batch)
    np.testing.assert_allclose(hessian @ direction, (ahead - behind) / 2e-5, atol=1e-5)
    stored = replace(batch, X=sparse.csr_matrix(batch.X))
    np.testing.assert_allclose(model.hessian_diagonal(parameters, stored), hessian.diagonal())
