"""Finds plugins by name, and builds them from SPECs such as `minibatch:batch_size=10,100`."""

from worthit.hooks import KINDS
from worthit.registry.catalogue import (
    announce,
    available,
    broken,
    commands,
    declare,
    describe,
    load_file,
    loaded_files,
    lookup,
    named,
    register,
    reset,
)
from worthit.registry.instances import create, expand, gather, parameters_of, rebuild, spec_of
from worthit.registry.options import Option, declared_options, is_option_type, option, options_of
from worthit.registry.plugin import Broken, Plugin
from worthit.registry.ranges import Range, ranges_in, refuse_ranges
from worthit.registry.spec import MAX_TRIALS, format_spec, format_value, parse_spec

__all__ = [
    "KINDS",
    "MAX_TRIALS",
    "Broken",
    "Option",
    "Plugin",
    "Range",
    "announce",
    "available",
    "broken",
    "commands",
    "create",
    "declare",
    "declared_options",
    "describe",
    "expand",
    "format_spec",
    "format_value",
    "gather",
    "is_option_type",
    "load_file",
    "loaded_files",
    "lookup",
    "named",
    "option",
    "options_of",
    "parameters_of",
    "parse_spec",
    "ranges_in",
    "rebuild",
    "refuse_ranges",
    "register",
    "reset",
    "spec_of",
]
