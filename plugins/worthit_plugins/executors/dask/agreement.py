"""Makes sure that workers run the same code as the driver."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
import distributed

from worthit import InputError, registry

# Workers whose major or minor version of these differs may compute or unpickle differently.
_LIBRARIES = ("distributed", "numpy", "polars")


def check_workers(client: Any, classes: set[type]) -> None:
    """Raises `InputError`, naming each worker that lacks worthit or one of these plugins, or has other code."""
    plugins = [plugin for plugin in registry.available() if plugin.cls in classes]
    installed = [(plugin.kind, plugin.name) for plugin in plugins if plugin.origin == "package"]

    # Nested, so that it travels by value and also runs where worthit is missing.
    def inventory(names: list[tuple[str, str]], libraries: tuple[str, ...]) -> dict[str, str]:
        from worthit import registry

        found = {name: ".".join(version(name).split(".")[:2]) for name in libraries}
        found["worthit"] = version("worthit")
        for kind, name in names:
            for plugin in registry.named(name, kind):
                found[f"the {kind} {name}"] = f"{plugin.package} {plugin.version} (code {plugin.code_hash})"
        return found

    ours = inventory(installed, _LIBRARIES)
    problems = []
    for worker, theirs in client.run(inventory, installed, _LIBRARIES, on_error="return").items():
        if isinstance(theirs, OSError):
            continue  # It has just died, and will be given no work.
        if isinstance(theirs, Exception):
            problems.append(f"Worker {worker} cannot load worthit: {theirs}.")
            continue
        for what, wanted in ours.items():
            if what not in theirs:
                problems.append(f"Worker {worker} lacks {what}, from {wanted}.")
            elif theirs[what] != wanted:
                problems.append(f"Worker {worker} has {what} as {theirs[what]}, but here it is {wanted}.")
    if problems:
        more = f" And {len(problems) - 4} more." if len(problems) > 4 else ""
        raise InputError(f"{' '.join(problems[:4])}{more} Install the same packages there, and restart it.")


class _LocalPlugins(distributed.WorkerPlugin):
    """Loads, on each worker that is there or joins later, the plugins that belong to no package."""

    def __init__(self, files: dict[str, bytes], classes: bytes) -> None:
        self.files = files
        self.classes = classes

    def setup(self, worker: Any) -> None:
        folder = Path(worker.local_directory) / "worthit-plugins"
        folder.mkdir(exist_ok=True)
        for name, source in self.files.items():
            (folder / name).write_bytes(source)
            registry.load_file(folder / name)
        for kind, cls in cloudpickle.loads(self.classes):
            registry.register(kind, cls)

    def teardown(self, worker: Any) -> None:
        registry.reset()
        # Another run may be using the cluster.
        for other in worker.plugins.values():
            if isinstance(other, _LocalPlugins) and other is not self:
                other.setup(worker)


@contextmanager
def share_local_plugins(client: Any) -> Iterator[None]:
    """Within the block, workers know the plugins that were loaded from files or registered by a script."""
    files = {file.name: file.read_bytes() for file in registry.loaded_files()}
    classes = [(plugin.kind, plugin.cls) for plugin in registry.available() if plugin.origin == "script"]
    if not files and not classes:
        yield
        return
    name = f"worthit-{uuid.uuid4().hex}"
    try:
        try:
            client.register_plugin(_LocalPlugins(files, cloudpickle.dumps(classes)), name=name)
        except Exception as error:
            raise InputError(
                f"The Dask workers cannot load a plugin from a file or script: {error}. "
                "Install what it imports there, or make it a package with `worthit plugins new`."
            ) from error
        yield
    finally:
        with suppress(Exception):
            client.unregister_worker_plugin(name)
