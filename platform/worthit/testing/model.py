"""What every model has to do."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from worthit import registry
from worthit.storage import load_folder, save_folder
from worthit.testing.kit import NotApplicableError, require, require_close
from worthit.testing.problems import all_rows, in_shards, moved_start, sources_for, table
from worthit.training import Batch, Model, Source, Vector, fit


def gradient_matches_finite_differences(model: Model) -> None:
    for _, parameters, batch in _cases(model):
        loss, gradient = model.loss_gradient(parameters, batch)
        require(np.shape(gradient) == parameters.shape, "the gradient must have the shape of the parameters")
        require_close(
            model.loss(parameters, batch), loss, "loss differs from loss_gradient's", _rounding(parameters)
        )
        step, tolerance = (1e-6, 1e-4) if parameters.dtype == np.float64 else (3e-3, 5e-2)
        # Along the gradient, which shows a wrong scale, and at random, which shows a missing part.
        directions = np.vstack([gradient, np.random.default_rng(2).normal(size=(8, len(parameters)))])
        directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-300)
        measured = [
            (model.loss(parameters + move, batch) - model.loss(parameters - move, batch)) / (2 * step)
            for move in (step * directions).astype(parameters.dtype)
        ]
        require_close(directions @ gradient, measured, "the gradient is not the loss's slope", tolerance)


def shards_add_up(model: Model) -> None:
    for _, parameters, batch in _cases(model):
        parts = sum(_sums(model, parameters, shard.load()) for shard in in_shards(batch, 3))
        problem = "the shards' results do not add up to the whole; return sums, not means, and no penalty"
        require_close(parts, _sums(model, parameters, batch), problem, _rounding(parameters))


def a_weight_counts_as_repeated_rows(model: Model) -> None:
    _require_tables(model)
    for _, parameters, batch in _cases(model):
        counts = np.arange(len(batch)) % 3
        weighted = _sums(model, parameters, replace(batch, weights=counts.astype(float)))
        repeated = _sums(model, parameters, batch.take(np.repeat(np.arange(len(batch)), counts)))
        require_close(weighted, repeated, "the model does not honour batch.weights", _rounding(parameters))


def sparse_equals_dense(model: Model) -> None:
    _require_tables(model)
    for task in model.tasks:
        source, stored = (table(task, sparse=flag, counts=model.raw_target) for flag in (False, True))
        parameters, dense, sparse = moved_start(model, source), source.batch, stored.batch
        problem, tolerance = "a sparse matrix gives other results", _rounding(parameters)
        require_close(_sums(model, parameters, sparse), _sums(model, parameters, dense), problem, tolerance)
        require_close(
            model.predict(parameters, sparse.X), model.predict(parameters, dense.X), problem, tolerance
        )


def predicts_each_row(model: Model) -> None:
    _require_tables(model)
    for source, parameters, batch in _cases(model):
        predictions = np.asarray(model.predict(parameters, batch.X))
        shape = (len(batch), source.n_classes) if source.n_classes else (len(batch),)
        require(predictions.shape == shape, f"predict must give the shape {shape}, not {predictions.shape}")
        if source.n_classes:
            require(predictions.min() >= 0, "a probability is negative")
            require_close(
                predictions.sum(axis=1), np.ones(len(batch)), "probabilities must add up to 1", 1e-5
            )
        alone = model.predict(parameters, batch.X[:1])
        require_close(
            alone, predictions[:1], "a row's prediction depends on the other rows", _rounding(parameters)
        )


def survives_saving_and_loading(model: Model) -> None:
    for _, parameters, batch in _cases(model):
        with tempfile.TemporaryDirectory() as folder:
            save_folder(
                Path(folder), "model", 1, {"spec": registry.spec_of(model)}, {"parameters": parameters}
            )
            content, arrays = load_folder(Path(folder), "model", 1)
        loaded = registry.rebuild(type(model), content["spec"])
        problem = "a loaded model predicts otherwise; it may depend only on its options and the parameters"
        require_close(
            loaded.predict(arrays["parameters"], batch.X), model.predict(parameters, batch.X), problem
        )


def shapes_cover_the_parameters(model: Model) -> None:
    for source, parameters, _ in _cases(model):
        shapes = model.parameter_shapes(source) or [parameters.shape]
        require(
            sum(map(np.prod, shapes)) == len(parameters),
            f"{shapes} do not add up to {len(parameters)} parameters",
        )
        require(
            np.shape(model.bias_mask(source)) in ((), parameters.shape),
            "bias_mask needs a value for each parameter",
        )


def compiled_gradient_equals_plain(model: Model) -> None:
    for source, parameters, _ in _cases(model):
        if type(model).compiled_gradient is Model.compiled_gradient:
            raise NotApplicableError("the model has no compiled_gradient")
        compiled, plain = (
            fit(
                model,
                "minibatch:lr=0.01:batch_size=7:clip_norm=100",
                source,
                epochs=1,
                initial=parameters,
                compiled=flag,
            )
            for flag in (True, False)
        )
        problem = "compiled_gradient leads to other weights than loss_gradient"
        require_close(compiled.parameters, plain.parameters, problem, 1e-4)


def _cases(model: Model) -> Iterator[tuple[Source, Vector, Batch]]:
    for source in sources_for(model):
        yield source, moved_start(model, source), all_rows(source)


def _sums(model: Model, parameters: Vector, batch: Batch) -> Vector:
    loss, gradient = model.loss_gradient(parameters, batch)
    return np.append(gradient, loss)


def _rounding(parameters: Vector) -> float:
    return 1e-8 if parameters.dtype == np.float64 else 1e-3


def _require_tables(model: Model) -> None:
    if not model.tasks:
        raise NotApplicableError("the model is not for tables")
