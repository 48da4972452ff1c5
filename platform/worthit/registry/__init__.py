"""Finds plugins by name, and builds them from SPECs such as `minibatch:batch_size=10,100`."""

from worthit.hooks import KINDS
from worthit.registry.catalogue import (
    announce,
    available,
    broken,
    describe,
    load_file,
    loaded_files,
    lookup,
    named,
    register,
    reset,
)
from worthit.registry.instances import create, expand, gather, parameters_of, rebuild, spec_of
from worthit.registry.options import Option, declared_options, option, options_of
from worthit.registry.plugin import Broken, Plugin
from worthit.registry.spec import MAX_TRIALS, format_spec, format_value, parse_spec

__all__ = [
    "KINDS",
    "MAX_TRIALS",
    "Broken",
    "Option",
    "Plugin",
    "announce",
    "available",
    "broken",
    "create",
    "declared_options",
    "describe",
    "expand",
    "format_spec",
    "format_value",
    "gather",
    "load_file",
    "loaded_files",
    "lookup",
    "named",
    "option",
    "options_of",
    "parameters_of",
    "parse_spec",
    "rebuild",
    "register",
    "reset",
    "spec_of",
]
