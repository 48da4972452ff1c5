import numpy as np
import polars as pl

from worthit import data, tables
from worthit.experiments import TrialContext


def test_folds_in_threads_predict_exactly_as_they_do_in_turn(monkeypatch):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"x": rng.normal(size=2000), "shop": rng.choice(list("abc"), 2000)})
    rows = rows.with_columns(y=2 * pl.col("x") + (pl.col("shop") == "a") + rng.normal(size=2000))

    def predictions(cores):
        monkeypatch.setattr("worthit.tables.task.usable_cores", lambda: asked.append(cores) or cores)
        dataset = data.load_dataset(rows, "y", validation="auto", folds=5)
        [trial] = tables.plan_trials([], tables.optimizers_of("sgd", None), dataset, None)
        return tables.TableTask(dataset, None, 3, False).fit(trial, TrialContext(0)).predictions

    asked = []
    np.testing.assert_array_equal(predictions(3), predictions(1))
    assert asked == [3, 1]
