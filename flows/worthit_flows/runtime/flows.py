"""Turns a function into a Prefect flow that MLflow records and the run-finished hooks hear of."""

import functools
import hashlib
import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any, Generic, ParamSpec, TypeVar

from worthit import registry
from worthit.workspace import redact
from worthit_flows.runtime.results import FlowResult

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result", bound=FlowResult)


_MOST_ITEMS = 30


class Flow(Generic[Parameters, Result]):
    """Call it like the function. A `name` option names the MLflow experiment and the registered model."""

    def __init__(self, function: Callable[Parameters, Result], name: str) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.name = name

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return self.run(inspect.signature(self.function).bind(*args, **kwargs).arguments)

    def run(
        self,
        options: Mapping[str, Any],
        *,
        name: str | None = None,
        skip_unchanged: bool = False,
        adopt: bool = False,
    ) -> Any:
        """Runs the flow as an experiment file does.

        `name` serves for a flow with no such option. With `skip_unchanged` the result may be `Unchanged`. With
        `adopt`, the tasks join the Prefect flow run that is already going, such as a deployment's.
        """
        from worthit_flows.runtime.execution import Execution

        bound = inspect.signature(self.function).bind(**options)
        bound.apply_defaults()
        shown = {key: _shown(value) for key, value in bound.arguments.items()}
        call = functools.partial(self.function, **bound.arguments)
        name = bound.arguments.get("name", name)
        return Execution(self.name, name, shown, call, skip_unchanged, adopt).run()


def flow(name: str) -> Callable[[Callable[Parameters, Result]], Flow[Parameters, Result]]:
    """Declares a flow, named as its command is. Prefect and MLflow are imported only when it runs."""
    return lambda function: Flow(function, name)


def _shown(value: Any) -> Any:
    """An option as it is recorded: short, plain and without secrets."""
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, str | os.PathLike):
        return redact(str(value))
    if isinstance(value, Mapping):
        return [f"{key}={_shown(item)}" for key, item in value.items()]
    if isinstance(value, list | tuple) and len(value) > _MOST_ITEMS:
        # The digest lets a change in a long list of names or numbers be noticed.
        plain = [item for item in value if isinstance(item, str | int | float | os.PathLike)]
        return f"<{len(value):,} items, {hashlib.sha256(repr(plain).encode()).hexdigest()[:12]}>"
    if isinstance(value, list | tuple):
        return [_shown(item) for item in value] or None
    if hasattr(value, "__dataclass_fields__") and not isinstance(value, type):
        is_plugin = isinstance(getattr(type(value), "name", None), str)
        return redact(registry.spec_of(value) if is_plugin else repr(value))[:1000]
    return f"<{getattr(value, '__name__', type(value).__name__)}>"
