"""Checks of a `learner` plugin."""

import tempfile
from typing import Any

import numpy as np

from worthit import registry
from worthit.online import OnlineModel
from worthit.testing.kit import require, require_close


def learns_two_classes(learner: Any) -> None:
    _require_learning(learner, ["no", "yes"], "log_loss", "majority_log_loss")


def learns_several_classes(learner: Any) -> None:
    _require_learning(learner, ["tea", "jam", "oil"], "log_loss", "majority_log_loss")


def learns_a_number(learner: Any) -> None:
    _require_learning(learner, [1000.5, 1200.5, 900.5], "loss", "mean_loss")


def gives_probabilities_and_changes_nothing_by_predicting(learner: Any) -> None:
    model = _taught(OnlineModel(learner=learner, bits=10), ["tea", "jam", "oil"])
    first, second = (list(model.predict_proba_one({"code": "c0"}).values()) for _ in range(2))
    require(
        min(first) >= 0 and abs(sum(first) - 1) < 1e-9, f"the answer {first} is not a set of probabilities"
    )
    require(first == second, "predicting changed the model; keep what predict leaves in state.scratch")


def goes_on_after_loading(learner: Any) -> None:
    if not registry.named(learner.name, "learner"):
        registry.register("learner", type(learner))
    model = _taught(OnlineModel(learner=learner, bits=10), ["no", "yes"])
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        loaded = OnlineModel.load(folder)
    wanted, got = (_taught(each, ["yes", "no"]).metrics["log_loss"] for each in (model, loaded))
    require_close(
        got, wanted, "a loaded model learns otherwise; keep all that is learned in state.learned or weights"
    )


def _require_learning(learner: Any, labels: list[Any], loss: str, baseline: str) -> None:
    metrics = _taught(OnlineModel(learner=learner, bits=10), labels).metrics
    problem = (
        f"where a column decides, its {loss} is {metrics[loss]:.3g}, and a constant's {metrics[baseline]:.3g}"
    )
    require(metrics[loss] < 0.7 * metrics[baseline], problem)


def _taught(model: OnlineModel, labels: list[Any]) -> OnlineModel:
    for code in np.random.default_rng(0).integers(len(labels), size=1500):
        model.learn_one({"code": f"c{code}"}, labels[code])
    return model
