"""This process's plugins, by kind and name."""

import logging
import os
import pkgutil
import re
import sys
import threading
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from worthit.errors import InputError, unknown
from worthit.hooks import KINDS, RunEvent
from worthit.registry.discovery import DECLARED_KIND, FILE_PREFIX, Discovery, import_file
from worthit.registry.plugin import Broken, Plugin

DISABLE_VARIABLE = "WORTHIT_DISABLE_PLUGINS"

# For each kind that can be named by an import path, the function that makes a plugin of what is there.
_IMPORTERS = {"optimizer": "worthit.external.torch_import:optimizer_class"}

Class = TypeVar("Class", bound=type)

_lock = threading.RLock()
_discovery: Discovery | None = None
_files: dict[Path, bytes] = {}
_by_path: dict[tuple[str, str], Plugin] = {}
_declared: dict[tuple[str, str], Plugin] = {}


def available(kind: str | None = None) -> list[Plugin]:
    """The plugins of one kind, or of all, that are not switched off."""
    return [plugin for plugin in _known(kind) if not _is_off(plugin)]


def broken() -> list[Broken]:
    """The packages that failed to load, and those that claim one name."""
    claims = defaultdict(list)
    for plugin in available():
        claims[plugin.kind, _folded(plugin.name)].append(plugin)
    clashes = [Broken(rivals[-1].package, _clash(rivals)) for rivals in claims.values() if len(rivals) > 1]
    return _discovered().broken + clashes


def named(name: str, kind: str | None = None) -> list[Plugin]:
    """The plugins with this name, in any letter case, whether switched off or not."""
    return _known(kind, _folded(name))


def lookup(kind: str, name: str) -> type[Any]:
    """The class registered under a name, in any letter case; or the one that stands for an import path."""
    if "." in name and kind in _IMPORTERS:
        return _imported(kind, name)
    claims = named(name, kind)
    usable = [plugin for plugin in claims if not _is_off(plugin)]
    if len(usable) == 1:
        return usable[0].cls
    if usable:
        raise InputError(_clash(usable))
    if claims:
        raise InputError(f"The {kind} {name!r} is switched off by {DISABLE_VARIABLE}.")
    if "," in name:
        raise InputError(f"{name!r} is a list. Name each {kind} by itself, by repeating the option.")
    failures = "".join(f" {item}" for item in _discovered().broken)
    raise InputError(f"{unknown(kind, name, (plugin.name for plugin in available(kind)))}{failures}")


def describe(instance: object) -> Plugin:
    """Where a plugin, given as an instance or a class, came from."""
    cls = instance if isinstance(instance, type) else type(instance)
    for plugin in (*_discovered().plugins, *_by_path.values()):
        if plugin.cls is cls:
            return plugin
    if kind := vars(cls).get(DECLARED_KIND):
        return Plugin(kind, cls, cls.__module__, "", "script")
    raise InputError(
        f"{cls.__qualname__} is not registered. Call worthit.registry.register(kind, {cls.__name__})."
    )


def register(kind: str, cls: Class) -> Class:
    """Registers a class from a script or notebook. Running the cell again replaces it."""
    rivals = _known(kind)
    try:
        new = Plugin(kind, cls, cls.__module__, "", "script")
    except TypeError as error:
        raise InputError(f"Cannot register this {kind}: {error}.") from error
    with _lock:
        plugins = _discovered().plugins
        _declared.pop((kind, _folded(new.name)), None)
        for old in rivals:
            if old in plugins and old.origin == "script" and _folded(old.name) == _folded(new.name):
                plugins.remove(old)
        if not any(plugin.cls is cls and plugin.kind == kind for plugin in plugins):
            plugins.append(new)
    return cls


def declare(kind: str, cls: Class) -> Class:
    """For a decorator: like `register`, but it loads no other plugin, so any module may call it on import."""
    try:
        plugin = Plugin(kind, cls, cls.__module__, "", "script")
    except TypeError as error:
        raise InputError(f"Cannot register this {kind}: {error}.") from error
    setattr(cls, DECLARED_KIND, kind)
    if not cls.__module__.startswith(FILE_PREFIX):
        _declared[kind, _folded(plugin.name)] = plugin
    return cls


def commands() -> dict[str, Any]:
    """The commands that plugins add, by name."""
    return {command.name: command for command in _discovered().commands}


