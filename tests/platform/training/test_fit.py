import json
import threading
from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy import sparse

from support.problems import Stream, problem
from worthit import InputError, registry
from worthit.training import ArraySource, Batch, Objective, State, fit
from worthit.training.prefetch import shuffled


def objective_at(model, source, parameters):
    return Objective(registry.create("model", model), source)(parameters)[0]


def test_batch_descent_is_the_textbook_step():
    source = problem("linear")
    X, y, theta = np.column_stack([source.batch.X, np.ones(600)]), source.batch.y, np.zeros(7)
    for _ in range(4):
        theta = theta - 0.1 * (X.T @ (X @ theta - y) + 5 * np.append(theta[:-1], 0)) / 600
    fitted = fit("linear:l2=5", "batch:lr=0.1", source, epochs=4)
    np.testing.assert_allclose(fitted.parameters, theta, rtol=1e-12)
    assert fitted.history.examples == [0, 600, 1200, 1800, 2400]


@pytest.mark.parametrize("compiled", [True, False])
def test_sgd_follows_c1_over_c2_plus_t_and_costs_each_example_before_its_step(compiled):
    source = problem("linear")
    X, y, theta, costs = np.column_stack([source.batch.X, np.ones(600)]), source.batch.y, np.zeros(7), []
    for t, i in enumerate(np.concatenate([shuffled(600, 3, epoch, 0) for epoch in range(4)])):
        costs.append((X[i] @ theta - y[i]) ** 2 / 2)
        theta = theta - 2 / (100 + t) * (X[i] @ theta - y[i]) * X[i]
    fitted = fit("linear:l2=0", "sgd:c1=2:c2=100", source, epochs=4, seed=3, compiled=compiled)
    np.testing.assert_allclose(fitted.parameters, theta, rtol=1e-9)
    np.testing.assert_allclose(fitted.history.running_cost, np.reshape(costs[:2000], (2, 1000)).mean(axis=1))


def test_shuffles_are_permutations_with_every_order_equally_likely():
    assert sorted(shuffled(1000, 1, 2, 3)) == list(range(1000))
    _, counts = np.unique([shuffled(4, 0, epoch, 0) for epoch in range(12_000)], axis=0, return_counts=True)
    assert len(counts) == 24
    assert ((counts - 500) ** 2 / 500).sum() < 50


def test_the_seed_alone_decides_the_result():
    source = problem("logistic")
    first, again, other = (
        fit("logistic", "sgd", source, epochs=2, seed=seed).parameters for seed in (1, 1, 2)
    )
    unmeasured = fit("logistic", "sgd", source, epochs=2, seed=1, curves=False).parameters
    assert first.tolist() == again.tolist() != other.tolist()
    np.testing.assert_allclose(unmeasured, first, rtol=1e-10)


def test_history_starts_before_any_step_and_ends_at_the_result_in_the_targets_units():
    train, validation = problem("linear", features=1), problem("linear", features=1, seed=1)
    train.loss_scale = 9.0
    fitted = fit("linear", "sgd:average=true", train, validation, epochs=3)
    history, (slope, intercept) = fitted.history, fitted.parameters
    for losses, batch in [(history.train_loss, train.batch), (history.validation_loss, validation.batch)]:
        assert losses[0] == pytest.approx(9 * np.mean(batch.y**2) / 2)
        assert losses[-1] == pytest.approx(
            9 * np.mean((batch.X[:, 0] * slope + intercept - batch.y) ** 2) / 2
        )
    assert history.objective[-1] - history.train_loss[-1] == pytest.approx(9 * slope**2 / 1200)
    assert history.path[-1] == [slope, intercept]
    assert history.examples == sorted(set(history.examples))
    assert (history.examples[0], history.examples[-1], history.stopped) == (0, 1800, "epochs")
    assert len(history.seconds) == len(history.rates) == len(history.examples) > 20


def test_averaging_removes_the_noise_of_a_constant_step():
    source = problem("linear")
    last, averaged, best = (
        fit("linear", spec, source, epochs=40).history.objective[-1]
        for spec in ("sgd:lr=0.02", "sgd:lr=0.02:average=true", "auto")
    )
    assert averaged - best < (last - best) / 10


