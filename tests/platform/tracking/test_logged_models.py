"""A stored model in MLflow, and where worthit is not installed."""

import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from support.models import Constant
from worthit import tracking
from worthit.tracking.bundles import bundle_for

ESTIMATOR = """
import numpy, yaml
from sklearn.base import BaseEstimator, RegressorMixin

class First(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.line_ = numpy.polyfit(X[:, 0], y, 1)
        return self

    def predict(self, X):
        return numpy.polyval(self.line_, X[:, 0])
"""

# Sees the libraries of this environment, but not worthit.
WITHOUT_WORTHIT = """
import importlib.machinery, json, sys

def find_spec(name, path=None, target=None, find=importlib.machinery.PathFinder.find_spec):
    if name.startswith("worthit") and path is None:
        path = [folder for folder in sys.path if "worthit-code-" in folder or folder.endswith("code")]
    return find(name, path, target)

importlib.machinery.PathFinder.find_spec = find_spec
import mlflow.pyfunc, pandas
answers = mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.DataFrame({"x": [10.0]}))
print(json.dumps([answers["prediction"][0], sys.modules["worthit"].__file__]))
"""


def test_a_model_is_an_output_of_its_run_with_the_dataset_and_the_figures(
    bare_workspace, constant_models, monkeypatch
):
    import mlflow.pyfunc

    store = tracking.open_store()
    (parent := tracking.Run.start(store, store.experiment_id("prices"), "flow")).log_dataset(
        "rows.csv", "abc"
    )
    (trial := parent.child("trial")).log(metrics={"rmse": 2.0}, params={"lr": 0.1})
    first, second = tracking.log_model(Constant(3), trial), tracking.log_model(Constant(4), parent)
    run = store.client.get_run(trial.id)
    assert [one.model_id for one in run.outputs.model_outputs] == [first.model_id]
    assert [one.dataset.name for one in run.inputs.dataset_inputs] == ["rows.csv"]
    logged = store.client.get_logged_model(first.model_id)
    assert (logged.status, logged.params, [one.key for one in logged.metrics]) == (
        "READY",
        {"lr": "0.1"},
        ["rmse"],
    )
    assert len(store.client.get_metric_history(trial.id, "rmse")) == 1
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    for uri, value in ((f"runs:/{trial.id}/model", 3), (f"models:/{second.model_id}", 4)):
        assert mlflow.pyfunc.load_model(uri).predict(pd.DataFrame({"x": [1]}))["prediction"][0] == value
    one, other = (store.workspace.root / "artifacts").rglob("*.zip")
    assert one.samefile(other)


def test_a_model_loads_where_worthit_is_not_installed(cli, workspace, tmp_path, monkeypatch):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "my_estimators.py").write_text(ESTIMATOR)
    monkeypatch.syspath_prepend(tmp_path / "own")
    pd.DataFrame({"x": (x := np.linspace(0, 9, 99)), "y": 2 * x + 0.5}).to_csv("rows.csv", index=False)
    cli("train", "rows.csv", "--target", "y", "--model", "my_estimators.First", "--name", "line")
    (folder,) = (file.parent for file in workspace.root.rglob("MLmodel"))
    required = {line.partition("==")[0].lower() for line in (folder / "requirements.txt").read_text().split()}
    assert {"mlflow", "polars", "skops", "pyyaml"} <= required
    assert not [name for name in required if name.startswith(("worthit", "prefect", "my"))]
    printed = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_WORTHIT, folder], env=os.environ | {"WORTHIT_HOME": "elsewhere"}
    )
    answer, source = json.loads(printed)
    assert answer == pytest.approx(20.5)
    assert "worthit-code-" in source


def test_a_plugins_package_travels_with_the_model_and_a_library_is_named(
    bare_workspace, tmp_path, monkeypatch
):
    site = tmp_path / "site-packages"
    packages = {
        "my_plugins": "Requires-Dist: worthit\nRequires-Dist: my-library",
        "my_library": "",
        "booster": "",
    }
    for name, requires in packages.items():
        (info := site / f"{name}-1.2.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n{requires}\n")
        (site / f"{name}.py").write_text("class Part: ...")
        monkeypatch.delitem(sys.modules, name, raising=False)
    (site / "my_plugins-1.2.dist-info" / "entry_points.txt").write_text("[worthit]\nmine = my_plugins")
    monkeypatch.syspath_prepend(site)
    bundle = bundle_for(
        Constant([__import__(name).Part() for name in ("my_plugins", "booster")]), bare_workspace
    )
    assert {"my_library==1.2", "booster==1.2"} <= set(bundle.requirements)
    assert "my_plugins==1.2" not in bundle.requirements
    with zipfile.ZipFile(bundle.archive) as archive:
        assert {"my_plugins.py", "my_plugins-1.2.dist-info/entry_points.txt"} <= set(archive.namelist())
        assert not [name for name in archive.namelist() if name.endswith(".npz") or "worthit_flows" in name]
