"""What a stored model needs where worthit is not installed.

worthit is on no public index, so a requirement of that name would install whatever a stranger had put there. The
same goes for a plugin's package. Their code therefore travels with the model, in one archive, and only libraries
that came from an index are named as requirements.
"""

import ast
import hashlib
import inspect
import itertools
import json
import shutil
import sys
import time
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path
from types import ModuleType

from packaging.requirements import Requirement

from worthit import registry
from worthit.storage import StoredModel, replacing
from worthit.tracking.bundle_loader import ARCHIVE, PLUGIN_FILES
from worthit.workspace import Workspace

_OWN = ("worthit", "worthit_plugins")
# A model runs no flow.
_LEFT_OUT = ("prefect", "worthit_flows")
_DEPTH = 6
_MOST_ITEMS = 20
_KEPT_SECONDS = 86_400


@dataclass(frozen=True)
class Bundle:
    archive: Path
    requirements: list[str]


def bundle_for(model: StoredModel, workspace: Workspace) -> Bundle:
    """Built once in a workspace, and again only when the code or the installed packages have changed."""
    modules = sorted({*_OWN, *_modules_in(model, _DEPTH)} - sys.stdlib_module_names - {"__main__"})
    # An installed library changes only together with the folder that it lies in.
    watched = [Path(folder) for folder in sys.path if folder.endswith("-packages") and Path(folder).is_dir()]
    watched += [file for name in modules if not _is_installed(name) for file in _files(name).values()]
    stamps = [(str(path), path.stat().st_mtime_ns) for path in watched]
    is_ocr = model.kind == "ocr"
    key = hashlib.sha256(repr((modules, stamps, is_ocr)).encode()).hexdigest()[:16]
    archive = workspace.folder("bundles") / key / ARCHIVE
    with workspace.lock("bundles"):
        if not archive.exists():
            # Each model holds a link or a copy of its own.
            for old in archive.parents[1].iterdir():
                if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    shutil.rmtree(old, ignore_errors=True)
            _write(archive, modules, is_ocr)
    with zipfile.ZipFile(archive) as content:
        requirements = json.loads(content.read("requirements.json"))
    return Bundle(archive, [*requirements, *getattr(model, "requirements", ())])


def _modules_in(value: object, depth: int) -> Iterator[str]:
    """The top-level modules of the objects that a model is made of."""
    yield str(type(value).__module__).partition(".")[0]
    parts = getattr(value, "__dict__", value)
    if isinstance(parts, dict) and isinstance(spec := parts.get("pipeline"), str):
        for plugin in registry.named(spec.partition(":")[0], "pipeline"):
            yield plugin.cls.__module__.partition(".")[0]
    if depth and isinstance(parts, dict | list | tuple) and not isinstance(value, ModuleType):
        # Of a collection, the first items stand for the rest.
        most = _MOST_ITEMS if parts is value else None
        for part in itertools.islice(parts.values() if isinstance(parts, dict) else parts, most):
            yield from _modules_in(part, depth - 1)


def _write(archive: Path, modules: list[str], is_ocr: bool) -> None:
    libraries: set[str] = set()
    files: dict[str, Path] = {}
    texts: dict[str, str] = {}
    waiting, seen = list(modules), {*sys.stdlib_module_names, *_LEFT_OUT}
    while waiting:
        if (name := waiting.pop()) in seen or not _location(name):
            continue
        seen.add(name)
        package = _package_of(name)
        if package and not _is_private(package):
            libraries.add(package.name)
            continue
        files |= (own := _files(name))
        if package is None:
            waiting += _imports(own.values())
            continue
        folder = f"{package.name.replace('-', '_')}-{package.version}.dist-info"
        texts[f"{folder}/METADATA"] = (
            f"Metadata-Version: 2.1\nName: {package.name}\nVersion: {package.version}\n"
        )
        texts[f"{folder}/entry_points.txt"] = package.read_text("entry_points.txt") or ""
        waiting += [entry.module.partition(".")[0] for entry in package.entry_points.select(group="worthit")]
        for needed in _needs(package):
            if _is_private(metadata.distribution(needed)):
                waiting.append(needed.replace("-", "_"))
            else:
                libraries.add(needed)
    # A build's own suffix, such as +cpu, is on no index.
    pins = {f"{one.name}=={one.version.partition('+')[0]}" for one in map(metadata.distribution, libraries)}
    texts["requirements.json"] = json.dumps(sorted(pins, key=str.lower))
    with (
        replacing(archive) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as content,
    ):
        for name, file in files.items():
            if is_ocr or not (name.startswith("worthit_plugins/ocr/") and "/shipped/" in name):
                content.write(file, name)
        for name, text in texts.items():
            content.writestr(name, text)


def _package_of(module: str) -> metadata.Distribution | None:
    """The installed package that a module belongs to. Looking through all of them is slow, so it comes last."""
    for entry in metadata.entry_points(group="worthit"):
        if entry.module.partition(".")[0] == module:
            return entry.dist
    if module in _OWN or _is_installed(module):
        try:
            return metadata.distribution({"sklearn": "scikit-learn"}.get(module, module))
        except metadata.PackageNotFoundError:
            return next(map(metadata.distribution, metadata.packages_distributions().get(module, [])), None)
    return None


def _is_private(package: metadata.Distribution) -> bool:
    """Whether it is worthit, would bring worthit with it, or was installed from a folder, a file or a repository."""
    if package.name == "worthit" or package.entry_points.select(group="worthit"):
        return True
    # conda's packages also record where they were built.
    is_direct = package.read_text("direct_url.json") and "conda" not in (package.read_text("INSTALLER") or "")
    return bool(is_direct) or any(text.startswith("worthit") for text in package.requires or ())


def _needs(package: metadata.Distribution) -> list[str]:
    """Its requirements that are installed here, without those of its extras."""
    wanted = [Requirement(text) for text in package.requires or ()]
    names = [one.name for one in wanted if not one.marker or one.marker.evaluate({"extra": ""})]
    return [name for name in names if name not in _LEFT_OUT and any(metadata.distributions(name=name))]


def _imports(files: Iterable[Path]) -> Iterator[str]:
    """Loose files have no list of requirements, so the imports of those in use stand in for it."""
    loaded = {inspect.getattr_static(module, "__file__", None) for module in list(sys.modules.values())}
    trees = [ast.parse(file.read_bytes()) for file in files if str(file) in loaded]
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _location(module: str) -> Path | None:
    """A top-level module's file, or a package's folder."""
    if module in sys.modules:
        file = getattr(sys.modules[module], "__file__", None)
    else:
        file = getattr(util.find_spec(module), "origin", None)
    return None if file is None else Path(file).parent if Path(file).stem == "__init__" else Path(file)


def _is_installed(module: str) -> bool:
    return (location := _location(module)) is None or location.parent.name.endswith("-packages")


def _files(module: str) -> dict[str, Path]:
    """By their names in the archive. Of a folder that is not installed only the code goes, since it may hold data."""
    location = _location(module)
    assert location
    if location.is_file():
        is_plugin_file = location in registry.loaded_files()
        return {f"{PLUGIN_FILES}/{location.name}" if is_plugin_file else location.name: location}
    found = location.rglob("*" if module in _OWN or _is_installed(module) else "*.py")
    kept = sorted(file for file in found if "__pycache__" not in file.parts and file.is_file())
    return {file.relative_to(location.parent).as_posix(): file for file in kept}
