"""Any stored model as an MLflow pyfunc. The model's folder holds no pickle."""

import json
import platform
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.entities import LoggedModel
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

from worthit import registry
from worthit.storage import StoredModel, load_model, save_model
from worthit.tracking import bundle_loader, mlflow_internals
from worthit.tracking.references import INSIDE_PYFUNC
from worthit.workspace import environment

_LOADER = "worthit_model_loader"
_ENVIRONMENT_FILES = {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}
_TYPES = {float: "double", int: "long", bool: "boolean", str: "string"}


def save_pyfunc(model: StoredModel, folder: Path, logged: LoggedModel, packages: list[str]) -> None:
    """Writes the pyfunc, all but the archive of its code.

    `mlflow.pyfunc.save_model` would read every installed package's file list, and copy in the user's uv project.
    """
    save_model(model, folder / INSIDE_PYFUNC)
    python = platform.python_version()
    (folder / "code").mkdir()
    shutil.copyfile(bundle_loader.__file__, folder / "code" / f"{_LOADER}.py")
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
    for manager, content in environments.items():
        # JSON is YAML.
        (folder / _ENVIRONMENT_FILES[manager]).write_text(json.dumps(content, indent=1))
    (folder / "requirements.txt").write_text("\n".join(packages))
    flavor = {
        "loader_module": _LOADER,
        "code": "code",
        "data": INSIDE_PYFUNC,
        "python_version": python,
        "env": _ENVIRONMENT_FILES,
    }
    Model(
        logged.artifact_location,
        logged.source_run_id,
        flavors={"python_function": flavor},
        signature=_signature(model),
        model_id=logged.model_id,
    ).save(str(folder / "MLmodel"))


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
        frame = answers.to_pandas().assign(**gapped)
        is_row_for_row = getattr(self.model, "kind", "") == "table" and hasattr(model_input, "iloc")
        return frame.set_axis(model_input.index) if is_row_for_row else frame


def _load_pyfunc(data_path: str) -> _Served:
    """MLflow calls this by name."""
    mlflow_internals.serve_cells_as_written()
    return _Served(load_model(Path(data_path)))


def load_bundled(data_path: str, plugin_files: list[Path]) -> _Served:
    """Where this very code came from the model's archive, the types of its estimator need no further trust."""
    import skops.io

    from worthit.external.trust import TRUST_VARIABLE

    # An earlier model's archive may have had other plugins.
    registry.reset()
    for file in plugin_files:
        registry.load_file(file)
    stored = Path(data_path).rglob("*.skops")
    types = [name for file in stored for name in skops.io.get_untrusted_types(file=file)]
    with environment({TRUST_VARIABLE: ",".join(types)}):
        return _load_pyfunc(data_path)
