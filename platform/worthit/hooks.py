"""Every hook that a plugin package can implement. Each `register_*` hook returns plugin classes, or commands."""

# A hook's specification has no body.
# mypy: disable-error-code="empty-body"

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import pluggy

from worthit.findings import Finding

# Raised when a contract changes in a way that breaks plugins. A package states its own as `WORTHIT_API`.
API_VERSION = 1

hookspec = pluggy.HookspecMarker("worthit")
hookimpl = pluggy.HookimplMarker("worthit")


@dataclass(frozen=True)
class RunEvent:
    """How a flow run ended."""

    flow: str
    status: Literal["completed", "failed"]
    name: str | None = None
    flow_run_id: str | None = None
    run_id: str | None = None
    error: str | None = None
    promotion_refused: bool = False
    findings: tuple[Finding, ...] = ()


@hookspec
def register_optimizers() -> Iterable[type]:
    """Update rules and solvers."""


@hookspec
def register_models() -> Iterable[type]:
    """Functions of one flat parameter vector, with their loss and gradient; and models that train themselves."""


@hookspec
def register_transforms() -> Iterable[type]:
    """New columns from a table's own."""


@hookspec
def register_executors() -> Iterable[type]:
    """Ways to sum a gradient over shards."""


@hookspec
def register_splitters() -> Iterable[type]:
    """Ways to divide rows into folds."""


@hookspec
def register_metrics() -> Iterable[type]:
    """Ways to score held-out predictions."""


@hookspec
def register_searchers() -> Iterable[type]:
    """Ways to search the ranges of a SPEC."""


@hookspec
def register_experiments() -> Iterable[type]:
    """Functions that have `@worthit.experiment`."""


@hookspec
def register_recommenders() -> Iterable[type]:
    """Ways to learn from ratings."""


@hookspec
def register_learners() -> Iterable[type]:
    """Ways to learn from a stream, one event at a time."""


@hookspec
def register_stages() -> Iterable[type]:
    """Steps of a pipeline."""


@hookspec
def register_pipelines() -> Iterable[type]:
    """Named stages with a score."""


@hookspec
def register_distortions() -> Iterable[type]:
    """Ways to make a new example from an old one."""


@hookspec
def register_readers() -> Iterable[type]:
    """File formats."""


@hookspec
def register_checks() -> Iterable[type]:
    """Readers of a run's evidence, which return findings."""


@hookspec
def register_actions() -> Iterable[type]:
    """Things that could be done next, which `worthit advise` measures and ranks."""


@hookspec
def run_finished(event: RunEvent) -> None:
    """Called once when a flow run ends, however it ended."""


KINDS = tuple(name.removeprefix("register_")[:-1] for name in list(globals()) if name.startswith("register_"))


# Below KINDS, since a command is no kind of plugin class.
@hookspec
def register_commands() -> Iterable[Any]:
    """Click commands, which become `worthit NAME`."""
