from dataclasses import dataclass
from typing import Literal

from worthit import option, training


@dataclass(frozen=True)
class ClassWeighted(training.Model):
    """The option that the classifiers share."""

    class_weight: Literal["balanced"] | None = option(
        None, "balanced makes every class count the same in training."
    )

    def prepare(self, source: training.Source) -> training.Source:
        return training.balanced(source) if self.class_weight else source
