import numpy as np
import pytest
from scipy.optimize import approx_fprime

from worthit import registry
from worthit.recommending import (
    Ratings,
    Training,
    TrainingSet,
    evaluate,
    fit_recommender,
    generate_ratings,
    load_problem,
)
from worthit.training import ArraySource, Batch, Objective, fit
from worthit_plugins.recommender.gibbs.average import blend


@pytest.fixture(scope="module")
def problem():
    return load_problem(generate_ratings(300, 80, 7000)[0], validation=0.2, split="random")


@pytest.mark.parametrize("reg", [0, 1.5])
def test_the_cost_is_the_textbook_one_and_its_gradient_matches_differences(reg):
    rng = np.random.default_rng(0)
    tastes, features, stars = rng.normal(size=(4, 3)), rng.normal(size=(5, 3)), rng.integers(1, 6, (4, 5))
    rated = rng.random((4, 5)) < 0.6
    source = ArraySource(Batch(np.argwhere(rated) + np.array([0, 4]), stars[rated].astype(float)))
    objective = Objective(registry.create("model", f"factorization:rank=3:reg={reg}"), source)
    parameters = np.vstack([tastes, features]).ravel()
    cost, gradient = objective(parameters)
    wanted = np.sum((rated * (tastes @ features.T - stars)) ** 2) / 2 + reg / 2 * np.sum(parameters**2)
    assert cost * rated.sum() == pytest.approx(wanted)
    np.testing.assert_allclose(
        gradient, approx_fprime(parameters, lambda point: objective(point)[0]), atol=1e-5
    )


@pytest.mark.parametrize("batch_size", [1, 7])
def test_the_compiled_loop_takes_the_steps_that_numpy_does(batch_size):
    model = registry.create("model", "factorization")
    spec = f"minibatch:batch_size={batch_size}:lr=0.05"
    compiled, plain = (
        fit(model, spec, model.example(), epochs=3, compiled=flag).parameters for flag in (True, False)
    )
    np.testing.assert_allclose(compiled, plain, atol=1e-10)


@pytest.mark.parametrize("optimizer", ["lbfgs", "sgd", "minibatch", "adam", "batch"])
def test_joint_reaches_the_minimum_that_als_does(problem, optimizer):
    def ratings_of(spec):
        return (
            fit_recommender(problem.train, spec).predict(problem.validation.frame())["prediction"].to_numpy()
        )

    exact, means = ratings_of("als:reg=6:epochs=60"), ratings_of("als:reg=1e6:epochs=1")
    assert np.std(ratings_of(f"joint:reg=6:optimizer={optimizer}") - exact) < 0.15 * np.std(exact - means)


def test_executors_give_the_same_joint_model(problem):
    serial, threads = (
        fit_recommender(problem.train, "joint:epochs=5", executor=name) for name in ("serial", "threads")
    )
    assert serial.top(by="rating").equals(threads.top(by="rating"))


def test_undamped_means_are_the_plain_ones():
    ratings = Ratings.of([1, 2, 2], ["a", "a", "b"], [1, 2, 5])
    model = fit_recommender(ratings, "als:damping=0:user_means=false:reg=1e6")
    np.testing.assert_allclose(model.rate([1, 1], ["a", "b"])["prediction"], [1.5, 5], atol=1e-4)


@pytest.mark.parametrize("noise", [0.05, 0.5, 2.0])
def test_bayesian_finds_a_low_rank_matrix_at_any_noise_without_tuning(noise):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 100))
    seen = rng.random(truth.shape) < 0.3
    model = fit_recommender(Ratings.of(*np.nonzero(seen), rng.normal(truth, noise)[seen]))
    errors = model.rate(*np.nonzero(~seen))["prediction"].to_numpy() - truth[~seen]
    # 900 numbers from 6,000 ratings leave an error of about 0.42 of the noise, even if the rank is known.
    assert np.sqrt(np.mean(errors**2)) < 0.6 * noise + 0.03


def test_bayesian_does_not_learn_pure_noise():
    rng = np.random.default_rng(0)
    pairs = np.nonzero(rng.random((200, 100)) < 0.2)
    problem = load_problem(Ratings.of(*pairs, rng.normal(size=len(pairs[0]))).frame(), validation=0.3)
    assert (
        evaluate(fit_recommender(problem.train), problem.validation).metrics["rmse"]
        < 1.04 * problem.validation.values.std()
    )


def test_the_curve_ends_at_the_reported_error(problem):
    data = TrainingSet(problem.train)
    training = Training(0, None, data.curve_pairs(problem.train), data.curve_pairs(problem.validation))
    model = data.train(registry.create("recommender", "bayesian:epochs=7"), training)
    assert training.history.examples == [len(problem.train) * sweep for sweep in range(8)]
    rmse = evaluate(model, problem.validation).metrics["rmse"]
    assert training.history.validation_loss[-1] == pytest.approx(rmse**2 / 2, rel=1e-5)


def test_blending_gives_the_truncated_svd_of_the_average():
    rng = np.random.default_rng(0)
    a, b, c, d = (rng.normal(size=(rows, 5)).astype(np.float32) for rows in (40, 30, 40, 30))
    users, items = blend(a, b, c, d, 0.25)
    left, sizes, right = np.linalg.svd(0.75 * a[:, :4] @ b[:, :4].T + 0.25 * c[:, :4] @ d[:, :4].T)
    np.testing.assert_allclose(users[:, :4] @ items[:, :4].T, left[:, :4] * sizes[:4] @ right[:4], atol=2e-3)
    np.testing.assert_allclose(items[:, 4], 0.75 * b[:, 4] + 0.25 * d[:, 4], atol=1e-6)
