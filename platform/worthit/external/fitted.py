"""A trained estimator, with its predictions in the form that every table model gives them."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from worthit.errors import InputError, WorthitError
from worthit.external import trust
from worthit.external.columns import as_pandas
from worthit.findings import Finding
from worthit.storage import load_folder, replacing, save_folder
from worthit.training import History

_FORMAT, _VERSION = "estimator", 2
_FILE = "estimator.skops"
_CELLS_AT_ONCE = 2**24


@dataclass(frozen=True, eq=False)
class FittedExternal:
    """`columns` are the features that the estimator is given, and `dense` says that it cannot take sparse ones.

    A regressor learns the target in its own units, so that its options mean what its manual says. `offset` and
    `scale` lead back to the source's standardised target. `history` and `findings` belong to the
    training run, and are not stored. With `kinds`, it is given these of the user's own columns in place of features.
    """

    spec: str
    estimator: Any
    n_classes: int
    columns: np.ndarray
    dense: bool
    offset: float
    scale: float
    history: History = field(default_factory=History)
    findings: tuple[Finding, ...] = ()
    kinds: dict[str, str] | None = None

    def predict(self, X: Any) -> np.ndarray:
        """One number a row for regression; otherwise one probability a row and class."""
        method = self.estimator.predict_proba if self.n_classes else self.estimator.predict
        step = max(_CELLS_AT_ONCE // max(len(self.columns), 1), 1) if self.dense else _CELLS_AT_ONCE
        parts = [self.shaped(method(self.inputs(X[row : row + step]))) for row in range(0, X.shape[0], step)]
        return np.concatenate(parts) if parts else np.zeros((0, self.n_classes) if self.n_classes else 0)

    def inputs(self, X: Any) -> Any:
        """The features as the estimator takes them."""
        if self.kinds:
            return as_pandas(X, self.kinds)
        if len(self.columns) < X.shape[1]:
            X = X[:, self.columns]
        if not hasattr(X, "indptr"):
            return X
        if self.dense:
            return X.toarray()
        # scikit-learn's trees and liblinear take 32-bit indices only.
        return type(X)((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape)

    def shaped(self, output: Any) -> np.ndarray:
        """The estimator's output, with a probability of 0 for each class that it never saw."""
        if not self.n_classes:
            return (np.asarray(output, dtype=float).reshape(-1) - self.offset) / self.scale
        seen = np.asarray(getattr(self.estimator, "classes_", range(self.n_classes)), dtype=int)
        probabilities = np.zeros((len(output), self.n_classes))
        probabilities[:, seen] = np.asarray(output)[:, : len(seen)]
        return probabilities

    def save(self, folder: Path) -> None:
        """Writes the estimator with skops, which stores no code."""
        import skops.io

        try:
            stored = skops.io.dumps(self.estimator, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
            types = skops.io.get_untrusted_types(data=stored)
            # Some objects, such as lambdas, are written without complaint and cannot be read back.
            skops.io.loads(stored, trusted=types)
        except Exception as error:
            raise InputError(f"{self.spec} cannot be stored with skops: {error}") from error
        trust.remember(types)
        with replacing(folder / _FILE) as partial:
            partial.write_bytes(stored)
        content = {
            name: getattr(self, name) for name in ("spec", "n_classes", "dense", "offset", "scale", "kinds")
        }
        save_folder(folder, _FORMAT, _VERSION, content, {"columns": self.columns})

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads what `save` wrote, unless it holds a type that is not trusted."""
        import skops.io

        content, arrays = load_folder(folder, _FORMAT, _VERSION)
        try:
            stored = (folder / _FILE).read_bytes()
            types = skops.io.get_untrusted_types(data=stored)
            trust.require_trusted(types)
            estimator = skops.io.loads(stored, trusted=types)
        except InputError:
            raise
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"Cannot load {content['spec']}: {error}. Install the version that trained it, or put its "
                "folder on PYTHONPATH."
            ) from error
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise WorthitError(f"The estimator in {folder} is missing or damaged: {error}") from error
        return cls(estimator=estimator, columns=arrays["columns"], **content)
