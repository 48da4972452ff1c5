"""Checks: each reads one kind of evidence and returns findings."""

from worthit import hookimpl
from worthit_plugins.checks.calibration import Calibration
from worthit_plugins.checks.ceiling import Ceiling
from worthit_plugins.checks.convergence import Convergence
from worthit_plugins.checks.data_size import DataSize
from worthit_plugins.checks.drift import Drift
from worthit_plugins.checks.edge_of_sweep import EdgeOfSweep
from worthit_plugins.checks.estimator_fit import EstimatorFit
from worthit_plugins.checks.logged_curve import LoggedCurve
from worthit_plugins.checks.overfitting import Overfitting
from worthit_plugins.checks.stream_baseline import StreamBaseline


@hookimpl
def register_checks() -> list[type]:
    return [
        Ceiling,
        Convergence,
        DataSize,
        EdgeOfSweep,
        EstimatorFit,
        LoggedCurve,
        Overfitting,
        Drift,
        Calibration,
        StreamBaseline,
    ]