def load_file(path: str | os.PathLike[str]) -> None:
    """Loads the plugins of one Python file. Loading it again after an edit replaces them."""
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise InputError(f"The plugin file {path} does not exist.")
    with _lock:
        source = file.read_bytes()
        if _files.get(file) == source:
            return
        _forget_file(file.name)
        if error := _discovered().load(lambda: import_file(file), file.name, "", "file"):
            raise InputError(f"Cannot load the plugin file {path}: {error}")
        _files[file] = source


def loaded_files() -> list[Path]:
    """The files given to `load_file`, which a worker has to load too."""
    return list(_files)


def announce(event: RunEvent) -> None:
    """Tells every `run_finished` hook. One that fails is logged, and changes neither the run nor the others."""
    for listener in _discovered().manager.hook.run_finished.get_hookimpls():
        try:
            listener.function(*(event for _ in listener.argnames))
        except Exception as error:
            package = listener.plugin_name.rpartition(" ")[0]
            logging.getLogger("worthit").warning("The run_finished hook of %s failed: %s", package, error)


def reset() -> None:
    """Forgets files and registered classes; installed packages are found again on next use."""
    global _discovery
    with _lock:
        _discovery = None
        _files.clear()
        _declared.clear()


def _imported(kind: str, path: str) -> type[Any]:
    cls: type[Any] = pkgutil.resolve_name(_IMPORTERS[kind])(path)
    package = path.partition(".")[0]
    _by_path[kind, path] = Plugin(
        kind, cls, package, str(getattr(sys.modules[package], "__version__", "")), "path"
    )
    return cls


def _discovered() -> Discovery:
    global _discovery
    with _lock:
        if _discovery is None:
            # Set first: a plugin module may itself use the registry while it is imported.
            _discovery = Discovery()
            _discovery.load_installed(skip=lambda package: f"{_folded(package)}:*" in _switched_off())
        return _discovery


def _known(kind: str | None, folded_name: str | None = None) -> list[Plugin]:
    if kind is not None and kind not in KINDS:
        raise unknown("plugin kind", kind, KINDS)
    found = _discovered().plugins
    found = found + [one for one in _declared.values() if not _is_found(one, found)]
    plugins = [plugin for plugin in found if kind is None or plugin.kind == kind]
    if folded_name is not None:
        plugins = [plugin for plugin in plugins if _folded(plugin.name) == folded_name]
    own = {(plugin.kind, _folded(plugin.name)) for plugin in plugins if not _gives_way(plugin)}
    plugins = [one for one in plugins if not (_gives_way(one) and (one.kind, _folded(one.name)) in own)]
    return sorted(plugins, key=lambda plugin: (KINDS.index(plugin.kind), plugin.name))


def _gives_way(plugin: Plugin) -> bool:
    """A newer built-in leaves its name to a user's plugin, which may have had it first."""
    return bool(vars(plugin.cls).get("gives_way"))


def _is_found(declared: Plugin, found: list[Plugin]) -> bool:
    """Whether its package has returned it from a hook, or its module is also loaded as a file."""
    file = getattr(sys.modules.get(declared.package), "__file__", None)
    return any(plugin.cls is declared.cls for plugin in found) or bool(
        file and Path(file).resolve() in _files
    )


def _forget_file(name: str) -> None:
    discovery = _discovered()
    discovery.plugins = [
        plugin for plugin in discovery.plugins if (plugin.origin, plugin.package) != ("file", name)
    ]
    for key, module in discovery.manager.list_name_plugin():
        if key.rpartition(" ")[0] == name:
            discovery.manager.unregister(module)
    for file in [file for file in _files if file.name == name]:
        del _files[file]


@cache
def _folded(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip().casefold())


def _switched_off() -> set[str]:
    return {_folded(name) for name in os.environ.get(DISABLE_VARIABLE, "").split(",")}


def _is_off(plugin: Plugin) -> bool:
    if DISABLE_VARIABLE not in os.environ:
        return False
    names = (plugin.name, f"{plugin.package}:{plugin.name}", f"{plugin.package}:*")
    return not _switched_off().isdisjoint(map(_folded, names))


def _clash(rivals: list[Plugin]) -> str:
    last = rivals[-1]
    return (
        f"The {last.kind} name {last.name!r} is claimed by {' and '.join(rival.package for rival in rivals)}. "
        f"Rename or uninstall one, or switch it off: {DISABLE_VARIABLE}={last.package}:{last.name}"
    )
