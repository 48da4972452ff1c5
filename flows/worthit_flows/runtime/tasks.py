"""Prefect tasks that cache nothing, store no results and never look inside their arguments."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

from worthit_flows.runtime.cluster import cluster_for_trials, spread
from worthit_flows.runtime.failures import clear_failures
from worthit_flows.runtime.progress_bars import progress
from worthit_flows.runtime.session import current

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Item = TypeVar("Item")


class Sealed:
    """Hides a value from Prefect, which walks through every collection and dataclass that it is given."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Task(Generic[Parameters, Result]):
    """A function that is a Prefect task run each time a flow calls it. `function` is the plain one."""

    def __init__(self, function: Callable[Parameters, Result]) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.name = function.__name__.strip("_").replace("_", "-")

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return self.run(self.name, functools.partial(self.function, *args, **kwargs))

    def __reduce__(self) -> Any:
        """By name where it can be imported. Its function would be sent whole, with every global that it uses."""
        module, name = self.function.__module__, self.function.__name__
        is_importable = (
            module.startswith("worthit_flows.") and getattr(sys.modules[module], name, None) is self
        )
        return name if is_importable else (Task, (self.function,))

    def run(self, label: str, call: Callable[[], Result]) -> Result:
        current().tasks_started += 1
        return self.prefect_task(Sealed(call), label).value

    @functools.cached_property
    def prefect_task(self) -> Any:
        return self.as_prefect_task(_call)

    def as_prefect_task(self, body: Callable[..., Any]) -> Any:
        import prefect
        from prefect.cache_policies import NO_CACHE

        return prefect.Task(
            body,
            name=self.name,
            description=self.function.__doc__,
            task_run_name="{label}",
            cache_policy=NO_CACHE,
            persist_result=False,
        )


def task(function: Callable[Parameters, Result]) -> Task[Parameters, Result]:
    """Declares a step of a flow. Prefect is imported only when it runs."""
    return Task(function)


def map_trials(
    trial: Task[..., Result],
    items: Iterable[Item],
    *shared: Any,
    count: int | None = None,
    label: Callable[[Item], str] = str,
) -> Iterator[tuple[Item, Result | Exception]]:
    """Runs `trial(item, *shared)` as one task for each item, and yields each outcome as soon as it is there.

    A trial that fails yields its exception, and the others go on. Trials take turns, so their seconds compare,
    except inside `on_executor` with a cluster, whose workers then take one each. A sequence's outcomes come in
    order. An iterator is asked for an item only when that can start, and `count` says how many it has, if known.
    """
    count = len(items) if isinstance(items, Sequence) else count
    cluster = cluster_for_trials(count)
    outcomes = (
        spread(cluster, trial, items, shared, label) if cluster else _in_turn(trial, items, shared, label)
    )
    with progress(f"Running {count:,} trials" if count else "Searching", count) as bar:
        for item, outcome in outcomes:
            bar.advance()
            yield item, outcome


def _in_turn(
    trial: Task[..., Any], items: Iterable[Item], shared: Any, label: Callable[[Item], str]
) -> Iterator[tuple[Item, Any]]:
    for item in items:
        try:
            outcome = trial.run(label(item), functools.partial(trial.function, item, *shared))
        except Exception as error:
            outcome = error
        yield item, outcome


def _call(call: Sealed, label: str) -> Sealed:
    with clear_failures():
        return Sealed(call.value())
