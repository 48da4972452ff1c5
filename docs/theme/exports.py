"""Tells the generator of the Python reference what it cannot read from the source."""

import dataclasses
import inspect
import re
from typing import Any

import griffe

from worthit_flows import options


class Exports(griffe.Extension):
    def on_module(self, *, mod: griffe.Module, **_: Any) -> None:
        """A package that loads lazily exports what its stub imports."""
        if "lazy_loader" in mod.imports:
            mod.exports = list(griffe.dynamic_import(mod.path).__all__)

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Lists a function or class even without a docstring, and keeps Markdown from quoting a doctest."""
        if obj.docstring:
            obj.docstring.value = re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", obj.docstring.value)
        elif not obj.is_attribute:
            obj.docstring = griffe.Docstring("", parent=obj)

    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        """A flow's parameters are the fields of its options."""
        if not any(str(one.value).startswith("flow_for(") for one in func.decorators):
            return
        kind = getattr(options, str(func.parameters[0].annotation))
        parameters = inspect.signature(kind).parameters.values()
        func.parameters = griffe.Parameters(*map(_parameter, parameters))
        helps = {field.name: field.metadata.get("help") for field in dataclasses.fields(kind)}
        lines = [f"    {one.name}: {helps[one.name]}" for one in parameters if helps[one.name]]
        summary = func.docstring.value if func.docstring else ""
        func.docstring = griffe.Docstring(
            "\n".join([summary, "", "Args:", *lines]), parent=func, parser="google"
        )
        func.docstring.parser_options = {"warn_missing_types": False}


def _parameter(real: inspect.Parameter) -> griffe.Parameter:
    default = None if real.default is real.empty else repr(real.default)
    return griffe.Parameter(real.name, kind=griffe.ParameterKind[real.kind.name.lower()], default=default)
