"""A run's log, which goes to Prefect's UI."""

import logging
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from worthit.errors import WorthitError
from worthit.workspace import environment, redact

# Prefect sends what this logger's parent hears to the flow run or task run that is going.
log = logging.getLogger("prefect.flow_runs.worthit")

SILENT_CONSOLE = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
_PREFECTS_LOGGERS = ("prefect", "EventsWorker", "APILogWorker")


@contextmanager
def quiet_console() -> Iterator[None]:
    """Keeps the log off the terminal, where the command speaks for itself, unless PREFECT_LOGGING_LEVEL asks for it."""
    from prefect.logging.handlers import PrefectConsoleHandler

    def is_shown(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING and not record.name.startswith(_PREFECTS_LOGGERS)

    if "PREFECT_LOGGING_LEVEL" in os.environ:
        yield
        return
    consoles = [one for one in logging.getLogger().handlers if isinstance(one, PrefectConsoleHandler)]
    for console in consoles:
        console.addFilter(is_shown)
    try:
        # For the processes of a local cluster.
        with environment(SILENT_CONSOLE):
            yield
    finally:
        for console in consoles:
            console.removeFilter(is_shown)


def _without_secrets(record: logging.LogRecord) -> bool:
    """Also drops the traceback of an error whose message says it all."""
    if getattr(record, "is_public", False):
        return True
    error = record.exc_info[1] if record.exc_info else None
    is_bug = error and not isinstance(error, WorthitError)
    text = "".join([record.getMessage(), *(["\n", *traceback.format_exception(error)] if is_bug else [])])
    if isinstance(error, WorthitError) or redact(text) != text:
        record.msg, record.args, record.exc_info = redact(text), (), None
    return True


log.addFilter(_without_secrets)
logging.getLogger("prefect.task_runs").addFilter(_without_secrets)
