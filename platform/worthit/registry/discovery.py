"""Loads plugin modules through pluggy, one at a time, so that a broken one takes no other with it."""

import contextlib
import importlib.util
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import pluggy

from worthit import hooks
from worthit.errors import WorthitError
from worthit.registry.plugin import Broken, Plugin

_HOOK_NAMES = [*(f"register_{kind}s" for kind in hooks.KINDS), "register_commands", "run_finished"]
FILE_PREFIX = "worthit_plugin_file_"
# The attribute by which a decorator marks a class, so that its module needs no hook.
DECLARED_KIND = "__worthit_kind__"


def _new_manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("worthit")
    manager.add_hookspecs(hooks)
    return manager


@dataclass
class Discovery:
    """The plugins found so far, and the packages that failed."""

    manager: pluggy.PluginManager = field(default_factory=_new_manager)
    plugins: list[Plugin] = field(default_factory=list)
    broken: list[Broken] = field(default_factory=list)
    commands: list[Any] = field(default_factory=list)

    def load_installed(self, skip: Callable[[str], bool]) -> None:
        for entry in entry_points(group="worthit"):
            package, version = (entry.dist.name, entry.dist.version) if entry.dist else (entry.module, "")
            if not skip(package) and (error := self.load(entry.load, package, version, "package")):
                self.broken.append(Broken(package, error))

    def load(
        self, importer: Callable[[], object], package: str, version: str, origin: Literal["package", "file"]
    ) -> str | None:
        """Adds all of one module's plugins, or none of them. Returns the cause of a failure."""
        try:
            # What a module prints while it loads must not end up in a command's JSON.
            with contextlib.redirect_stdout(sys.stderr):
                module = importer()
                if self.manager.is_registered(module):
                    return None
                alone = _checked(module)
                listed = [
                    (kind, cls)
                    for kind in hooks.KINDS
                    for classes in getattr(alone.hook, f"register_{kind}s")()
                    for cls in classes
                ]
                listed += [one for one in _decorated(module) if one not in listed]
                found = [Plugin(kind, cls, package, version, origin) for kind, cls in listed]
                commands = [one for commands in alone.hook.register_commands() for one in commands]
                if not all(hasattr(command, "make_context") and command.name for command in commands):
                    raise WorthitError("register_commands must return click commands")
        except (Exception, SystemExit) as error:
            return _cause(error)
        self.manager.register(module, f"{package} {id(module)}")
        self.plugins += found
        self.commands += commands
        return None


def import_file(path: Path) -> ModuleType:
    """Imports a file under a name that is the same in every process and shadows no real module."""
    module = ModuleType(f"{FILE_PREFIX}{path.stem.replace('.', '_')}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # A script imports the modules beside it. At the end of the path, they shadow no installed one.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # Cached bytecode is keyed on size and whole seconds, so it could miss a quick edit.
    exec(compile(importlib.util.decode_source(path.read_bytes()), path, "exec"), vars(module))
    return module


def _decorated(module: object) -> list[tuple[str, type]]:
    classes = [one for one in getattr(module, "__dict__", {}).values() if isinstance(one, type)]
    own = [cls for cls in dict.fromkeys(classes) if cls.__module__ == getattr(module, "__name__", None)]
    return [(vars(cls)[DECLARED_KIND], cls) for cls in own if DECLARED_KIND in vars(cls)]


def _checked(module: object) -> pluggy.PluginManager:
    wanted = getattr(module, "WORTHIT_API", hooks.API_VERSION)
    if wanted != hooks.API_VERSION:
        raise WorthitError(
            f"it needs plugin API version {wanted}, but this worthit has version {hooks.API_VERSION}"
        )
    alone = _new_manager()
    alone.register(module)
    implemented = [caller.name for caller in alone.get_hookcallers(module) or []]
    for name in implemented:
        if name not in _HOOK_NAMES:
            nearest = get_close_matches(name, _HOOK_NAMES, n=1, cutoff=0)[0]
            raise WorthitError(f"{name} is not a hook; did you mean {nearest}?")
    for name in _HOOK_NAMES:
        if hasattr(module, name) and name not in implemented:
            raise WorthitError(f"{name} lacks the @worthit.hookimpl decorator")
    if not implemented and not _decorated(module):
        raise WorthitError(
            "it implements no hook; add, for example, a function register_optimizers() that returns "
            "a list of classes, decorated with @worthit.hookimpl, or give a function @worthit.experiment"
        )
    return alone


def _cause(error: BaseException) -> str:
    if isinstance(error, WorthitError):
        return str(error)
    ours = (
        str(Path(__file__).parent),
        str(Path(pluggy.__file__).parent),
        str(Path(importlib.__file__).parent),
        "<",
    )
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)
    ]
    where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{where}"
