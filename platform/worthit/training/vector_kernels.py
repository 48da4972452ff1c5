"""Compiles a rule's step on the whole vector, and the loop that joins it to a model's compiled gradient."""

import math
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic

from worthit.compiling import kernel
from worthit.simd import LANES, across, as_element, call_at, pointer
from worthit.training.aliases import Array, Vector
from worthit.training.compiled_rule import read_row, write_row
from worthit.training.extended_rule import Context, ExtendedRule
from worthit.training.narrowing import Float32Literals
from worthit.training.optimizer import Rule
from worthit.training.steps import Schedule, rate_at

HOOKS = ("update", "terms", "share", "visit", "update_matrix")

# A processor takes a hundred times as long over a float32 below 1e-38, to which a dead unit's numbers decay.
_LEAST_GRADIENT, _LEAST_STATE, _FLUSH_STEPS = 1e-15, 1e-30, 16


def hook_of(kind: type[Rule], name: str) -> Any:
    """A plain rule has only `update`, whatever else it may have named so."""
    return getattr(kind if name == "update" or issubclass(kind, ExtendedRule) else ExtendedRule, name)


@cache
def step_function(
    kind: type[Rule], names: tuple[str, ...], slots: int, shared_slots: int, matrices: int | None
) -> Any:
    """`step(table, gradient, rate, number, fraction, settings)`, for a column-major table. See `Updater.settings`.

    `matrices` is the length of `update_matrix`'s state, or None if the rule has no such method.
    """
    Options = namedtuple("Options", [*names, "spare"], rename=True)  # type: ignore[misc]
    columns, shared_columns, share = 1 + slots, 1 + shared_slots, hook_of(kind, "share")
    own_update, terms = (
        kernel(hook_of(kind, name), pipeline_class=Float32Literals) for name in ("update", "terms")
    )

    def plain_update(
        options: Any, weight: float, gradient: float, state: Any, rate: float, step: float, _: Any
    ) -> Any:
        return own_update(options, weight, gradient, state, rate, step)

    update = own_update if issubclass(kind, ExtendedRule) else plain_update

    def terms_of(j: int, table: Array, given: Any) -> Any:
        gradient, penalty, rate, number, fraction, shared, options = given
        row, context = read_row(table, j, columns), Context(shared, penalty[j], fraction)
        return terms(Options(*options), row[0], gradient[j], row[1:], rate, number, context)

    def update_one(at: int, first: int, table: Array, given: Any) -> None:
        gradient, penalty, rate, number, fraction, shared, options = given
        j = first + at
        row, context = read_row(table, j, columns), Context(shared, penalty[j], fraction)
        weight, state = update(Options(*options), row[0], gradient[j], row[1:], rate, number, context)
        write_row(table, j, columns, (weight, *state))

    def update_span(first: int, count: int, table: Array, given: Any) -> None:
        if count >= LANES:
            across(update_one, count, (first, table, given))
        for at in range(count - count % LANES, count):
            update_one(at, first, table, given)

    def update_all(table: Array, gradient: Vector, given: Any, layout: Any) -> None:
        update_span(0, len(table), table, given)

    update_matrix, (views, store) = hook_of(kind, "update_matrix"), _state_functions(matrices or 0)

    def update_layers(table: Array, gradient: Vector, given: Any, layout: Any) -> None:
        layers, places, memory = layout
        layer = 0
        for first, count, rows in layers:
            if not rows:
                update_span(first, count, table, given)
                continue
            place = (first, rows, count // rows)
            weight, own, state = _matrix(table, place), _matrix(gradient, place), views(memory, places[layer])
            moved, state = update_matrix(Options(*given[6]), weight, own, state, given[2], given[3], layer)
            store(memory, places[layer], state)
            _copy(moved, weight)
            layer += 1

    update_every = update_all if matrices is None else update_layers

    def step(
        table: Array, gradient: Vector, rate: float, number: float, fraction: float, settings: Any
    ) -> None:
        options, penalty, shared, narrow, layout = settings
        start = (
            pointer(gradient, 0), pointer(penalty, 0), as_element(table, rate), as_element(table, number),
            as_element(table, fraction),
        )  # fmt: skip
        if shared_slots:
            given = (*start, read_row(narrow, 0, shared_columns)[1:], options)
            sums = terms_of(0, table, given)
            for j in range(1, len(table)):
                sums = _added(sums, terms_of(j, table, given))
            after = share(Options(*options), read_row(shared, 0, shared_columns)[1:], sums, rate, number)
            write_row(shared, 0, shared_columns, (0.0, *after))
            write_row(narrow, 0, shared_columns, (0.0, *after))
        update_every(table, gradient, (*start, read_row(narrow, 0, shared_columns)[1:], options), layout)

    return step


@cache
def visit_function(kind: type[Rule], names: tuple[str, ...], row_slots: int) -> Any:
    Options = namedtuple("Options", [*names, "spare"], rename=True)  # type: ignore[misc]
    visit = hook_of(kind, "visit")

    def visit_slopes(row: int, slopes: Any, outputs: int, memory: Array, options: Any) -> None:
        for k in range(outputs):
            j = row * outputs + k
            slopes[k], kept = visit(Options(*options), row, slopes[k], read_row(memory, j, row_slots))
            write_row(memory, j, row_slots, kept)

    def leave_slopes(row: int, slopes: Any, outputs: int, memory: Array, options: Any) -> None:
        pass

    return visit_slopes if row_slots else leave_slopes


@cache
def loop_kernel(forward: Any, backward: Any, visit: Any, step: Any) -> Callable[..., None]:
    """Steps over shuffled rows. Counting references would take longer than a small step, so it is left out."""

    def loop(
        data: Any, order: Array, batch_size: int, table: Array, weights: Vector, gradient: Vector, slopes: Array,
        outputs: int, schedule: Schedule, done: int, damped: bool, costs: Vector, n_rows: int, row_memory: Array,
        clip_norm: float, decay: Vector, settings: Any,
    ) -> None:  # fmt: skip
        options, penalty = settings[0], pointer(settings[1], 0)
        least = as_element(table, _LEAST_GRADIENT if table.itemsize == 4 else 0.0)
        for start in range(0, len(order), batch_size):
            stop = min(start + batch_size, len(order))
            rate, done = rate_at(schedule, done), done + 1
            share = 1.0 / (batch_size if damped else stop - start)
            forward(data, order, start, stop, weights, slopes, costs, rate * share if damped else 0.0)
            for i in range(start, stop):
                visit(order[i], pointer(slopes, (i - start) * slopes.shape[1]), outputs, row_memory, options)
            backward(data, order, start, stop, weights, slopes, gradient, share)
            for j in range(len(gradient)):
                whole = gradient[j] + penalty[j] * weights[j]
                gradient[j] = as_element(table, 0.0) if abs(whole) < least else whole
            _clip_and_decay(weights, gradient, clip_norm, as_element(table, rate), decay)
            step(table, gradient, rate, float(done), (stop - start) / n_rows, settings)
            if least and done % _FLUSH_STEPS == 0:
                _flush(pointer(table, 0), table.size)

    return kernel(loop, _nrt=False)


def step_at_address(
    table: Array, gradient: Vector, rate: float, number: float, fraction: float, given: Any
) -> None:
    """Stands for a step that allocates, and takes too long to compile into every loop."""
    call_at(given[2], (table, gradient, rate, number, fraction, given[3]))


def _clip_and_decay(weights: Vector, gradient: Vector, clip_norm: float, rate: float, decay: Vector) -> None:
    if clip_norm:
        squares = 0.0
        for j in range(len(gradient)):
            squares += gradient[j] * gradient[j]
        if squares > clip_norm**2:
            for j in range(len(gradient)):
                gradient[j] *= as_element(gradient, clip_norm / math.sqrt(squares))
    for j in range(len(decay)):
        weights[j] -= rate * decay[j] * weights[j]


def _flush(cells: Any, count: int) -> None:
    for j in range(count):
        cells[j] = as_element(cells, 0.0) if abs(cells[j]) < as_element(cells, _LEAST_STATE) else cells[j]


def _matrix(memory: Array, place: Any) -> Array:
    """A view, given its start and shape."""
    return carray(pointer(memory, place[0]), (place[1], place[2]))


def _copy(source: Array, into: Array) -> None:
    # A slice assignment takes seconds to compile.
    if source.shape != into.shape:
        raise ValueError("update_matrix must return matrices of the shapes that it was given")
    for row in range(into.shape[0]):
        for column in range(into.shape[1]):
            into[row, column] = source[row, column]


def _state_functions(count: int) -> tuple[Any, Any]:
    """Functions that read and write a tuple of this many matrices, which numba can only do one by one."""
    if not count:
        return lambda memory, places: (), lambda memory, places, state: None
    last, (earlier_views, earlier_store) = count - 1, _state_functions(count - 1)

    def views(memory: Vector, places: Array) -> Any:
        return (*earlier_views(memory, places), _matrix(memory, places[last]))

    def store(memory: Vector, places: Array, state: Any) -> None:
        earlier_store(memory, places, state)
        _copy(state[last], _matrix(memory, places[last]))

    return views, store


@intrinsic
def _added(typing: Any, left: Any, right: Any) -> Any:
    """The sums of two tuples of floats, which may be taken in any order."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, value) for value in values), strict=True)
        return context.make_tuple(
            builder, left, [builder.fadd(a, b, flags=("reassoc", "nsz")) for a, b in pairs]
        )

    is_floats = left == right and all(isinstance(kind, types.Float) for kind in left)
    return (left(left, right), build) if is_floats else None
