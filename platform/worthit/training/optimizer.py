"""The optimizer contracts: element-wise update rules, and whole-vector solvers."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from worthit.errors import InputError
from worthit.registry import option
from worthit.training.aliases import Memory, Slots, Values, Vector

if TYPE_CHECKING:
    from worthit.training.model import Model
    from worthit.training.objective import Objective
    from worthit.training.source import Source

_COMPOSED = {"warmup", "weight_decay", "clip_norm"}


@dataclass(frozen=True, kw_only=True)
class Optimizer:
    """What rules and solvers share. Subclass `Rule` or `Solver`."""

    name: ClassVar[str]
    # The (low, high) of each option that `worthit benchmark` tunes. A rule's lr is tuned unless it is None here.
    tuning_ranges: ClassVar[Mapping[str, tuple[float, float] | None]] = {}

    patience: int | None = option(
        None, "Stop after this many epochs without a better validation loss, and keep the best.", at_least=1
    )

    def choose(self, model: Model, source: Source, epochs: int | None) -> Optimizer:
        """The optimizer that will do the work. Override it to pick one to suit the problem."""
        return self


@dataclass(frozen=True, kw_only=True)
class Rule(Optimizer, ABC):
    """A step for one weight. The platform shuffles, batches, schedules the step size and compiles."""

    # How many numbers the rule keeps for each weight. They start at 0.
    slots: ClassVar[int] = 0
    # Whether a zero gradient leaves weight and state alone. Steps on sparse data skip absent features, so only
    # then do they give the dense result.
    sparse_exact: ClassVar[bool] = False
    # The step size to start from, for a rule whose step is not proportional to the gradient. None measures one.
    default_lr: ClassVar[float | None] = None

    lr: float | None = option(None, "Step size. By default it is chosen from the data.", above=0)
    batch_size: int | Literal["all"] = option(32, "Examples in each step.", at_least=1)
    schedule: Literal["auto", "constant", "linear", "cosine"] = option(
        "auto", "Keep the step size, or lower it to 0. auto keeps a given lr and lowers a chosen one evenly."
    )
    warmup: float = option(
        0.0, "Raise the step size from 0 over this many steps or, below 1, this share of them.", at_least=0
    )
    weight_decay: float = option(
        0.0, "Each step shrinks the weights, but not the biases, by this times its size.", at_least=0
    )
    clip_norm: float | None = option(None, "Shorten a longer gradient to this length.", above=0)
    c1: float | None = option(None, "With c2, the step size at step t is c1 / (c2 + t).", above=0)
    c2: float | None = option(None, "See c1.", above=0)
    average: bool = option(False, "Return the mean of the weights over the second half of the run.")

    def __init_subclass__(cls) -> None:
        # A constant or a method of one of these names must not be hidden by the option.
        for name in _COMPOSED.intersection(vars(cls)) - inspect.get_annotations(cls).keys():
            cls.__annotations__ = {**inspect.get_annotations(cls), name: ClassVar}

    def composed(self, name: str) -> float:
        """The `warmup`, `weight_decay` or `clip_norm` that the platform applies: 0 if the rule declares its own."""
        is_inherited = self.__dataclass_fields__[name] is Rule.__dataclass_fields__[name]
        return (getattr(self, name) or 0.0) if is_inherited else 0.0

    @property
    def is_elementwise(self) -> bool:
        """Whether `update` alone makes a step, so that a loop may apply it to only some of the weights."""
        return not (self.composed("weight_decay") or self.composed("clip_norm"))

    def __post_init__(self) -> None:
        if (self.c1 is None) != (self.c2 is None):
            raise InputError("c1 and c2 go together: the step size is c1 / (c2 + t).")
        if self.c1 is not None and (self.lr is not None or self.schedule != "auto"):
            raise InputError("c1 and c2 set the step size and its schedule; leave out lr and schedule.")

    @abstractmethod
    def update(
        self, weight: Values, gradient: Values, state: Slots, rate: float, step: float
    ) -> tuple[Values, Slots]:
        """The new weight and state. `gradient` is the batch's mean, with the penalty; `step` counts from 1."""


@dataclass(frozen=True, kw_only=True)
class Solver(Optimizer, ABC):
    """A step for the whole vector. The platform repeats it, and records and saves the run after each."""

    # The limit on steps when the user gives no number of epochs.
    default_steps: ClassVar[int] = 1000

    tol: float | None = option(
        None,
        "Stop once the gain left is below this share of the objective. 1e-6, or less on small data.",
        at_least=0,
    )

    @abstractmethod
    def step(self, objective: Objective, parameters: Vector, memory: Memory) -> Vector | None:
        """The next parameters, or None when there is nothing left to gain.

        Whatever must last until the next step goes in `memory`, as arrays. It starts empty.
        """
