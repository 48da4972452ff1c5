"""Prefect flows that need no set-up, that MLflow records, and that the run-finished hooks hear of."""

import functools
import hashlib
import inspect
import os
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path
from types import UnionType
from typing import Any, ParamSpec, Self, TypeVar

from worthit import registry
from worthit.errors import WorthitError
from worthit.workspace import offline, on_deep_stack, redact
from worthit_flows.runtime.execution import Execution
from worthit_flows.runtime.failures import final_state
from worthit_flows.runtime.results import FlowResult

with offline():
    import prefect
    from prefect.context import FlowRunContext, TagsContext
    from prefect.futures import PrefectFuture
    from prefect.types.entrypoint import EntrypointType
    from prefect.utilities.annotations import quote

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result", bound=FlowResult)

_MOST_ITEMS = 30

# Passes a call's execution through Prefect's engine, to the function that the engine runs.
_called: ContextVar[Execution | None] = ContextVar("worthit_called", default=None)


class Flow(prefect.Flow):
    """Call it like its function. A `name` option names the MLflow experiment and the registered model."""

    @property
    def function(self) -> Callable[..., FlowResult]:
        return self.fn.__wrapped__

    def __call__(self, *args: Any, return_state: bool = False, wait_for: Any = None, **kwargs: Any) -> Any:
        options = inspect.signature(self.function).bind(*args, **kwargs).arguments
        execution = Execution(self.fn.command, _name_in(options))
        state = on_deep_stack(self._run, execution, options, wait_for)
        return state if return_state else execution.outcome()

    def run(
        self, options: Mapping[str, Any], *, name: str | None = None, skip_unchanged: bool = False
    ) -> Any:
        """Runs the flow as an experiment file does.

        `name` serves for a flow with no such option. With `skip_unchanged` the result may be `Unchanged`.
        """
        self._run(execution := Execution(self.fn.command, _name_in(options) or name, skip_unchanged), options)
        return execution.outcome()

    def run_inside(
        self, options: Mapping[str, Any], *, name: str | None = None, skip_unchanged: bool = False
    ) -> Any:
        """The same within the Prefect flow run that is already going, such as a deployment's."""
        return _run_inside(Execution(self.fn.command, name, skip_unchanged), self.function, options)

    def with_options(self, **options: Any) -> Self:
        with offline():
            changed = super().with_options(**options)
        # Prefect's copy is of its own class.
        changed.__class__ = type(self)
        return changed

    def serialize_parameters(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: _shown(one.unwrap() if isinstance(one, quote) else one) for key, one in parameters.items()
        }

    def to_deployment(self, *args: Any, **kwargs: Any) -> Any:
        """A worker imports the flow from its package, and not from a file beside the script that deployed it."""
        return super().to_deployment(*args, **kwargs | {"entrypoint_type": EntrypointType.MODULE_PATH})

    async def ato_deployment(self, *args: Any, **kwargs: Any) -> Any:
        return await super().ato_deployment(*args, **kwargs | {"entrypoint_type": EntrypointType.MODULE_PATH})

    async def adeploy(self, *args: Any, **kwargs: Any) -> Any:
        """A process worker would run it in a temporary folder, and the workspace would be deleted with that."""
        if not kwargs.get("image"):
            kwargs["job_variables"] = {"working_dir": str(Path.cwd()), **(kwargs.get("job_variables") or {})}
        with offline():
            return await super().adeploy(*args, **kwargs)

    def _run(self, execution: Execution, options: Mapping[str, Any], wait_for: Any = None) -> Any:
        # Prefect would walk through every item of a collection, and every field of a plugin.
        quoted = {
            key: one if isinstance(one, PrefectFuture | prefect.State) else quote(one)
            for key, one in options.items()
        }
        with execution.prepared(inside=False):
            token = _called.set(execution)
            try:
                with prefect.tags(execution.attempt.tag):
                    state = super().__call__(**quoted, return_state=True, wait_for=wait_for)
                execution.wait_for_prefect()
            except Exception as error:
                return execution.lost_prefect(error)
            finally:
                _called.reset(token)
            if not (execution.result or isinstance(execution.error, Exception)):
                execution.error = WorthitError(f"Prefect ended the run as {state.name}: {state.message}")
        return state


def flow(name: str) -> Callable[[Callable[Parameters, Result]], Flow]:
    """Declares a flow, named as its command is."""

    def declare(function: Callable[Parameters, Result]) -> Flow:
        @functools.wraps(function)
        def recorded(*args: Any, **kwargs: Any) -> Any:
            options = inspect.signature(function).bind(*args, **kwargs).arguments
            return final_state(functools.partial(_run_for_engine, name, function, options))

        vars(recorded).update(command=name, __signature__=_plain_signature(function))
        with offline():
            return Flow(
                recorded,
                name=name,
                version=version("worthit"),
                flow_run_name=_run_name,
                validate_parameters=False,
                persist_result=False,
            )

    return declare


def _plain_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Prefect makes a JSON schema of the types, and fails on some. An option that also takes objects is left open."""
    parameters = [
        one if _is_plain(one.annotation) else one.replace(annotation=Any)
        for one in inspect.signature(function).parameters.values()
    ]
    return inspect.Signature(parameters)


def _is_plain(annotation: Any) -> bool:
    kinds = annotation.__args__ if isinstance(annotation, UnionType) else [annotation]
    return all(kind in (str, int, float, bool, type(None)) for kind in kinds)


def _run_for_engine(
    command: str, function: Callable[..., FlowResult], options: Mapping[str, Any]
) -> FlowResult:
    """A worker hands the flow straight to Prefect's engine, so there is no call that has prepared the run."""
    if (execution := _called.get()) is None:
        return _run_inside(Execution(command, _name_in(options)), function, options)
    token = _called.set(None)
    try:
        # Tasks would inherit the tag, and ask the server for a concurrency slot each.
        with TagsContext(current_tags=TagsContext.get().current_tags - {execution.attempt.tag}):
            return _record(execution, function, options)
    finally:
        _called.reset(token)


def _run_inside(
    execution: Execution, function: Callable[..., FlowResult], options: Mapping[str, Any]
) -> FlowResult:
    with execution.prepared(inside=True):
        return _record(execution, function, options)


def _record(
    execution: Execution, function: Callable[..., FlowResult], options: Mapping[str, Any]
) -> FlowResult:
    bound = inspect.signature(function).bind(**options)
    bound.apply_defaults()
    execution.name = _name_in(bound.arguments) or execution.name
    shown = {key: _shown(value) for key, value in bound.arguments.items()}
    return execution.record(shown, functools.partial(function, **bound.arguments))


def _name_in(options: Mapping[str, Any]) -> str | None:
    return name if isinstance(name := options.get("name"), str) else None


def _run_name() -> str:
    if execution := _called.get():
        return f"{execution.name or execution.flow}-{execution.attempt.id[:6]}"
    return str(FlowRunContext.get().flow_run.name)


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
