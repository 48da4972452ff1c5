"""Fills in the templates. A page loads nothing, and may run only the script that draws its curves."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

import jinja2

from worthit.reporting.formatting import number, rounded
from worthit.workspace import redact


def render(template: str, has_curves: bool = False, **content: object) -> str:
    script = _text("uplot/uPlot.iife.min.js") + _text("curves.js") if has_curves else ""
    return (
        _environment()
        .get_template(template)
        .render(
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            licence=_text("uplot/LICENSE"),
            style=_text("page.css") + _text("uplot/uPlot.min.css") * has_curves,
            **content,
        )
    )


@cache
def _text(name: str) -> str:
    return (files("worthit.reporting") / "templates" / name).read_text(encoding="utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("worthit.reporting"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["shown"] = lambda value: redact(number(value))
    environment.filters["rounded"] = rounded
    environment.filters["moment"] = lambda time: f"{time.day} {time:%B %Y at %H:%M %Z}".strip()
    environment.tests["numeric_in"] = lambda column, table: table.is_numeric(column)
    return environment
