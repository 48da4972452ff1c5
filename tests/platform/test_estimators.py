import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from support.problems import problem
from worthit import Classifier, InputError, Regressor


@parametrize_with_checks([Regressor(), Classifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_coefficients_are_in_the_users_units_even_far_from_zero():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 3)) * [1e-4, 1e3, 60] + [0, 5, 1.7e9]
    fitted = Regressor(l2=0).fit(X, X @ [2e4, -3, 0.5] + 7e5)
    np.testing.assert_allclose([*fitted.coef_, fitted.intercept_], [2e4, -3, 0.5, 7e5], rtol=1e-4)
    np.testing.assert_allclose(fitted.predict(X), X @ fitted.coef_ + fitted.intercept_)


def test_regressor_is_ridge_on_standardised_features():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    ours, peer = Regressor(l2=30).fit(X, y), make_pipeline(StandardScaler(), Ridge(30)).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), peer.predict(X), rtol=1e-9)
    assert ours.loss_curve_[-1] == pytest.approx(np.mean((ours.predict(X) - y) ** 2) / 2)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0}])
def test_classifier_is_logistic_regression(load, class_weight):
    X, y = load(return_X_y=True)
    X = StandardScaler().fit_transform(X) * 2 + 1
    ours = Classifier(standardize=False, class_weight=class_weight).fit(X, y)
    peer = LogisticRegression(solver="newton-cg", tol=1e-12, class_weight=class_weight).fit(X, y)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-5)


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, sparse.csc_array, sparse.coo_matrix, np.ndarray.tolist]
)
def test_every_form_of_input_gives_the_same_model(form):
    batch = problem("logistic").batch
    X, labels = batch.X * 50, np.array(["no", "yes"])[batch.y]
    expected, fitted = (Classifier(l2=0).fit(rows, labels) for rows in (X, form(X)))
    np.testing.assert_allclose(fitted.coef_, expected.coef_, rtol=1e-6)
    assert fitted.predict(form(X)).tolist() == expected.predict(X).tolist()


def test_a_model_fitted_on_one_form_predicts_from_the_other():
    batch = problem("linear").batch
    X, stored = batch.X + 9, sparse.csr_matrix(batch.X + 9)
    for fitted in (Regressor().fit(X, batch.y), Regressor().fit(stored, batch.y)):
        np.testing.assert_allclose(fitted.predict(stored), fitted.predict(X), atol=1e-10)


def test_predictions_keep_float64_precision_after_fitting_on_float32():
    batch = problem("linear").batch
    fitted = Regressor().fit((batch.X + 1000).astype(np.float32), batch.y)
    np.testing.assert_allclose(
        fitted.predict(batch.X + 1000), (batch.X + 1000) @ fitted.coef_ + fitted.intercept_, atol=1e-9
    )


@pytest.mark.parametrize(("optimizer", "size"), [("auto", 1), ("auto", 500), ("adam:average=true", 500)])
def test_partial_fit_nears_the_optimum_on_unscaled_rows_and_survives_pickling(optimizer, size):
    batch = problem("logistic", 1500 if size == 1 else 20_000).batch
    X, y = batch.X * np.logspace(-3, 3, 6) + 100, batch.y * 5 + 2
    estimator = Classifier(optimizer=optimizer)
    for start in range(0, len(X), size):
        estimator.partial_fit(X[start : start + size], y[start : start + size], classes=[2, 7])
        estimator = pickle.loads(pickle.dumps(estimator)) if start == 500 else estimator
    best = log_loss(y, Classifier().fit(X, y).predict_proba(X))
    assert log_loss(y, estimator.predict_proba(X)) < best * (1.05 if size == 1 else 1.01)
    assert len(estimator.loss_curve_) == len(X) // size


def test_partial_fit_goes_on_from_fit():
    batch = problem("linear", 5000).batch
    estimator = Regressor().fit(batch.X, batch.y * 100)
    before = estimator.coef_
    estimator.partial_fit(batch.X[:10], batch.y[:10] * 100)
    assert 0 < np.abs(estimator.coef_ - before).max() < 0.2 * np.abs(before).max()


def test_a_refused_partial_fit_changes_nothing():
    batch = problem("linear").batch
    estimator = Regressor().partial_fit(batch.X, batch.y)
    before = estimator.predict(batch.X)
    with pytest.raises(ValueError, match="NaN"):
        estimator.partial_fit(batch.X * np.nan, batch.y + 1000)
    assert estimator.predict(batch.X).tolist() == before.tolist()
    with pytest.raises(InputError, match="diverged"):
        estimator.set_params(lr=50.0).partial_fit(batch.X, batch.y + 1000)
    assert estimator.predict(batch.X).tolist() == before.tolist()


def test_grid_search_over_a_pipeline():
    X = np.random.default_rng(0).standard_normal((300, 2))
    grid = {"regressor__l2": [1e4, 0.1], "regressor__optimizer": ["auto", "sgd"]}
    search = GridSearchCV(make_pipeline(PolynomialFeatures(), Regressor(epochs=5)), grid, cv=2).fit(
        X, X.prod(axis=1)
    )
    assert search.best_params_["regressor__l2"] == 0.1
    assert search.best_score_ > 0.99


