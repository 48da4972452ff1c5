"""Any `torch.optim.Optimizer`, named by its import path, as an optimizer plugin."""

import dataclasses
import inspect
import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from worthit import registry
from worthit.errors import InputError, missing_extra
from worthit.external.importing import imported, literal
from worthit.training import Memory, Objective, Shape, Solver, Vector
from worthit.training.extended_rule import ForeignRule

try:
    import torch
except ImportError as error:
    raise missing_extra("An optimizer named by its import path", "torch") from error


@cache
def optimizer_class(path: str) -> type:
    """A rule whose options are the optimizer's arguments; or a solver, if its step needs the loss, as L-BFGS's does."""
    found = imported(path, "optimizer", _is_optimizer, "to be a subclass of torch.optim.Optimizer")
    closure = inspect.signature(found.step).parameters.get("closure")
    base = TorchSolver if closure and closure.default is closure.empty else TorchRule
    arguments = list(inspect.signature(found).parameters.values())[1:]
    taken = {name for name in dir(base) if name not in ("warmup", "weight_decay", "clip_norm")}
    fields = [
        _field(argument)
        for argument in arguments
        if argument.name not in taken and argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    ]
    rate = next((argument.default for argument in arguments if argument.name == "lr"), None)
    namespace = {
        "name": path,
        "optimizer": found,
        "arguments": tuple(name for name, *_ in fields),
        "default_lr": float(rate) if isinstance(rate, int | float) else None,
        "__doc__": inspect.getdoc(found),
    }
    kind = dataclasses.make_dataclass(
        found.__name__, fields, bases=(base,), namespace=namespace, frozen=True, kw_only=True
    )
    # The module whose code decides the results. PyTorch's own is told by its version.
    kind.__module__ = __name__ if found.__module__.startswith("torch.") else found.__module__
    return kind


class _Adapter:
    """The optimizer is made anew for each block of steps, from the state that the run's memory holds."""

    name: ClassVar[str]
    optimizer: ClassVar[Any]
    arguments: ClassVar[tuple[str, ...]]

    def __reduce__(self) -> tuple[Any, ...]:
        return registry.create, ("optimizer", registry.spec_of(self))

    def _build(self, parameters: Vector, shapes: Sequence[Shape]) -> tuple[Any, list[Any]]:
        """The optimizer, and its tensors, which share the parameters' memory."""
        kind: type = type(self)
        declared = registry.declared_options(kind)
        given = {
            name: getattr(self, name)
            for name in self.arguments
            if getattr(self, name) != declared[name].default
        }
        given = {name: literal(value) if isinstance(value, str) else value for name, value in given.items()}
        if "lr" in inspect.signature(self.optimizer).parameters and isinstance(self, ForeignRule):
            given["lr"] = self.lr or self.default_lr or 0.01
        # Some, such as Muon, take only matrices.
        for forms in (shapes, [shape if len(shape) > 1 else (1, *shape) for shape in shapes]):
            tensors = [tensor.requires_grad_() for tensor in _split(parameters, forms)]
            try:
                return self.optimizer(tensors, **given), tensors
            except (TypeError, ValueError, RuntimeError, AssertionError) as error:
                failure = error
        raise InputError(f"Cannot make {registry.spec_of(self)}: {failure}") from failure

    @contextmanager
    def _resumed(
        self, parameters: Vector, shapes: Sequence[Shape], memory: Memory
    ) -> Iterator[tuple[Any, Any]]:
        """The optimizer, and the vector that its tensors' gradients share."""
        optimizer, tensors = self._build(parameters, shapes)
        gradient = np.zeros_like(parameters)
        for tensor, own in zip(tensors, _split(gradient, [tensor.shape for tensor in tensors]), strict=True):
            tensor.grad = own
        if "torch" in memory:
            optimizer.load_state_dict(_restored(json.loads(memory["torch"].tobytes()), memory))
        has_modes = hasattr(optimizer, "train") and hasattr(optimizer, "eval")
        if has_modes:
            optimizer.train()
        yield optimizer, gradient
        memory.clear()
        memory["torch"] = np.frombuffer(
            json.dumps(_stored(optimizer.state_dict(), memory)).encode(), np.uint8
        )
        if has_modes:
            training = parameters.copy()
            optimizer.eval()
            memory["evaluation"], parameters[:] = parameters.copy(), training


@dataclass(frozen=True, kw_only=True)
class TorchRule(_Adapter, ForeignRule):
    """It gets the platform's batches and schedules, as any rule does."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._build(np.zeros(4), [(2, 2)])

    @contextmanager
    def stepping(
        self, parameters: Vector, shapes: Sequence[Shape], memory: Memory
    ) -> Iterator[Callable[[Vector, float], None]]:
        with self._resumed(parameters, shapes, memory) as (optimizer, shared):

            def step(gradient: Vector, rate: float) -> None:
                shared[:] = gradient
                for group in optimizer.param_groups:
                    group["lr"] = rate
                optimizer.step()

            yield step


@dataclass(frozen=True, kw_only=True)
class TorchSolver(_Adapter, Solver):
    """Each call of its closure is a pass over all the rows."""

    def __post_init__(self) -> None:
        self._build(np.zeros(4), [(2, 2)])

    def step(self, objective: Objective, parameters: Vector, memory: Memory) -> Vector | None:
        before = parameters.copy()
        shapes = objective.model.parameter_shapes(objective.source) or [parameters.shape]
        with self._resumed(parameters, shapes, memory) as (optimizer, shared):

            def closure() -> Any:
                value, shared[:] = objective(parameters)
                return torch.tensor(value, dtype=torch.float64)

            optimizer.step(closure)
        return None if (parameters == before).all() else parameters


def _is_optimizer(candidate: object) -> bool:
    return isinstance(candidate, type) and issubclass(candidate, torch.optim.Optimizer)


def _field(argument: inspect.Parameter) -> tuple[Any, ...]:
    default = argument.default
    kind = bool if isinstance(default, bool) else None | int | float | bool | str
    if default is argument.empty:
        return argument.name, kind
    is_plain = default is None or isinstance(default, int | float | str)
    return argument.name, kind, registry.option(default if is_plain else repr(default).replace(" ", ""))


def _split(vector: Vector, shapes: Sequence[Shape]) -> list[Any]:
    parts = np.split(vector, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    return [torch.from_numpy(part.reshape(shape)) for part, shape in zip(parts, shapes, strict=True)]


def _stored(value: Any, memory: Memory) -> Any:
    """A `state_dict` as JSON, with its tensors in the memory."""
    if isinstance(value, torch.Tensor):
        name = f"tensor {len(memory)}"
        memory[name] = (
            value.detach().to(torch.float32 if value.dtype == torch.bfloat16 else value.dtype).numpy().copy()
        )
        return {"tensor": name}
    if isinstance(value, dict):
        return {"items": [[key, _stored(item, memory)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {"tuple" if isinstance(value, tuple) else "list": [_stored(item, memory) for item in value]}
    if value is None or isinstance(value, int | float | str):
        return value
    raise InputError(
        f"The optimizer's state holds a {type(value).__name__}; only tensors and plain values can be kept."
    )


def _restored(value: Any, memory: Memory) -> Any:
    if not isinstance(value, dict):
        return value
    [(kind, content)] = value.items()
    if kind == "tensor":
        return torch.tensor(memory[content])
    if kind == "items":
        return {key: _restored(item, memory) for key, item in content}
    return (tuple if kind == "tuple" else list)(_restored(item, memory) for item in content)
