"""Any update rule as a `torch.optim.Optimizer`."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from worthit import registry
from worthit.errors import InputError, missing_extra
from worthit.training import Array, Memory, Rule
from worthit.training.model import biases_of
from worthit.training.updater import Updater

try:
    import torch
except ImportError as error:
    raise missing_extra("TorchOptimizer", "torch") from error


class TorchOptimizer(torch.optim.Optimizer):
    """`TorchOptimizer(model.parameters(), "prodigy")` steps with that rule, given as a SPEC or an instance.

    Each group of parameters is one vector to the rule, and has an `lr` that PyTorch's schedulers may change. Call
    `eval()` before scoring or saving the model and `train()` after, since a rule may score other weights than it
    trains. A rule that remembers rows needs their number as `rows`, and `step(row=…)`; a fixed batch may be a row.
    """

    def __init__(self, params: Any, rule: Rule | str, *, rows: int | None = None) -> None:
        self.rule = registry.create("optimizer", rule)
        name, self.rows = self.rule.name, rows
        if not isinstance(self.rule, Rule):
            raise InputError(
                f"{name} is not an update rule, such as adam, so it cannot step from one gradient."
            )
        rate, warmup = self.rule.lr or self.rule.default_lr, self.rule.composed("warmup")
        if self.rule.schedule in ("linear", "cosine") or self.rule.c1 or self.rule.average or 0 < warmup < 1:
            raise InputError(
                f"{name}: the length of your loop is not known here. Use a torch.optim.lr_scheduler."
            )
        if rate is None:
            raise InputError(f"{name} has no step size of its own. Give one, as in {name}:lr=0.01.")
        if getattr(self.rule, "row_slots", 0) and not rows:
            raise InputError(f"{name} remembers each row. Give their number as rows, and call step(row=…).")
        self._updaters: dict[int, Updater] = {}
        super().__init__(params, {"lr": rate})

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"rule": self.rule, "rows": self.rows, "_updaters": {}}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(copy.deepcopy(state_dict))

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None, *, row: int | None = None) -> Any:  # type: ignore[override]
        with torch.enable_grad():
            loss = closure() if closure else None
        for index, group in enumerate(self.param_groups):
            tensors = group["params"]
            if any(tensor.grad is not None for tensor in tensors):
                self._step(index, tensors, float(group["lr"]), row)
        return loss

    @torch.no_grad()
    def eval(self) -> None:
        """Puts the weights that are to be scored into the model."""
        for index, group in enumerate(self.param_groups):
            state = self.state.get(_key(index))
            if state and not state["is_evaluating"]:
                table, memory = self._arrays(index, group["params"])
                _write(self._updater(index).parameters(table, memory), group["params"])
                state["is_evaluating"] = True

    @torch.no_grad()
    def train(self) -> None:
        """Puts back the weights that are trained."""
        for index, group in enumerate(self.param_groups):
            state = self.state.get(_key(index))
            if state and state["is_evaluating"]:
                _write(state["planes"][0].cpu().numpy(), group["params"])
                state["is_evaluating"] = False

    def _step(self, index: int, tensors: list[Any], rate: float, row: int | None) -> None:
        updater, (table, memory) = self._updater(index), self._arrays(index, tensors)
        state = self.state[_key(index)]  # type: ignore[index]
        if state["is_evaluating"]:
            raise InputError(
                "The optimizer is in evaluation mode. Call its train() before the next forward pass."
            )
        gradients = [
            torch.zeros_like(tensor) if tensor.grad is None else tensor.grad.to_dense() for tensor in tensors
        ]
        gradient = _vector(gradients, table.dtype)
        if updater.extended and updater.extended.row_slots:
            if row is None or not 0 <= row < (self.rows or 0):
                raise InputError(
                    f"{self.rule.name} needs step(row=…), from 0 to below {self.rows}, but got {row}."
                )
            kept = memory.setdefault(
                "rows", np.zeros((self.rows or 0, updater.extended.row_slots, len(table)))
            )
            gradient, kept[row] = updater.extended.visit(row, gradient, tuple(kept[row].copy()))
        # As in PyTorch, a tensor without a gradient stays as it is.
        idle = np.repeat([tensor.grad is None for tensor in tensors], [tensor.numel() for tensor in tensors])
        before, state["step"] = table[idle], state["step"] + 1
        rate *= min(state["step"] / max(self.rule.composed("warmup"), 1), 1)
        with np.errstate(all="ignore"), updater.updating(table, memory, np.zeros(1)) as update:
            update(gradient, rate, float(state["step"]), 1 / (self.rows or 1))
        table[idle] = before
        _write(table[:, 0], tensors)
        state["planes"] = torch.from_numpy(table.T)
        state["memory"] = {
            name: torch.from_numpy(np.require(array, requirements="W")) for name, array in memory.items()
        }

    def _arrays(self, index: int, tensors: list[Any]) -> tuple[Array, Memory]:
        """The rule's table, with the tensors' present values, and its memory."""
        updater, state = self._updater(index), self.state[_key(index)]  # type: ignore[index]
        is_wide = tensors[0].dtype == torch.float64 or (updater.extended and updater.extended.has_matrices)
        weights = _vector(tensors, np.float64 if is_wide else np.float32)
        if not state:
            state.update(
                step=0, is_evaluating=False, planes=torch.from_numpy(updater.table(weights).T), memory={}
            )
        table = state["planes"].cpu().numpy().T
        if not state["is_evaluating"]:
            table[:, 0] = weights
        return table, {name: tensor.cpu().numpy() for name, tensor in state["memory"].items()}

    def _updater(self, index: int) -> Updater:
        if index not in self._updaters:
            tensors = self.param_groups[index]["params"]
            shapes = [tuple(tensor.shape) or (1,) for tensor in tensors]
            biases = np.zeros(sum(tensor.numel() for tensor in tensors), bool) | biases_of(shapes)
            self._updaters[index] = Updater(self.rule, shapes, biases)
        return self._updaters[index]


def _key(index: int) -> Any:
    # State under a tensor's key would be rounded to that tensor's type when it is loaded.
    return f"group {index}"


def _vector(tensors: list[Any], dtype: Any) -> Array:
    kind = torch.float64 if dtype == np.float64 else torch.float32
    return torch.cat([tensor.detach().reshape(-1).to("cpu", kind) for tensor in tensors]).numpy()


def _write(vector: Array, tensors: list[Any]) -> None:
    parts = torch.from_numpy(vector).split([tensor.numel() for tensor in tensors])
    for tensor, part in zip(tensors, parts, strict=True):
        tensor.copy_(part.view(tensor.shape))
