"""Finds what an import path names, and reads its options."""

import ast
import importlib
import sys
from collections.abc import Callable
from typing import Any

from worthit.errors import InputError, unknown

_WORDS = {"true": True, "false": False, "none": None}


def literal(text: str) -> Any:
    """A Python literal, such as 50, 0.1 or (64,32); otherwise the text itself."""
    if text.casefold() in _WORDS:
        return _WORDS[text.casefold()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def imported(path: str, noun: str, fits: Callable[[object], bool], needed: str) -> Any:
    """The estimator or optimizer at this path. `needed` says in words what `fits` asks of it."""
    module_name, _, attribute = path.rpartition(".")
    if not all(part.isidentifier() for part in path.split(".")):
        raise InputError(f"{path!r} is not an import path, such as package.module.Class.")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"Cannot import {path}: {error}. Install it for {sys.executable}, or put its folder on PYTHONPATH."
        ) from error
    except Exception as error:
        raise InputError(f"Cannot import {path}: {type(error).__name__}: {error}") from error
    if not hasattr(module, attribute):
        raise unknown(
            f"{noun} in {module_name}", attribute, [name for name, one in vars(module).items() if fits(one)]
        )
    found = getattr(module, attribute)
    if not fits(found):
        raise InputError(f"{path} is not an {noun}: it needs {needed}.")
    return found
