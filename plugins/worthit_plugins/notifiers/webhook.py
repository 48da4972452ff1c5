"""Posts failures, holds and shortfalls as JSON to the URL in WORTHIT_WEBHOOK_URL. Without it, does nothing."""

import html
import os
from typing import Any

from worthit import InputError, Retries, RunEvent, WorthitError, hookimpl

URL_VARIABLE = "WORTHIT_WEBHOOK_URL"
EVENTS_VARIABLE = "WORTHIT_WEBHOOK_EVENTS"

_VERSION = 1
_RETRIES = Retries(count=2, delay=1)
_TIMEOUT_SECONDS = 10


@hookimpl
def run_finished(event: RunEvent) -> None:
    url = os.environ.get(URL_VARIABLE)
    is_problem = event.status == "failed" or event.promotion_refused or bool(_alarms(event))
    if url and (is_problem or os.environ.get(EVENTS_VARIABLE) == "all"):
        _RETRIES.call(lambda: _post(url, _message(event)))


def _alarms(event: RunEvent) -> str:
    return " ".join(str(one) for one in event.findings if one.code in ("promotion-refused", "shortfall"))


def _message(event: RunEvent) -> dict[str, Any]:
    text = (
        f"worthit {event.flow} {event.name or 'run'} {event.status}. {event.error or _alarms(event)}".strip()
    )
    return {
        "version": _VERSION,
        # What chat services show. They read <...> as a mention or a link.
        "text": html.escape(text, quote=False),
        **vars(event),
        "findings": [{"code": finding.code, "message": str(finding)} for finding in event.findings],
    }


def _post(url: str, message: dict[str, Any]) -> None:
    """No error quotes the URL, whose very path is often the secret."""
    import httpx

    refusal = f"The webhook in {URL_VARIABLE} did not take the message"
    try:
        response = httpx.post(url, json=message, timeout=_TIMEOUT_SECONDS)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise InputError(f"{URL_VARIABLE} is not an http or https URL.") from None
    except httpx.HTTPError as error:
        raise WorthitError(f"{refusal} ({type(error).__name__}).") from None
    if not response.is_success:
        may_pass = response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS
        raise (WorthitError if may_pass else InputError)(f"{refusal} (status {response.status_code}).")
