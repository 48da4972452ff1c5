"""MLflow loads a stored model through a copy of this file, which lies in the model's own folder.

Where worthit is installed, that is used. Anywhere else, the code in the model's archive is.
"""

import atexit
import importlib.util
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

ARCHIVE = "worthit-code.zip"
PLUGIN_FILES = "plugin-files"
_UNPACKED = "worthit-code-"


def _load_pyfunc(data_path: str) -> Any:
    """MLflow calls this by name."""
    found = importlib.util.find_spec("worthit")
    if found and found.origin and _UNPACKED not in found.origin:
        return importlib.import_module("worthit.tracking.pyfunc")._load_pyfunc(data_path)
    folder = Path(tempfile.mkdtemp(prefix=_UNPACKED))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with zipfile.ZipFile(Path(data_path).parents[1] / ARCHIVE) as archive:
        archive.extractall(folder)
    sys.path.append(str(folder))
    plugin_files = sorted(folder.glob(f"{PLUGIN_FILES}/*.py"))
    return importlib.import_module("worthit.tracking.pyfunc").load_bundled(data_path, plugin_files)
