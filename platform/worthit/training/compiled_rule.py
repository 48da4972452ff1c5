"""Turns a rule's `update` method into functions that kernels can call."""

import inspect
import linecache
import re
from collections import namedtuple
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

from worthit.compiling import fingerprint, kernel, names_used
from worthit.errors import InputError, WorthitError
from worthit.registry import declared_options, spec_of
from worthit.training.aliases import Vector
from worthit.training.narrowing import Float32Literals
from worthit.training.optimizer import Rule
from worthit.training.steps import CompiledRule


class NotCompilableError(WorthitError):
    """numba cannot compile a rule. The message names the line."""


_compiled: dict[str, tuple[Callable[..., None], ...]] = {}


def compile_rule(rule: Rule) -> CompiledRule:
    """Raises `NotCompilableError`, a `WorthitError`, if numba cannot compile the rule."""
    if not rule.is_elementwise:
        raise InputError(
            f"{spec_of(rule)} moves every weight in each step, but here a rule must step one weight at a time."
        )
    update = type(rule).update
    names, options = options_read(rule, [update])
    key = fingerprint((update, names, rule.slots))
    if key not in _compiled:
        narrow_apply = _functions(kernel(update, pipeline_class=Float32Literals), names, rule.slots)[0]
        _compiled[key] = (*_functions(update, names, rule.slots), narrow_apply)
    apply, apply_all, narrow_apply = _compiled[key]
    try:
        apply_all(np.zeros((0, 1 + rule.slots)), np.zeros(0), 1.0, 1.0, options)
    except Exception as error:
        raise NotCompilableError(cause_of(rule, error)) from error
    return CompiledRule(
        apply, apply_all, options, rule.slots, _is_descent(update) and not rule.slots, narrow_apply
    )


def options_read(rule: Rule, methods: Iterable[Any]) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    """The attributes that these methods, or the functions that they call, may read; and their values and a spare."""
    used: dict[str, None] = {}
    for method in methods:
        helpers = (method.__globals__.get(name) for name in names_used(method.__code__))
        for function in (method, *filter(inspect.isfunction, helpers)):
            used |= dict.fromkeys(names_used(function.__code__))
    names = tuple(name for name in used if not callable(getattr(rule, name, print)))
    # `limit=1` for a float must not compile a second time.
    floats = {name for name, option in declared_options(type(rule)).items() if float in option.accepts}
    values = ((name, getattr(rule, name)) for name in names)
    return names, (
        *(float(value) if name in floats and type(value) is int else value for name, value in values),
        0.0,
    )


def _functions(
    update: Any, names: tuple[str, ...], slots: int
) -> tuple[Callable[..., None], Callable[..., None]]:
    # Inside a kernel, `self` is a named tuple of the attributes that the rule reads.
    Options = namedtuple("Options", [*names, "spare"], rename=True)  # type: ignore[misc]
    columns = 1 + slots

    def apply(table: Vector, j: int, gradient: float, rate: float, step: float, options: Any) -> None:
        row = read_row(table, j, columns)
        weight, state = update(Options(*options), row[0], gradient, row[1:], rate, step)
        write_row(table, j, columns, (weight, *state))

    def apply_all(table: Vector, gradients: Vector, rate: float, step: float, options: Any) -> None:
        for j in range(len(gradients)):
            apply(table, j, gradients[j], rate, step, options)

    return apply, kernel(apply_all)


def _cells(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    table_type, index_type, columns = signature.args[:3]
    table = context.make_array(table_type)(context, builder, values[0])
    j = context.cast(builder, values[1], index_type, types.intp)
    return [
        cgutils.get_item_pointer(context, builder, table_type, table, [j, j.type(column)])
        for column in range(columns.literal_value)
    ]


# Slicing a row would count references and test for negative indices, and either keeps a loop out of vector lanes.
@intrinsic(prefer_literal=True)
def read_row(typing: Any, table: Any, j: Any, columns: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cells = _cells(context, builder, signature, values)
        return context.make_tuple(builder, signature.return_type, [builder.load(cell) for cell in cells])

    return types.UniTuple(table.dtype, columns.literal_value)(table, j, columns), build


@intrinsic(prefer_literal=True)
def write_row(typing: Any, table: Any, j: Any, columns: Any, row: Any) -> Any:
    if len(row) != columns.literal_value:
        raise TypingError("update must return as many values of state as the rule has slots")

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for column, cell in enumerate(_cells(context, builder, signature, values)):
            value = builder.extract_value(values[3], column)
            builder.store(context.cast(builder, value, row[column], table.dtype), cell)

    return types.void(table, j, columns, row), build


def _is_descent(update: Any) -> bool:
    return (update.__code__.co_code, update.__code__.co_argcount) == (_descent.__code__.co_code, 6)


def _descent(self: Rule, weight: Any, gradient: Any, state: Any, rate: float, step: float) -> Any:
    return weight - rate * gradient, state


def cause_of(rule: Rule, error: BaseException) -> str:
    code = type(rule).update.__code__
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    name = re.escape(code.co_filename.replace("\\", "/").rpartition("/")[2])
    found = re.search(rf'{name}(?:", line | \(|:)(\d+)', text)
    line = int(found[1]) if found else code.co_firstlineno
    reasons = [
        part.strip() for part in text.splitlines() if part.strip() and not part.startswith("Failed in")
    ]
    source = linecache.getline(code.co_filename, line).strip()
    return f"numba cannot compile {code.co_filename}, line {line}: `{source}` ({reasons[0][:200]})"