@pytest.mark.parametrize("spec", ["sgd:patience=3", "lbfgs:patience=3"])
def test_patience_stops_an_overfitting_run_and_keeps_its_best_point(spec):
    train, validation = problem("logistic", 50, 40), problem("logistic", 400, 40, seed=1)
    fitted = fit("logistic:l2=0", spec, train, validation, epochs=300)
    history = fitted.history
    assert history.stopped == "early"
    assert history.validation_loss[history.kept] < history.validation_loss[-1]
    kept = objective_at("logistic:l2=0", validation, fitted.parameters)
    assert kept == pytest.approx(history.validation_loss[history.kept])


@pytest.mark.parametrize(
    ("model", "spec"),
    [
        ("linear", "sgd:lr=1"),
        ("linear", "batch:lr=9"),
        ("logistic", "sgd:lr=300"),
        ("mlp", "minibatch:lr=99"),
    ],
)
def test_a_diverging_run_stops_early(model, spec):
    history = fit(model, spec, problem(model), epochs=200).history
    assert history.stopped == "diverged"
    assert history.examples[-1] < 20 * 600


@pytest.mark.parametrize("spec", ["sgd", "minibatch", "batch"])
def test_chosen_step_sizes_survive_a_huge_outlier(spec):
    source = problem("linear")
    source.batch.X[17] *= 1000
    history = fit("linear", spec, source, epochs=20).history
    assert history.stopped == "epochs"
    assert history.objective[-1] < history.objective[0]


def test_batch_descent_recovers_when_the_sample_missed_an_outlier():
    source = problem("linear")
    stream = Stream(source)
    first = next(stream.chunks(0, 0))
    next(shard.batch for shard in stream.shards() if shard.batch is not first).X[0] *= 300
    history = fit("linear", "batch", stream, epochs=50).history
    assert history.rates[-1] < history.rates[0] / 10
    assert history.objective[-1] < history.objective[0]


def test_rows_are_checked_and_any_sparse_format_is_read_by_rows():
    batch = problem("linear", 6, 6).batch
    stored = fit("linear", "auto", ArraySource(Batch(sparse.csc_matrix(batch.X), batch.y))).parameters
    np.testing.assert_allclose(stored, fit("linear", "auto", ArraySource(batch)).parameters)
    with pytest.raises(InputError, match="same number of rows"):
        ArraySource(Batch(batch.X, batch.y[1:]))


@pytest.mark.parametrize("curves", [True, False])
@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize(
    "spec", ["sgd:average=true", "adam:patience=9", "momentum:batch_size=all", "lbfgs", "auto"]
)
def test_resuming_from_any_point_equals_not_stopping(spec, streamed, curves):
    train, validation, states = problem("logistic"), problem("logistic", seed=1), []
    train = Stream(train, pieces=3, miscount=1.004) if streamed else train
    arguments, options = ("logistic", spec, train, validation), {"epochs": 4, "curves": curves}
    whole = fit(*arguments, **options, on_progress=lambda progress: states.append(progress.state()))
    assert len(states) >= 4
    for state in states:
        resumed = fit(*arguments, **options, state=State(state.arrays, json.loads(json.dumps(state.values))))
        assert resumed.parameters.tolist() == whole.parameters.tolist()
        untimed = (replace(run.history, seconds=[], executor_seconds={}) for run in (resumed, whole))
        assert asdict(next(untimed)) == asdict(next(untimed))


def test_a_finished_run_can_be_given_more_epochs():
    arguments = ("logistic", "adam:lr=0.01", problem("logistic"))
    longer = fit(*arguments, epochs=5, state=fit(*arguments, epochs=2).state)
    assert longer.parameters.tolist() == fit(*arguments, epochs=5).parameters.tolist()


def test_a_state_from_another_run_or_a_newer_format_is_refused():
    state = fit("linear", "sgd", problem("linear"), epochs=1).state
    with pytest.raises(InputError, match="used sgd, not minibatch"):
        fit("linear", "minibatch", problem("linear"), state=state)
    with pytest.raises(InputError, match="7 parameters"):
        fit("linear", "sgd", problem("linear", features=2), state=state)
    with pytest.raises(InputError, match="format 2"):
        fit("linear", "sgd", problem("linear"), state=State(state.arrays, state.values | {"version": 2}))


