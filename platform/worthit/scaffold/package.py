"""Fills the templates, and copies the kind's example under the new name."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from worthit import registry
from worthit.errors import InputError, unknown

_TRY_IT = {
    "action": "worthit advise houses.csv --target price",
    "optimizer": "worthit compare houses.csv --target price --optimizer $name --optimizer adam",
    "model": "worthit train houses.csv --target price --model $name",
    "transform": "worthit compare houses.csv --target price --transform none --transform $name",
    "executor": "worthit train houses.csv --target price --optimizer lbfgs --executor $name",
    "splitter": "worthit train houses.csv --target price --split $name",
    "metric": "worthit train houses.csv --target price --metric $name",
    "searcher": "worthit compare houses.csv --target price --optimizer adam:lr=1e-4..1 --search $name",
    "experiment": "worthit sweep $name:lr=0.01,0.1",
    "recommender": "worthit recommender compare ratings.csv --recommender $name",
}


def write_package(kind: str, name: str, parent: Path = Path()) -> Path:
    """Writes an installable package in `parent/name`, whose one plugin is registered as `name`."""
    kind = kind.casefold()
    if kind not in registry.KINDS:
        raise unknown("plugin kind", kind, registry.KINDS)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InputError(f"A plugin's name is letters and digits, joined by - or _, but got {name!r}.")
    for rival in registry.named(name, kind):
        raise InputError(f"{rival.package} already has a {kind} named {rival.name!r}. Choose another name.")
    folder = parent / name
    if folder.exists():
        raise InputError(f"{folder} already exists, and is left as it is. Choose another name or folder.")
    try:
        for path, text in _contents(kind, name).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from error
    return folder


def _contents(kind: str, name: str) -> dict[str, str]:
    words = re.split(r"[-_]", name.lower())
    # The suffixes keep a name such as `plugins` or `page` from shadowing a package or an imported class.
    module = f"{'_'.join(words)}_for_worthit"
    class_name = "".join(word.title() for word in [*words, kind])
    here = files("worthit.scaffold")
    values = {"name": name, "kind": kind, "module": module, "distribution": module.replace("_", "-")}
    values["try_it"] = Template(_TRY_IT.get(kind, "worthit plugins list $name")).substitute(values)

    def filled(template: str) -> str:
        return Template((here / "templates" / template).read_text(encoding="utf-8")).substitute(values)

    example = (here / "examples" / f"{kind}.py").read_text(encoding="utf-8")
    return {
        "pyproject.toml": filled("pyproject.toml.in"),
        "README.md": filled("README.md.in"),
        f"{module}.py": example.replace("my-plugin", name).replace("MyPlugin", class_name),
        f"test_{module}.py": filled("test.py.in"),
    }
