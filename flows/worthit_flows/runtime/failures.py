"""Says why a run failed, in one line that holds no secret."""

import errno
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from worthit import tracking
from worthit.errors import InputError, WorthitError
from worthit.workspace import redact

# Starts the message of a failure that another try would not mend.
BAD_INPUT = "Bad input: "


@contextmanager
def clear_failures() -> Iterator[None]:
    """Failures of the machine or of a server become messages. Anything else is a bug, and keeps its traceback."""
    try:
        with tracking.explained():
            yield
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            where = f" while writing {error.filename}" if error.filename else ""
            raise WorthitError(
                f"The disk is full{where}. Free some space; `worthit runs prune` can help."
            ) from None
        if isinstance(error, PermissionError) and error.filename:
            raise WorthitError(f"Cannot use {error.filename}: {error.strerror}.") from None
        if redact(str(error)) != str(error):
            raise (InputError if isinstance(error, InputError) else WorthitError)(describe(error)) from None
        raise


def describe(error: BaseException) -> str:
    if not isinstance(error, Exception):
        return "The run was interrupted."
    return redact(str(error) if isinstance(error, WorthitError) else f"{type(error).__name__}: {error}")


def final_state(call: Callable[[], Any]) -> Any:
    """The state in which a call ends its Prefect flow run. Prefect would store a raised exception as a pickle."""
    from prefect.states import Completed, Failed

    try:
        result = call()
    except Exception as error:
        return Failed(message=BAD_INPUT * isinstance(error, InputError) + describe(error), data=error)
    return Completed(
        message=" ".join(str(one) for one in (result.registration, result.summary()) if one), data=result
    )


def show_cause(client: Any, flow_run: Any, cause: str) -> None:
    """Adds it to the flow run's name. Prefect's UI shows a state's message only under Details."""
    client.update_flow_run(
        flow_run.id, name=f"{flow_run.name.partition(': ')[0]}: {textwrap.shorten(cause, 120)}"
    )
