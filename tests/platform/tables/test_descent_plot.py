import numpy as np
import pandas as pd

from worthit import tables
from worthit.data import load_dataset
from worthit.experiments import TrialContext


def test_the_innermost_contour_surrounds_the_penalised_optimum():
    x = np.random.default_rng(0).normal(size=200)
    dataset = load_dataset(pd.DataFrame({"x": x, "y": 3 * x + np.sin(9 * x)}), "y", validation=0)
    (trial,) = tables.plan_trials(tables.models_of("linear:l2=200"), tables.optimizers_of("batch"), dataset)
    result = tables.TableTask(dataset).fit(trial, TrialContext())
    chart = tables.descent_figure(result.model.predictor, {"batch": result.history}, dataset)
    ring = np.column_stack([chart.guides[0].x, chart.guides[0].y])
    # This penalty halves the weight, so contours of the loss alone would be centred near 1.
    np.testing.assert_allclose((ring.min(axis=0) + ring.max(axis=0)) / 2, [0.49, 0], atol=0.02)
    np.testing.assert_allclose([chart.curves[0].x[-1], chart.curves[0].y[-1]], [0.49, 0], atol=0.02)
