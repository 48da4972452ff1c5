"""Each kernel against a plain numpy statement of it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from worthit.recommending import (
    Factors,
    Ratings,
    Rows,
    damped_means,
    features_from_tastes,
    solve_rows,
    squared_errors,
    tastes_from_features,
    top_by_factors,
)
from worthit_plugins.recommender.ease import neighbour_weights

quick = settings(max_examples=25, deadline=None, derandomize=True)


def random_rows(rng, count, width, density):
    present = rng.random((count, width)) < density
    values = rng.standard_normal((count, width))
    return Rows.group(*np.nonzero(present), values[present], count), present, values


def dense(rows, width):
    matrix = np.zeros((len(rows), width))
    np.add.at(matrix, (rows.row_of_entries, rows.columns), rows.values)
    return matrix


@quick
@given(st.integers(1, 40), st.integers(1, 400), st.integers(1, 50), st.sampled_from([0, 0.02, 0.9]))
def test_rows_solve_their_normal_equations(count, width, rank, density):
    rng = np.random.default_rng(count)
    rows, present, values = random_rows(rng, count, width, density)
    fixed, offsets, prior, noise = (
        rng.standard_normal(shape) for shape in ((width, rank), width, *[(count, rank)] * 2)
    )
    weights, row_weights = rng.uniform(0.5, 2, width), rng.uniform(0.5, 2, count)
    precision = np.eye(rank) * 3 + 0.5
    solutions, draws = solve_rows(
        rows,
        fixed,
        precision,
        offsets=offsets,
        prior=prior,
        weights=weights,
        row_weights=row_weights,
        noise=noise,
    )
    for row in range(count):
        weighted = fixed.T * weights * present[row] * row_weights[row]
        system = weighted @ fixed + precision
        wanted = np.linalg.solve(system, weighted @ (values[row] - offsets) + precision @ prior[row])
        np.testing.assert_allclose(solutions[row], wanted, atol=5e-4)
        spread = np.linalg.solve(np.linalg.cholesky(system).T, noise[row])
        np.testing.assert_allclose(draws[row], wanted + spread, atol=5e-4)
    errors = (present * weights * (solutions @ fixed.T + offsets - values) ** 2).sum(axis=1)
    np.testing.assert_allclose(
        squared_errors(rows, solutions, fixed, offsets, weights), errors, rtol=1e-3, atol=1e-5
    )


def test_both_regressions_match_scikit_learn():
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((12, 30)) < 0.6)
    ratings = Ratings.of(users, items, rng.integers(1, 6, len(users)))
    features, tastes = rng.standard_normal((30, 4)), rng.standard_normal((12, 3))
    own = Ridge(alpha=2).fit(features[items[users == 5]], ratings.values[users == 5])
    np.testing.assert_allclose(
        tastes_from_features(ratings, features, 2)[5], [*own.coef_, own.intercept_], atol=1e-4
    )
    mirror = Ridge(alpha=2, fit_intercept=False).fit(tastes[users[items == 7]], ratings.values[items == 7])
    np.testing.assert_allclose(features_from_tastes(ratings, tastes, 2)[7], mirror.coef_, atol=1e-4)


def test_means_count_only_observed_ratings():
    ratings = Ratings.of([1, 2, 3, 1], ["a", "a", "a", "b"], [1, 2, 0, 5])
    np.testing.assert_allclose(damped_means(ratings, 0), [1, 5])
    np.testing.assert_allclose(damped_means(ratings, 10), [(3 + 20) / 13, (5 + 20) / 11])


@quick
@given(st.integers(1, 300), st.integers(1, 200), st.integers(1, 20), st.integers(1, 30))
def test_top_n_is_a_stable_sort_of_the_unseen(count, width, rank, n):
    rng = np.random.default_rng(width)
    seen, present, _ = random_rows(rng, count, width, 0.3)
    # Small whole numbers, so that sums are exact and ties common.
    tastes, features, offsets = (
        rng.integers(-2, 3, shape).astype(np.float32) for shape in ((count, rank), (width, rank), width)
    )
    items, scores = top_by_factors(Factors.ridge(tastes, features, offsets, 1), np.arange(count), seen, n)
    table = np.where(present, -np.inf, tastes @ features.T + offsets)
    for row in range(count):
        wanted = np.argsort(-table[row], kind="stable")[: min(n, (~present[row]).sum())]
        assert items[row].tolist() == [*wanted, *[-1] * (n - len(wanted))]
        assert scores[row, : len(wanted)].tolist() == table[row, wanted].tolist()


def test_neighbour_weights_are_ridge_regressions_and_damped_overlaps():
    has = np.random.default_rng(1).random((400, 30)) < np.linspace(0.7, 0.1, 30)
    ratings = Ratings.of(*np.nonzero(has))
    weights = dense(neighbour_weights(ratings, 300, most_rated=20), 30)
    order = np.argsort(-has.sum(axis=0), kind="stable")
    target, others, rare = order[0], order[1:20], order[-1]
    regression = Ridge(alpha=300, fit_intercept=False).fit(has[:, others] * 1.0, has[:, target] * 1.0)
    np.testing.assert_allclose(weights[others, target], regression.coef_, atol=1e-5)
    overlaps = (has.T * has.sum(axis=1) ** -0.75) @ has / (has.sum(axis=0)[:, None] + 300)
    np.fill_diagonal(overlaps, 0)
    np.testing.assert_allclose(weights[rare], overlaps[rare], atol=1e-6)
    np.testing.assert_allclose(weights[:, rare], overlaps[:, rare], atol=1e-6)
    assert not weights.diagonal().any()


def test_an_item_keeps_a_bounded_number_of_weights():
    has = np.random.default_rng(2).random((200, 900)) < 0.2
    assert neighbour_weights(Ratings.of(*np.nonzero(has)), 300, most_rated=700).counts.max() <= 512 + 64


def test_a_pair_outside_the_factors_is_refused():
    factors = Factors.ridge(np.ones((2, 3)), np.ones((4, 3)), np.zeros(4), 1)
    with pytest.raises(IndexError):
        factors.predict(np.array([2]), np.array([0]))
