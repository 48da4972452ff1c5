import numpy as np
import pytest
from scipy.signal import correlate

from worthit import registry
from worthit.training import Batch
from worthit_plugins.ocr.classic import heat, strips, targets
from worthit_plugins.ocr.classic.network import Conv, Network
from worthit_plugins.ocr.synthesis.ink import rectangle

MODELS = ["ocr-reader:fast=false", "ocr-detector:fast=false"]


def test_forward_is_a_stack_of_correlations():
    layers = (
        Conv(3, (4, 4), stride=(2, 2)),
        Conv(3, (1, 3), padding=(0, 2), dilation=(1, 2), residual=True),
        Conv(2),
    )
    network, rng = Network(layers), np.random.default_rng(0)
    parameters, image = rng.normal(size=network.size), rng.normal(size=(10, 14))
    maps = image[..., None]
    for layer, weights, biases in network.unpack(parameters):
        padded = np.pad(maps, [(pad, pad) for pad in (*layer.padding, 0)])
        wide = np.zeros(
            (len(weights), layer.kernel[0], (layer.kernel[1] - 1) * layer.dilation[1] + 1, maps.shape[2])
        )
        wide[:, :, :: layer.dilation[1]] = weights
        out = np.dstack([correlate(padded, each, "valid") for each in wide])[
            :: layer.stride[0], :: layer.stride[1]
        ]
        out = out + biases if layer is layers[-1] else np.maximum(out + biases, 0)
        maps = maps + out if layer.residual else out
    np.testing.assert_allclose(network.forward(parameters, image), maps, atol=1e-3)


@pytest.mark.parametrize("spec", MODELS)
def test_training_sees_the_scores_that_reading_does(spec):
    torch = pytest.importorskip("torch")
    from worthit_plugins.ocr.classic import losses

    model, rng = registry.create("model", spec), np.random.default_rng(0)
    X = model.synthetic(2, None, rng).X
    parameters = model.network.initial(rng) + rng.normal(0, 0.01, model.network.size).astype(np.float32)
    scores, _ = losses.forward(model.network, parameters, targets.from_bytes(X), torch.float32)
    np.testing.assert_allclose(model.predict(parameters, X), scores.detach().numpy(), atol=1e-3)


@pytest.mark.parametrize("spec", MODELS)
def test_gradient_matches_finite_differences_and_weights_count(spec):
    pytest.importorskip("torch")
    model, rng = registry.create("model", spec), np.random.default_rng(0)
    batch, parameters = model.synthetic(3, None, rng), model.network.initial(rng)
    loss, gradient = model.loss_gradient(parameters, batch)
    # Part of this direction is what centring removes, so a gradient that forgot to would be too steep.
    direction = np.sign(gradient) + 1
    ahead, behind = (model.loss(parameters + step * direction, batch) for step in (1e-5, -1e-5))
    assert (ahead - behind) / 2e-5 == pytest.approx(gradient @ direction, rel=0.05)
    assert model.loss(parameters, Batch(batch.X, batch.y, np.full(len(batch), 2.0))) == pytest.approx(
        2 * loss
    )


def test_column_targets_mark_characters_and_share_splits():
    classes, splits = targets.column_targets(8, [("aé", np.array([1.0, 3.5, 6.0]), None)])[:, :2].T
    np.testing.assert_array_equal(classes, [0, *[strips.CLASS_OF["a"]] * 2, np.nan, np.nan, np.nan, 0, 0])
    np.testing.assert_array_equal(splits, [0.5, 0.5, 0, 1, 0, 0.5, 0.5, 0])


def test_detector_targets_point_at_the_middle_of_lines_of_the_right_size():
    lines = np.array([rectangle(20, 40, 120, 60), rectangle(0, 100, 190, 190)])
    batch = targets.detector_rows([(np.zeros((targets.TILE, targets.TILE, 3), np.uint8), lines)])
    cells = batch.y.reshape(targets.TILE // heat.CELL, -1, 3).astype(float)
    rows, columns = np.nonzero(cells[..., heat.TEXT] == 1)
    assert (columns.min(), columns.max()) == (5, 29)
    heights = heat.TYPICAL_HEIGHT * np.exp(cells[rows, columns, heat.LOG_HEIGHT])
    np.testing.assert_allclose(heights, 20, atol=0.02)
    np.testing.assert_allclose(
        (rows + 0.5) * heat.CELL + 20 * cells[rows, columns, heat.OFFSET], 50, atol=0.02
    )
