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
    (axes,) = tables.descent_figure(result.model.predictor, {"batch": result.history}, dataset).axes
    ring = axes.collections[0].get_paths()[0].vertices
    # This penalty halves the weight, so contours of the loss alone would be centred near 1.
    np.testing.assert_allclose((ring.min(axis=0) + ring.max(axis=0)) / 2, [0.49, 0], atol=0.02)
    np.testing.assert_allclose(axes.lines[0].get_xydata()[-1], [0.49, 0], atol=0.02)