@pytest.mark.parametrize("spec", ["auto", "lbfgs", "batch", "sgd", "adagrad"])
def test_a_stream_of_estimated_length_reaches_the_optimum(spec):
    source = problem("logistic", 3000)
    best = fit("logistic", "auto", source).history.objective[-1]
    streamed = fit("logistic", spec, Stream(source, miscount=0.995)).parameters
    assert objective_at("logistic", source, streamed) == pytest.approx(
        best, rel=5e-3 if spec in ("sgd", "adagrad") else 1e-9
    )


def test_one_epoch_reads_each_chunk_once():
    stream = Stream(problem("logistic", 3000))
    assert fit("logistic", "auto", stream, epochs=1).history.sampled
    assert stream.loads == [600] * 5


def test_the_next_chunk_and_no_more_is_read_while_this_one_trains():
    started = [threading.Event() for _ in range(10)]

    class Watched(Stream):
        def chunks(self, seed, epoch, start=0):
            for index, chunk in enumerate(super().chunks(seed, epoch, start)):
                started[5 * epoch + index].set()
                yield chunk

    def hold_training(progress):
        done = round(progress.fraction * 10)
        assert done == 10 or started[done].wait(60)
        assert not any(event.is_set() for event in started[done + 2 :])

    fit("linear", "sgd", Watched(problem("linear")), epochs=2, on_progress=hold_training)


def test_a_failed_read_reaches_the_caller_and_leaves_no_reader():
    class Broken(Stream):
        def chunks(self, seed, epoch, start=0):
            yield self.shards()[0].load()
            raise OSError("gone")

    with pytest.raises(OSError, match="gone"):
        fit("linear", "sgd", Broken(problem("linear")), epochs=1)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("worthit-read")]


@pytest.mark.parametrize(("spec", "tolerance"), [("auto", 1e-8), ("sgd", 0.02)])
def test_a_weight_counts_as_that_many_copies(spec, tolerance):
    batch = problem("logistic").batch
    copies = np.where(batch.y == 1, 40, 10) * (np.arange(600) % 3)
    weighted = fit("logistic", spec, ArraySource(replace(batch, weights=copies * 1.0), 2))
    repeated = fit(
        "logistic", "newton:tol=1e-15", ArraySource(batch.take(np.repeat(np.arange(600), copies)), 2)
    )
    np.testing.assert_allclose(weighted.parameters, repeated.parameters, atol=tolerance)


def test_only_sums_over_all_the_data_use_the_executor():
    source = Stream(problem("softmax"))
    serial, threads = (fit("softmax", "auto", source, executor=name) for name in ("serial", "threads"))
    assert serial.parameters.tolist() == threads.parameters.tolist()
    assert threads.history.executor_seconds["map"] > 0
    assert not threads.findings
    (finding,) = fit("softmax", "sgd", source, executor="threads", epochs=1).findings
    assert finding.code == "executor-unused"


@pytest.mark.parametrize(
    ("model", "spec", "options", "message"),
    [
        ("logistic", "sgd", {}, "not for regression. Choose from: .*linear, mlp"),
        ("linear", "sgd", {"epochs": 0}, "epochs must be"),
        ("linear", "sgd", {"seed": -1}, "seed must be"),
        ("linear", "sgd:patience=2", {}, "needs validation"),
        ("linear", "sgd:c1=1", {}, "go together"),
        ("linear", "sgd:c1=1:c2=1:lr=1", {}, "leave out lr"),
        ("linear", "sgd", {"initial": np.zeros(2)}, "7 parameters"),
        ("linear", "sgd", {"validation": ArraySource(Batch(np.ones((2, 2)), np.ones(2)))}, "2 features"),
    ],
)
def test_bad_arguments(model, spec, options, message):
    with pytest.raises(InputError, match=message):
        fit(model, spec, problem("linear"), **options)


@pytest.mark.parametrize("optimizer", ["sgd", "batch", "lbfgs"])
def test_a_run_ends_at_its_deadline_with_what_it_has(optimizer):
    source = problem("logistic")
    fitted = fit("logistic", optimizer, source, epochs=50, deadline=0.0)
    assert (fitted.history.stopped, len(fitted.history.examples)) == ("epochs", 2)
    loss = registry.create("model", "logistic").loss(fitted.parameters, source.batch) / source.n_rows
    assert fitted.history.train_loss[-1] == pytest.approx(loss)
