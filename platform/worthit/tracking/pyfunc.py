"""Any stored model as an MLflow pyfunc. The model's folder names this module, and holds neither code nor pickles."""

import json
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

from worthit.storage import StoredModel, load_model, save_model
from worthit.tracking.loading import INSIDE_PYFUNC

_ENVIRONMENT_FILES = {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}
_TYPES = {float: "double", int: "long", bool: "boolean", str: "string"}


def save_pyfunc(model: StoredModel, scratch: Path) -> Path:
    """Writes the pyfunc under a scratch folder, and returns its own.

    `mlflow.pyfunc.save_model` would read every installed package's file list, and copy in the user's uv project.
    """
    folder = scratch / "model"
    save_model(model, folder / INSIDE_PYFUNC)
    python = platform.python_version()
    packages = [f"{name}=={version(name)}" for name in ("mlflow", "worthit")]
    packages += getattr(model, "requirements", ())
    environments = {
        "conda": {
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": packages}],
        },
        "virtualenv": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
    }
    for manager, environment in environments.items():
        # JSON is YAML.
        (folder / _ENVIRONMENT_FILES[manager]).write_text(json.dumps(environment, indent=1))
    (folder / "requirements.txt").write_text("\n".join(packages))
    flavor = {
        "loader_module": __name__,
        "data": INSIDE_PYFUNC,
        "python_version": python,
        "env": _ENVIRONMENT_FILES,
    }
    Model(signature=_signature(model), flavors={"python_function": flavor}).save(str(folder / "MLmodel"))
    return folder


def _signature(model: StoredModel) -> ModelSignature:
    # Raw cells have no one type: MLflow would refuse whole numbers for a double, and "n/a" for any number.
    optional = getattr(model, "optional_columns", ())
    inputs = [ColSpec(AnyType(), name, required=name not in optional) for name in model.input_columns]
    outputs = [ColSpec(_TYPES[kind], name) for name, kind in model.output_columns.items()]
    defaults = getattr(model, "serving_parameters", {})
    params = [ParamSpec(name, _TYPES[type(default)], default) for name, default in defaults.items()]
    return ModelSignature(
        Schema(inputs) if inputs else None, Schema(outputs), ParamSchema(params) if params else None
    )


class _Served:
    def __init__(self, model: Any) -> None:
        self.model = model

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        answers = self.model.predict(pd.DataFrame(model_input), **(params or {}))
        # pandas would turn a null into NaN, which MLflow's server writes as invalid JSON.
        gapped = {
            cells.name: pd.Series(cells.to_list(), dtype=object) for cells in answers if cells.has_nulls()
        }
        return answers.to_pandas().assign(**gapped)


def _load_pyfunc(data_path: str) -> _Served:
    """MLflow calls this by name."""
    return _Served(load_model(Path(data_path)))
