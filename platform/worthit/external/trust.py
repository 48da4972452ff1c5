"""Which types a stored estimator may hold. The file being loaded never has a say in that."""

import os
from collections.abc import Iterable

from worthit import workspace
from worthit.errors import InputError
from worthit.storage import write_text

TRUST_VARIABLE = "WORTHIT_TRUSTED_TYPES"
_RECORD = "trusted-types.txt"

# The parts of scikit-learn's own estimators that skops does not trust by itself.
_PARTS = {
    "sklearn._loss.loss.HalfTweedieLoss",
    "sklearn._loss.loss.HalfTweedieLossIdentity",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels.ConstantKernel",
    "sklearn.gaussian_process.kernels.Product",
    "sklearn.gaussian_process.kernels.RBF",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
}


def remember(types: Iterable[str]) -> None:
    """Trusts, in this workspace, the types of an estimator that its user has just trained."""
    if new := set(types) - _PARTS:
        home = workspace.current()
        with home.lock("trusted-types"):
            write_text(home.root / _RECORD, "".join(f"{name}\n" for name in sorted(new | _remembered())))


def require_trusted(types: Iterable[str]) -> None:
    """Refuses types that are not scikit-learn's, were never trained here, and that the user has not named."""
    named = {name.strip() for name in os.environ.get(TRUST_VARIABLE, "").split(",")}
    if untrusted := sorted(set(types) - _PARTS - _remembered() - named):
        raise InputError(
            f"This model holds types that were never trained in this workspace: {', '.join(untrusted)}. Loading "
            f"it runs their code. If you trust its source, set {TRUST_VARIABLE}={','.join(untrusted)}"
        )


def _remembered() -> set[str]:
    record = workspace.current().root / _RECORD
    return set(record.read_text(encoding="utf-8").split()) if record.exists() else set()
