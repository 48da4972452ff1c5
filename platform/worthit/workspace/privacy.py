"""Nothing calls home, and no secret in a URL is written down."""

import os
import re
from contextlib import AbstractContextManager
from urllib.parse import urlsplit

from worthit.workspace.variables import environment

_OFFLINE = {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}

_PROXIED = ("http", "https", "all", "ws")

_CREDENTIALS = re.compile(r"(?<=://)[^\s/?#]*@|(?<=://)[^\s/:@]*:(?!\d+/)\S*@")
_QUERY = re.compile(r"((?:://|url: /)[^\s?]*\?)([^\s'\"]+)")


def offline(own_host: str = "127.0.0.1") -> AbstractContextManager[None]:
    """Within the block, the telemetry of MLflow and Prefect is off, here and in child processes."""
    return environment(_offline_variables(own_host))


def keep_offline(own_host: str = "127.0.0.1") -> None:
    """The same for good, in a process that is worthit's own."""
    os.environ.update(_offline_variables(own_host))


def _offline_variables(own_host: str) -> dict[str, str]:
    from urllib.request import getproxies

    # A proxy would take the requests to our own servers off the machine. One from the settings of Windows or macOS
    # counts only while no variable speaks of proxies, so it becomes a variable too.
    found = getproxies()
    proxies = {f"{scheme}_proxy": url for scheme, url in found.items() if scheme in _PROXIED}
    if proxies and (exempt := found.get("no", "")) != "*" and own_host not in exempt:
        return (
            _OFFLINE | proxies | dict.fromkeys(("no_proxy", "NO_PROXY"), f"{exempt},{own_host}".lstrip(","))
        )
    return _OFFLINE


def redact(text: str) -> str:
    """The text without the credentials and query values of its URLs.

    >>> redact("cannot reach https://ann:s3cret@host/api?token=abc")
    'cannot reach https://***@host/api?token=***'
    """
    return _QUERY.sub(lambda url: url[1] + re.sub(r"=[^&]*", "=***", url[2]), _CREDENTIALS.sub("***@", text))


def public_url(url: str) -> str:
    """A link to show: the URL with no credentials and no query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