def test_a_network_with_early_stopping():
    X = np.random.default_rng(0).standard_normal((1000, 2)) * 100
    fitted = Regressor("mlp", patience=3).fit(X, X.prod(axis=1))
    assert fitted.score(X, X.prod(axis=1)) > 0.95
    assert fitted.history_.stopped == "early"
    assert not hasattr(fitted, "coef_")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimizer": "sdg"}, "Did you mean 'sgd'"),
        ({"optimizer": "sgd", "lr": 5.0}, "diverged. Lower lr"),
        ({"optimizer": "lbfgs", "lr": 0.1}, "lbfgs has no lr"),
        ({"l2": -1}, "l2 must be"),
        ({"patience": 2, "validation_fraction": 1.5}, "between 0 and 1"),
        ({"model": "logistic"}, "not for regression"),
    ],
)
def test_bad_settings(settings, message):
    batch = problem("linear").batch
    with pytest.raises(InputError, match=message):
        Regressor(**settings).fit(batch.X, batch.y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("model", "optimizer"), [(None, "auto"), (None, "adagrad:lr=0.01"), ("mlp", "sgd")])
def test_a_far_row_with_no_error_leaves_partial_fit_where_it_was(form, model, optimizer):
    rng = np.random.default_rng(1)
    counts = rng.poisson(1.0, size=(1000, 3)).astype(float)
    X, far, y = form(counts), form([[300.0, 0, 0]]), counts @ [2, -1, 0.5] + 0.3 * rng.normal(size=1000)
    fitted = Regressor(model, epochs=5).fit(X, y).set_params(optimizer=optimizer)
    before = fitted.score(X, y)
    assert fitted.partial_fit(far, fitted.predict(far)).score(X, y) == pytest.approx(before, abs=0.01)


@pytest.mark.parametrize("optimizer", ["auto", "adam"])
def test_partial_fit_learns_a_column_that_begins_to_vary_late(optimizer):
    X = np.random.default_rng(0).standard_normal((8000, 2)) * [1, 1000]
    X[:1000, 1] = 5
    y, estimator = X @ [1, 0.001], Regressor(optimizer=optimizer)
    for start in range(0, len(X), 500):
        estimator.partial_fit(X[start : start + 500], y[start : start + 500])
    assert estimator.coef_ == pytest.approx([1, 0.001], rel=0.1)


def test_partial_fit_goes_on_from_a_fit_with_large_weights():
    batch = problem("linear", 2000).batch
    estimator = Regressor().fit(batch.X, batch.y, np.full(2000, 1000.0))
    estimator.partial_fit(batch.X[:50], batch.y[:50] + 100)
    assert abs(np.mean(estimator.predict(batch.X) - batch.y)) < 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_a_column_that_is_constant_but_for_rounding_has_no_effect(form, dtype):
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.normal(size=1000), rng.dirichlet([1, 1, 1], 1000).astype(dtype).sum(axis=1)])
    fitted = Regressor(l2=0).fit(form(X.astype(dtype)), 2 * X[:, 0] + 0.3 * rng.normal(size=1000))
    assert fitted.coef_[1] == 0


@pytest.mark.parametrize("unit", [1, 1e-6])
def test_a_sparse_column_far_from_zero_is_centred(unit):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(2015, 2025, 500) * unit, rng.random(500) < 0.1])
    stored, y = sparse.csr_matrix(X), X @ [3 / unit, 1]
    fitted = Regressor().fit(stored, y)
    assert fitted.score(stored, y) > 0.9999
    np.testing.assert_allclose(fitted.predict(X), X @ fitted.coef_ + fitted.intercept_)


@pytest.mark.parametrize("dtype", [bool, "boolean", object, "category", "Int64"])
def test_labels_keep_their_type(dtype):
    batch = problem("logistic").batch
    labels = pd.Series(batch.y == 1).astype(dtype)
    assert Classifier().fit(batch.X, labels).predict(batch.X).dtype == (int if dtype == "Int64" else bool)


def test_class_weights_are_sample_weights_wherever_they_are_given():
    batch = problem("logistic").batch
    X, y = batch.X, batch.X[:, 0] + batch.y > 2
    weights = len(y) / 2 / np.bincount(y)[y.astype(int)]
    expected = Classifier(optimizer="sgd", patience=2).fit(X, y, weights)
    for options in ({"class_weight": "balanced"}, {"model": "logistic:class_weight=balanced"}):
        fitted = Classifier(optimizer="sgd", patience=2, **options).fit(X, y)
        assert fitted.history_.validation_loss == pytest.approx(expected.history_.validation_loss)


def test_patience_never_holds_out_a_whole_class():
    X = np.random.default_rng(0).standard_normal((20, 2))
    X[0] = 9
    y = np.where(np.arange(20) == 0, 2, X[:, 0] > 0)
    for seed in range(4):
        fitted = Classifier(l2=0.01, patience=9, validation_fraction=0.5, random_state=seed).fit(X, y)
        assert fitted.predict_proba(X[:1])[0, 2] > 0.3
