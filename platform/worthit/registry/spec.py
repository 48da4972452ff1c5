"""The SPEC syntax: `name:option=value:option=value`, where commas sweep.

A colon starts a new option only when `word=` follows it, so `address=host:8786` is one value. Commas and colons
inside brackets or double quotes are kept; a quote inside quotes is doubled.
"""

import itertools
import math
import re
from collections.abc import Mapping

from worthit.errors import InputError

MAX_TRIALS = 1000

_QUOTED = r'"(?:[^"]|"")*"'
_OPTION_NAME = r"\s*[A-Za-z_][\w-]*\s*"
_TOKEN = re.compile(rf"{_QUOTED}|:{_OPTION_NAME}=|.", re.DOTALL)
_NEEDS_QUOTES = re.compile(rf'^$|^\s|\s$|[,"()\[\]{{}}]|:{_OPTION_NAME}=')


def parse_spec(spec: str) -> tuple[str, list[dict[str, str]]]:
    """The name, and one set of option texts for each point of the sweep."""
    name, colon, rest = spec.partition(":")
    if not name.strip() or "=" in name:
        raise _malformed(spec, "it must begin with a name")
    sweeps = _sweeps(spec, colon + rest)
    trials = math.prod(len(values) for values in sweeps.values())
    if trials > MAX_TRIALS:
        raise InputError(f"The sweep of {name!r} has {trials:,} trials; the limit is {MAX_TRIALS:,}.")
    points = itertools.product(*sweeps.values())
    return name.strip(), [dict(zip(sweeps, point, strict=True)) for point in points]


def format_spec(name: str, options: Mapping[str, object]) -> str:
    """The SPEC that `parse_spec` reads back as this name and these options."""
    return ":".join([name, *(f"{key}={format_value(value)}" for key, value in options.items())])


def _sweeps(spec: str, text: str) -> dict[str, list[str]]:
    sweeps: dict[str, list[str]] = {}
    values: list[str] | None = None
    depth = 0
    for token in _TOKEN.findall(text):
        if depth == 0 and token.startswith(":") and len(token) > 1:
            key = token[1:-1].strip().replace("-", "_")
            if key in sweeps:
                raise _malformed(spec, f"{key} is given twice; commas sweep an option")
            values = sweeps[key] = [""]
        elif values is None:
            raise _malformed(spec, "each option needs a name and a value")
        elif depth == 0 and token == ",":
            values.append("")
        elif token == '"':
            raise _malformed(spec, "a quote is not closed")
        else:
            depth += (token in "([{") - (token in ")]}")
            values[-1] += token
    if depth:
        raise _malformed(spec, "its brackets do not match")
    for key, values in sweeps.items():
        if not all(value.strip() for value in values):
            raise _malformed(spec, f"{key} has an empty value")
    return {key: [_unquoted(value.strip()) for value in values] for key, values in sweeps.items()}


def _unquoted(value: str) -> str:
    return value[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, value) else value


def format_value(value: object) -> str:
    """An option's value as a SPEC spells it."""
    text = str(value).lower() if value is None or isinstance(value, bool) else str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _malformed(spec: str, cause: str) -> InputError:
    return InputError(f"Cannot read {spec!r}: {cause}. The form is name:option=value:option=value1,value2.")
