"""One step of a rule on the whole vector: compiled where the rule allows it, and otherwise on numpy arrays."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np

from worthit.compiling import kernel
from worthit.errors import InputError
from worthit.training import vector_kernels
from worthit.training.aliases import Array, Memory, Shape, Vector
from worthit.training.compiled_rule import cause_of, options_read
from worthit.training.extended_rule import Context, ExtendedRule, ForeignRule
from worthit.training.optimizer import Rule
from worthit.training.steps import narrowed

# Takes the gradient, the step size, the step's number and the batch's share of the rows.
Update = Callable[[Vector, float, float, float], None]


class Updater:
    """A table has a row for each parameter: its value, then the rule's slots. All other state is in a `Memory`.

    `obstacle` says why the rule was not compiled, once that has been tried.
    """

    def __init__(self, rule: Rule, shapes: Sequence[Shape], biases: Array, compiled: bool = True) -> None:
        self.rule, self.shapes, self.may_compile, self.obstacle = rule, shapes, compiled, ""
        self._kernel: Any = None
        self.extended = rule if isinstance(rule, ExtendedRule) else None
        self.clip_norm = float(rule.composed("clip_norm"))
        self.decay = rule.composed("weight_decay") * ~biases if rule.composed("weight_decay") else np.zeros(0)

    def table(self, parameters: Vector) -> Array:
        table = np.zeros((len(parameters), 1 + self.rule.slots), parameters.dtype, order="F")
        table[:, 0] = parameters
        for column, values in enumerate(self.extended.initial_state(parameters) if self.extended else (), 1):
            table[:, column] = values
        return table

    def parameters(self, table: Array, memory: Memory) -> Vector:
        """Those to score and to return."""
        if self.extended:
            return np.array(self.extended.evaluation_weight(table[:, 0], tuple(table.T[1:])))
        return np.array(memory.get("evaluation", table[:, 0]))

    @contextmanager
    def updating(self, table: Array, memory: Memory, penalty: Vector | float) -> Iterator[Update]:
        """A function for the steps of one block, after which the table and the memory are up to date."""
        weights = table[:, 0]

        def composed(take: Update) -> Update:
            def update(gradient: Vector, rate: float, number: float, fraction: float) -> None:
                if self.clip_norm:
                    gradient = gradient / max(float(np.linalg.norm(gradient)) / self.clip_norm, 1.0)
                if len(self.decay):
                    weights[:] -= rate * self.decay * weights
                take(gradient, rate, number, fraction)

            return update

        if isinstance(self.rule, ForeignRule):
            with self.rule.stepping(weights, self.shapes, memory) as step:
                yield composed(lambda gradient, rate, *_: step(gradient, rate))
            return
        settings = self.settings(table, memory, penalty)
        yield composed(partial(self._take, table, settings=settings))

    def settings(self, table: Array, memory: Memory, penalty: Vector | float) -> tuple[Any, ...]:
        """The rule's options, the penalty, the shared numbers as they are and in the table's type, and the layout."""
        options = narrowed(self._options[1]) if table.dtype == np.float32 else self._options[1]
        shared, layout = np.zeros((1, 1)), None
        if self.extended:
            shared = memory.setdefault("shared", np.zeros((1, 1 + self.extended.shared_slots)))
            layout = self._layout(table, memory) if self.extended.has_matrices else None
        penalty = np.array(np.broadcast_to(penalty, len(table)), table.dtype)
        return options, penalty, shared, shared.astype(table.dtype), layout or ()

    def functions(self, settings: tuple[Any, ...]) -> tuple[Any, Any]:
        """`visit` and `step`, for kernels."""
        kind, names, extended = type(self.rule), self._options[0], self.extended
        shared_slots, row_slots = (extended.shared_slots, extended.row_slots) if extended else (0, 0)
        matrices = settings[-1][1].shape[1] if settings[-1] else None
        step = vector_kernels.step_function(kind, names, self.rule.slots, shared_slots, matrices)
        return vector_kernels.visit_function(kind, names, row_slots), step

    def kernel(self, table: Array, settings: tuple[Any, ...]) -> Any:
        """`step` by itself, compiled for such a table. None if it cannot be."""
        if self._kernel is None:
            self._kernel = kernel(self.functions(settings)[1])
            self.compiles(self._kernel, table, np.zeros(1, table.dtype), 0.0, 0.0, 0.0, settings)
        return self._kernel if self.may_compile else None

    def compiles(self, function: Any, *arguments: Any) -> bool:
        try:
            function.address(*arguments)
        # numba fails in many ways on code that it does not know.
        except Exception as error:
            self.give_up_compiling(error)
        return self.may_compile

    def give_up_compiling(self, error: BaseException) -> None:
        self.may_compile, self.obstacle = False, f"{cause_of(self.rule, error)}, so it ran on numpy arrays"

    @cached_property
    def _options(self) -> tuple[tuple[str, ...], tuple[Any, ...]]:
        return options_read(
            self.rule, [vector_kernels.hook_of(type(self.rule), name) for name in vector_kernels.HOOKS]
        )

    def _layout(self, table: Array, memory: Memory) -> tuple[Array, Array, Vector] | None:
        """Each layer's start, size and rows (0 for a vector); where each matrix's state lies; and all that state."""
        assert self.extended
        sizes = [math.prod(shape) for shape in self.shapes]
        rows = [shape[0] if len(shape) > 1 else 0 for shape in self.shapes]
        layers = np.array([[0, *accumulate(sizes)][:-1], sizes, rows], np.int64).T.copy()
        if not any(rows):
            return None
        if "matrices" not in memory:
            weights = (
                table[first : first + size, 0].reshape(count, -1) for first, size, count in layers if count
            )
            states = [matrix for weight in weights for matrix in self.extended.initial_matrix_state(weight)]
            starts = accumulate((matrix.size for matrix in states), initial=0)
            places = [(start, *matrix.shape) for start, matrix in zip(starts, states, strict=False)]
            matrices = np.count_nonzero(rows)
            memory["places"] = np.array(places, np.int64).reshape(matrices, len(states) // matrices, 3)
            memory["matrices"] = np.concatenate(
                [[], *(matrix.ravel() for matrix in states)], dtype=table.dtype
            )
        return layers, memory["places"], memory["matrices"]

    def _take(
        self, table: Array, gradient: Vector, rate: float, number: float, fraction: float, settings: Any
    ) -> None:
        # A plain rule that takes arrays needs no compiling to be fast on a whole vector.
        wants_kernel = self.may_compile and (self.extended or not self._takes_arrays)
        if wants_kernel and (step := self.kernel(table, settings)):
            step(table, np.array(gradient, table.dtype), float(rate), float(number), fraction, settings)
            return
        _, penalty, shared, _, layout = settings
        # Copies, because a rule may hand an input back in another place, or change it with `-=`.
        weight, *state = table.T.copy()
        arguments = (weight, gradient, tuple(state), rate, number)
        if self.extended:
            before = tuple(shared[0, 1:])
            terms = self._elementwise(self.extended.terms, *arguments, Context(before, penalty, fraction))
            sums = tuple(np.broadcast_to(term, weight.shape).sum() for term in terms)
            shared[0, 1:] = self.extended.share(before, sums, rate, number)
            arguments += (Context(tuple(shared[0, 1:]), penalty, fraction),)  # type: ignore[assignment]
        start = table[:, 0].copy() if layout else weight
        for column, values in enumerate(self._elementwise(self._updated, *arguments)):
            table[:, column] = values
        if layout:
            self._update_matrices(table, start, gradient, rate, number, layout)

    def _update_matrices(
        self, table: Array, start: Vector, gradient: Vector, rate: float, step: float, layout: Any
    ) -> None:
        assert self.extended
        layers, places, memory = layout
        for layer, (first, size, rows) in enumerate(layers[layers[:, 2] > 0]):
            weight, own = (vector[first : first + size].reshape(rows, -1) for vector in (start, gradient))
            views = [
                memory[at : at + height * width].reshape(height, width) for at, height, width in places[layer]
            ]
            weight, state = self.extended.update_matrix(
                weight, own, tuple(map(np.array, views)), rate, step, layer
            )
            table[first : first + size, 0] = weight.ravel()
            for view, matrix in zip(views, state, strict=True):
                view[:] = matrix

    @cached_property
    def _takes_arrays(self) -> bool:
        """False for a rule with an `if`, or with a function of one number such as math.sqrt."""
        half, shared = np.full(3, 0.5), (0.5,) * (self.extended.shared_slots if self.extended else 0)
        context = (Context(shared, half, 0.5),) if self.extended else ()
        arguments = (half.copy(), np.array([0.5, -0.5, 0.25]), (half,) * self.rule.slots, 0.1, 1.0, *context)
        try:
            self._updated(*arguments)
            if self.extended:
                self.extended.terms(*arguments)  # type: ignore[arg-type]
        except InputError:
            raise
        except (TypeError, ValueError):
            return False
        return True

    def _elementwise(self, method: Any, weight: Vector, gradient: Vector, state: Any, *rest: Any) -> Any:
        if self._takes_arrays:
            return method(weight, gradient, state, *rest)
        self.obstacle = self.obstacle.replace(
            "so it ran on numpy arrays", "and it takes no arrays, so it ran on one weight at a time"
        )
        rate, step, *context = rest
        results = []
        for j in range(len(weight)):
            own = [one._replace(penalty=one.penalty[j]) for one in context]
            result = (np.nan,) * (1 + self.rule.slots)
            # Python's own functions raise where numpy's would give the NaN that marks a diverged run.
            with suppress(OverflowError):
                result = method(weight[j], gradient[j], tuple(slot[j] for slot in state), rate, step, *own)
            results.append(result)
        return np.array(results).T

    def _updated(self, *arguments: object) -> tuple[Vector, ...]:
        result = self.rule.update(*arguments)  # type: ignore[arg-type]
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], tuple | list)):
            raise InputError(f"{self.rule.name}: update must return (weight, state), with state a tuple.")
        if len(result[1]) != self.rule.slots:
            raise InputError(
                f"{self.rule.name}: update returned {len(result[1])} values of state, but slots is {self.rule.slots}."
            )
        return (result[0], *result[1])
