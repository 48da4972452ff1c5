"""The contract of an `action` plugin: one thing that could be done next, and what it would gain."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from worthit.errors import WorthitError

if TYPE_CHECKING:
    from pathlib import Path

    from worthit.experiments import Gain
    from worthit.reporting import Figure


class NotMeasuredError(WorthitError):
    """The action could not be measured. The message says why."""


@dataclass(frozen=True)
class Advice:
    """`evidence` is a sentence in the user's own columns and units. With no `gain`, the action cannot be sized.

    `command` does it; by default it trains today's setup. `first` is what a person has to do before that, if
    anything. `numbers` reach the JSON, and `file` is one that was written for the user. `plot` draws for the report.
    `dilution` is how many times today's loss exceeds that on rightly labelled rows, of which this gain is a share.
    """

    evidence: str
    gain: Gain | None = None
    command: str | None = None
    first: str = ""
    numbers: Mapping[str, float | str] = field(default_factory=dict)
    file: Path | None = None
    plot: Callable[[], Figure] | None = None
    dilution: float = 1.0


class Action(ABC):
    """An `action` plugin. Its name is its code in the answer."""

    name: ClassVar[str]
    # The kinds of project that it is for: "table" and "ratings".
    projects: ClassVar[tuple[str, ...]] = ("table",)
    # Those with a lower order are measured first, so cheap ones should have one.
    order: ClassVar[float] = 50
    # Its claim on the budget, beside the other actions'.
    effort: ClassVar[float] = 1
    # True for the mending of a fault, such as a leak, that makes every other gain void. It is shown first.
    voids_others: ClassVar[bool] = False

    def applies(self, project: Any) -> bool:
        """Asked before any action is measured, so that one which has nothing to do leaves its time to the others."""
        return True

    def prepare(self, project: Any) -> None:  # noqa: B027
        """Imports what is slow to import. That is start-up, which the budget does not count."""

    @abstractmethod
    def measure(self, project: Any) -> Advice | None:
        """Within `project.seconds_left`. None leaves the action out of the answer."""
