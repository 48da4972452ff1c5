"""Every built-in optimizer, model and executor passes the kit, and each check catches a plugin that is wrong."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

from worthit import registry
from worthit.scaffold.examples.model import MyPlugin as Robust
from worthit.testing import ConformanceError, check_plugin, checks_for, parametrize_with_checks
from worthit.training import Executor, LocalWorkers, Rule, Solver


def built_in(kind, *but):
    return [
        each.name for each in registry.available(kind) if each.package == "worthit" and each.name not in but
    ]


@parametrize_with_checks("optimizer", *built_in("optimizer"))
def test_built_in_optimizers(plugin, check):
    check(plugin)


@parametrize_with_checks("model", *built_in("model"))
def test_built_in_models(plugin, check):
    check(plugin)


# The dask executor passes the kit in its own tests, on the cluster that they share.
@parametrize_with_checks("executor", *built_in("executor", "dask"))
def test_built_in_executors(plugin, check):
    check(plugin)


def wrong(base, **members):
    return dataclass(frozen=True)(type("Wrong", (base,), {"name": "wrong", **members}))()


def uphill(self, objective, parameters, memory):
    return parameters + 0.01 * objective(parameters)[1]


def unseeded(self, objective, parameters, memory):
    return parameters - 0.1 * np.random.default_rng().random() * objective(parameters)[1]


def counting_on_itself(self, objective, parameters, memory):
    vars(self)["steps"] = vars(self).get("steps", 0) + 1
    return parameters - 0.1 / self.steps * objective(parameters)[1]


def normalised_across_weights(self, weight, gradient, state, rate, step):
    return weight - rate * gradient / (np.sum(np.abs(np.asarray(gradient))) + 1e-3), ()


def decaying(self, weight, gradient, state, rate, step):
    return 0.99 * weight - rate * gradient, ()


@dataclass(frozen=True, kw_only=True)
class ClaimsSparse(Rule):
    name: ClassVar[str] = "claims-sparse"
    sparse_exact: ClassVar[bool] = True
    batch_size: int = 1
    update = decaying


def no_intercept_gradient(self, parameters, batch):
    loss, gradient = Robust.loss_gradient(self, parameters, batch)
    return loss, np.append(gradient[:-1], 0)


def means(self, parameters, batch):
    loss, gradient = Robust.loss_gradient(self, parameters, batch)
    return loss / len(batch), gradient / len(batch)


def unweighted(self, parameters, batch):
    return Robust.loss_gradient(self, parameters, type(batch)(batch.X, batch.y))


def shifted_when_sparse(self, parameters, X):
    return Robust.predict(self, parameters, X) + hasattr(X, "indptr")


def centred(self, parameters, X):
    predictions = Robust.predict(self, parameters, X)
    return predictions - predictions.mean()


def remembering_initial(self, source, rng):
    vars(self)["offset"] = 1.0
    return Robust.initial(self, source, rng)


def remembering_predict(self, parameters, X):
    return Robust.predict(self, parameters, X) + vars(self).get("offset", 0)


def least_squares_gradient(self, steps):
    return registry.create("model", "linear").compiled_gradient(steps)


def executor_with(map_):
    workers = type("WrongWorkers", (LocalWorkers,), {"map": map_})
    return wrong(Executor, start=lambda self, shards: nullcontext(workers(shards)))


def as_they_finish(self, function, *arguments):
    with ThreadPoolExecutor(len(self.shards)) as pool:
        futures = [pool.submit(function, shard.load(), *arguments) for shard in reversed(self.shards)]
        return iter([future.result() for future in as_completed(futures)])


def in_single_precision(self, function, *arguments):
    return (np.float32(function(shard.load(), *arguments)) for shard in self.shards)


def swallowing(self, function, *arguments):
    for shard in self.shards:
        with suppress(Exception):
            yield function(shard.load(), *arguments)


CAUGHT_BY = {
    "optimizer": {
        "descends_on_every_model": wrong(Solver, step=uphill),
        "same_seed_gives_same_result": wrong(Solver, step=unseeded),
        "resuming_equals_not_stopping": wrong(Solver, step=counting_on_itself),
        "compiled_equals_plain": wrong(Rule, update=normalised_across_weights),
        "sparse_equals_dense": ClaimsSparse(),
    },
    "model": {
        "gradient_matches_finite_differences": wrong(Robust, loss_gradient=no_intercept_gradient),
        "shards_add_up": wrong(Robust, loss_gradient=means),
        "a_weight_counts_as_repeated_rows": wrong(Robust, loss_gradient=unweighted),
        "sparse_equals_dense": wrong(Robust, predict=shifted_when_sparse),
        "predicts_each_row": wrong(Robust, predict=centred),
        "survives_saving_and_loading": wrong(
            Robust, initial=remembering_initial, predict=remembering_predict
        ),
        "shapes_cover_the_parameters": wrong(Robust, parameter_shapes=lambda self, source: [(2, 2)]),
        "compiled_gradient_equals_plain": wrong(Robust, compiled_gradient=least_squares_gradient),
    },
    "executor": {
        "maps_each_shard_once_in_order": executor_with(as_they_finish),
        "trains_as_serial_does": executor_with(in_single_precision),
        "passes_errors_on": executor_with(swallowing),
    },
}


@pytest.mark.parametrize(
    ("kind", "check"),
    [
        pytest.param(kind, check, id=f"{kind}-{check.__name__}")
        for kind in CAUGHT_BY
        for check in checks_for(kind)
    ],
)
def test_each_check_catches_a_wrong_plugin(kind, check):
    with pytest.raises(ConformanceError):
        check(CAUGHT_BY[kind][check.__name__])


def test_a_crash_is_a_failed_check_that_names_its_line():
    outcomes = list(check_plugin("model", wrong(Robust, initial=lambda self, source, rng: 1 / 0)))
    assert {outcome.status for outcome in outcomes} == {"failed"}
    assert "ZeroDivisionError: division by zero (test_training_kinds.py, line" in outcomes[0].detail
