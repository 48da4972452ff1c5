"""What the metrics share that tell a positive class from the other."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from worthit import InputError, option
from worthit.experiments import Metric
from worthit.training import Array


@dataclass(frozen=True)
class OfPositives(Metric):
    tasks: ClassVar[tuple[str, ...]] = ("binary",)

    positive: str | None = option(None, "The positive class. By default the later in order: 1, true or yes.")
    index: int = field(default=1, init=False, compare=False)

    def prepare(self, truth: Array, classes: Sequence[str]) -> Self:
        if self.positive is None:
            return self
        folded = [name.casefold() for name in classes]
        if self.positive.casefold() not in folded:
            raise InputError(
                f"{self.name}: positive must be one of {', '.join(classes)}, not {self.positive!r}."
            )
        prepared = replace(self)
        object.__setattr__(prepared, "index", folded.index(self.positive.casefold()))
        return prepared
