"""What is known of one plugin: where it came from, and a hash of its code."""

import dataclasses
import hashlib
import inspect
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Literal

from worthit.registry.options import declared_options


@dataclass(frozen=True)
class Broken:
    """A package that could not be used, and why."""

    package: str
    error: str

    def __str__(self) -> str:
        return f"{self.package} cannot be used: {self.error}"


@dataclass(frozen=True)
class Plugin:
    """A registered class. `package` is a distribution, a file's name, or the module that registered it."""

    kind: str
    cls: type
    package: str
    version: str
    origin: Literal["package", "file", "script", "path"]

    def __post_init__(self) -> None:
        label = getattr(self.cls, "__qualname__", repr(self.cls))
        if not isinstance(self.cls, type):
            raise TypeError(f"{label} is not a class; register the class, not an instance of it")
        parameters = vars(self.cls).get("__dataclass_params__")
        if parameters is None or not parameters.frozen:
            raise TypeError(f"{label} must be declared with @dataclass(frozen=True)")
        if self.origin != "path" and not re.fullmatch(r"[A-Za-z][\w-]*", str(getattr(self.cls, "name", ""))):
            raise TypeError(f'{label} needs `name: ClassVar[str] = "..."`, of letters, digits, - and _')
        if any(field.name == "name" for field in dataclasses.fields(self.cls)):
            raise TypeError(f"{label}.name must be a ClassVar, or it would be an option")
        declared_options(self.cls)

    @property
    def name(self) -> str:
        return str(self.cls.name)  # type: ignore[attr-defined]

    @property
    def summary(self) -> str:
        """The first line of the docstring. A dataclass without one is given its signature, which is no summary."""
        line = inspect.cleandoc(self.cls.__doc__ or "").partition("\n")[0]
        return "" if line.startswith(f"{self.cls.__name__}(") else line

    @property
    def code_hash(self) -> str:
        """Changes with any source file of the plugin's package, since its helpers decide its results too."""
        return _code_hash(self.cls)


@cache
def _code_hash(cls: type) -> str:
    top = sys.modules.get(cls.__module__.partition(".")[0])
    if folders := getattr(top, "__path__", None):
        return source_hash(*folders)
    file = Path(getattr(top, "__file__", None) or "")
    if file.is_file():
        return hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    # A notebook's classes have no file, but their methods and those methods' helpers have bytecode.
    members = [inspect.unwrap(member) for name, member in vars(cls).items() if not name.startswith("__")]
    text = "".join(_described(member, set()) for member in members)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def source_hash(*folders: str) -> str:
    """Of the Python files in a package's folders, as they were when this process first asked."""
    files = (file for folder in folders for file in sorted(Path(folder).rglob("*.py")))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _described(value: object, seen: set[object]) -> str:
    if isinstance(value, CodeType):
        return f"{value.co_code!r}{value.co_names}{[_described(item, seen) for item in value.co_consts]}"
    if inspect.isfunction(value) and value not in seen:
        seen.add(value)
        used = inspect.getclosurevars(value)
        parts = [value.__code__, *used.globals.values(), *used.nonlocals.values()]
        return "".join(_described(part, seen) for part in parts)
    return repr(value) if isinstance(value, int | float | str | tuple) else ""
