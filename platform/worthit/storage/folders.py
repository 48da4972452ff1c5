"""The one stored format: `<format>.json`, which has a version, beside `<format>.npz`."""

import dataclasses
import json
import math
import zipfile
from collections.abc import Mapping
from datetime import date
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from worthit.errors import InputError, WorthitError
from worthit.storage.atomic import replacing, write_text

if TYPE_CHECKING:
    import numpy as np


def save_folder(
    folder: Path,
    format_name: str,
    version: int,
    content: Mapping[str, Any],
    arrays: "Mapping[str, np.ndarray] | None" = None,
) -> None:
    """Writes JSON and arrays into a folder. Several formats can share one; to replace a pair, use a new folder."""
    if arrays:
        import numpy as np

        with replacing(folder / f"{format_name}.npz") as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
    document = {"format": format_name, "version": version, "arrays": bool(arrays), "content": content}
    write_text(folder / f"{format_name}.json", json.dumps(document))


def load_folder(
    folder: Path, format_name: str, version: int
) -> "tuple[dict[str, Any], dict[str, np.ndarray]]":
    """What `save_folder` wrote. `version` is the newest that the caller can read."""
    try:
        document = json.loads((folder / f"{format_name}.json").read_text(encoding="utf-8"))
        if document["version"] > version:
            raise InputError(
                f"The {format_name} in {folder} has format version {document['version']}, but this worthit "
                f"reads up to version {version}. Upgrade worthit."
            )
        if not document["arrays"]:
            return document["content"], {}
        import numpy as np

        with np.load(folder / f"{format_name}.npz", allow_pickle=False) as arrays:
            return document["content"], dict(arrays)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise WorthitError(f"The {format_name} in {folder} is missing or damaged: {error}") from error


def to_jsonable(value: Any) -> Any:
    """Strict JSON for people and other programs: dataclasses become objects, and NaN and infinity null."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        shown = [field.name for field in dataclasses.fields(value) if field.repr]
        return {name: to_jsonable(getattr(value, name)) for name in shown}
    if isinstance(value, Mapping):
        return {str(key): to_jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_jsonable(item) for item in value]
    if hasattr(value, "tolist"):
        return to_jsonable(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if isinstance(value, PurePath) else value
