"""Takes a rule's steps on a model, in the fastest loop that both allow."""

from collections.abc import Callable

import numpy as np

from worthit.errors import InputError
from worthit.findings import Finding
from worthit.simd import aligned_zeros, padded
from worthit.training.aliases import Array, Shape, Vector
from worthit.training.batch import Batch
from worthit.training.blas import one_blas_thread
from worthit.training.compiled_rule import NotCompilableError, compile_rule
from worthit.training.extended_rule import ForeignRule
from worthit.training.model import Model
from worthit.training.optimizer import Rule
from worthit.training.source import Source
from worthit.training.steps import CompiledGradient, Steps, rate_at
from worthit.training.updater import Updater
from worthit.training.vector_kernels import loop_kernel, step_at_address

_MOST_ROW_BYTES = 2**31


def _layers(model: Model, source: Source, size: int) -> tuple[list[Shape], Array]:
    shapes = model.parameter_shapes(source) or [(size,)]
    if sum(map(np.prod, shapes)) != size:
        raise InputError(f"{model.name}: the shapes {shapes} do not add up to its {size} parameters.")
    return shapes, np.zeros(size, bool) | model.bias_mask(source)


class Stepper:
    """An element-wise rule goes inside the model's own `loop`, if it has one. Failing that, the rule's whole step is
    compiled together with the model's gradient, or else each step is taken from Python.

    `compiled=False` keeps numba away from the rule.
    """

    def __init__(self, model: Model, rule: Rule, source: Source, size: int, compiled: bool = True) -> None:
        self.model, self.rule, self._n_rows = model, rule, source.n_rows
        shapes, biases = ([], np.zeros(0, bool)) if rule.is_elementwise else _layers(model, source, size)
        self.updater = Updater(rule, shapes, biases, compiled)
        self.row_slots = self.updater.extended.row_slots if self.updater.extended else 0
        if self.row_slots and (not source.in_memory or rule.batch_size == "all"):
            raise InputError(
                f"{rule.name} remembers each row, so it needs the data in memory and a batch_size that is a number. "
                "Raise --read memory_mb, or choose another optimizer."
            )
        self._is_compiled = False
        self.loop: Callable[[Steps], None] | None = None
        has_loop = type(model).compiled_steps is not Model.compiled_steps
        if compiled and has_loop and rule.batch_size != "all" and rule.is_elementwise:
            try:
                self.loop = model.compiled_steps(compile_rule(rule))
            except NotCompilableError as error:
                self.updater.give_up_compiling(error.__cause__ or error)

    @property
    def may_compile(self) -> bool:
        return self.updater.may_compile and not isinstance(self.rule, ForeignRule)

    def table(self, parameters: Vector) -> Array:
        """The parameters beside the rule's first state, laid out for whichever will read them."""
        table = self.updater.table(parameters)
        return np.ascontiguousarray(table, np.float64) if self.loop else table

    def take(self, steps: Steps) -> None:
        if self.loop:
            self.loop(steps)
            return
        gradient = self.model.compiled_gradient(steps) if self.may_compile else None
        if gradient and (gradient.is_linear or not self.row_slots):
            with one_blas_thread():
                if self._take_compiled(steps, gradient):
                    return
            # The loop lays out a row's memory in its own way.
            steps.memory.pop("rows", None)
        self._take_from_python(steps)

    def findings(self, seconds_per_step: float) -> tuple[Finding, ...]:
        if not self.updater.obstacle:
            return ()
        micros = seconds_per_step * 1e6
        message = (
            f"{self.rule.name}: {self.updater.obstacle}. A step took {micros:,.0f} µs; "
            "a compiled step on a small batch takes less than 1 µs."
        )
        action = "Rewrite that line with arithmetic and numpy's element-wise functions, or raise batch_size."
        return (Finding("rule-not-compiled", message, action, {"microseconds_per_step": micros}),)

    def _take_compiled(self, steps: Steps, gradient: CompiledGradient) -> bool:
        """False, with no step taken, if the rule cannot be compiled."""
        updater, size = self.updater, min(steps.batch_size, len(steps.batch))
        has_matrices = bool(updater.extended and updater.extended.has_matrices)
        # numba refuses a product of matrices in two types, which a literal beside a float32 would make.
        dtype = np.float64 if has_matrices or not steps.allows_float32 else gradient.dtype
        planes = aligned_zeros(1 + self.rule.slots, len(steps.table), dtype)
        planes[:] = steps.table.T
        settings = updater.settings(planes.T, steps.memory, steps.penalty)
        rows = self._row_memory(steps, (self._n_rows * gradient.outputs, self.row_slots))
        visit, step = updater.functions(settings)
        if has_matrices:
            if not (own := updater.kernel(planes.T, settings)):
                return False
            address = own.address(planes.T, planes[0], 0.0, 0.0, 0.0, settings)
            step, settings = step_at_address, (*settings[:2], address, settings)
        loop = loop_kernel(gradient.forward, gradient.backward, visit, step)
        arguments = (
            gradient.data(dtype), steps.order, steps.batch_size, planes.T, planes[0], np.zeros_like(planes[0]),
            aligned_zeros(size, padded(gradient.outputs)), gradient.outputs, steps.schedule, steps.done,
            steps.damped and not self.row_slots, steps.costs, self._n_rows, rows, updater.clip_norm,
            updater.decay.astype(dtype), settings,
        )  # fmt: skip
        if not (self._is_compiled or updater.compiles(loop, *arguments)):
            return False
        self._is_compiled = True
        loop(*arguments)
        steps.table[:] = planes.T
        return True

    def _take_from_python(self, steps: Steps) -> None:
        parameters, penalised = steps.table[:, 0], steps.penalty.any()
        with self.updater.updating(steps.table, steps.memory, steps.penalty) as update:
            for number, start in enumerate(range(0, len(steps.order), steps.batch_size), steps.done):
                rows = steps.order[start : start + steps.batch_size]
                batch = steps.batch.take(rows)
                if self.row_slots:
                    loss, gradient = self._visited(steps, batch, rows)
                else:
                    loss, gradient = self.model.loss_gradient(parameters, batch)
                if not np.isfinite(loss):
                    steps.costs[start:] = loss
                    return
                steps.costs[start : start + len(batch)] = loss / len(batch)
                gradient = gradient / (
                    steps.batch_size if steps.damped and not self.row_slots else len(batch)
                )
                if penalised:
                    gradient += steps.penalty * parameters
                update(gradient, rate_at(steps.schedule, number), number + 1.0, len(batch) / self._n_rows)

    def _visited(self, steps: Steps, batch: Batch, rows: Array) -> tuple[float, Vector]:
        assert self.updater.extended
        memory = self._row_memory(steps, (self._n_rows, self.row_slots, len(steps.table)))
        losses, gradients = self.model.row_gradients(steps.table[:, 0], batch)
        for row, gradient in zip(rows, gradients, strict=True):
            gradient[:], memory[row] = self.updater.extended.visit(
                row, gradient.copy(), tuple(memory[row].copy())
            )
        return float(losses.sum()), gradients.sum(axis=0)

    def _row_memory(self, steps: Steps, shape: tuple[int, ...]) -> Array:
        if not self.row_slots:
            return np.zeros((0, 0))
        if "rows" not in steps.memory:
            if (size := 8 * np.prod(shape, dtype=float)) > _MOST_ROW_BYTES:
                raise InputError(
                    f"{self.rule.name} would remember {size / 2**30:.0f} GB of gradients of {self.model.name}; the "
                    f"limit is {_MOST_ROW_BYTES // 2**30} GB. Choose a linear model, or another optimizer."
                )
            steps.memory["rows"] = np.zeros(shape)
        return steps.memory["rows"]
