"""Imports once what every run needs. No plugin is among it, so each run loads theirs as they are then."""

import gc
import importlib
import inspect
import os
import site
import sys

from worthit import tracking

# Not Polars: importing it starts threads, which a fork would lack.
_MODULES = (
    "prefect.flow_engine",
    "prefect.task_engine",
    "worthit_flows.runtime.execution",
    "matplotlib.backends.backend_agg",
    "matplotlib.figure",
    "jinja2",
    "numba",
)


class Preloaded:
    """This process's modules, and whether the files they came from are still the same."""

    def __init__(self) -> None:
        tracking.preload()
        for module in _MODULES:
            importlib.import_module(module)
        # Frozen objects are never scanned, so their memory stays shared with the forks.
        gc.freeze()
        gc.enable()
        # Plain getattr would make a lazy module load.
        files = [inspect.getattr_static(module, "__file__", None) for module in list(sys.modules.values())]
        self._paths = [*site.getsitepackages(), *(file for file in files if isinstance(file, str))]
        self._stamps = self._current_stamps()

    def is_outdated(self) -> bool:
        """True once a package was installed, upgraded or edited."""
        return self._current_stamps() != self._stamps

    def _current_stamps(self) -> list[int | None]:
        return list(map(_modified, self._paths))


def _modified(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns  # noqa: PTH116 (thousands of files, before every run)
    except OSError:
        return None
