"""The password of the workspace's servers. They must have one to listen on any address but loopback."""

import base64
import hmac
import os
import re

from worthit.errors import InputError
from worthit.workspace.guard import App, Message, Receive, Send, refuse

AUTH_VARIABLE = "WORTHIT_AUTH"
LOOPBACK = "127.0.0.1"


def credentials() -> str | None:
    """`user:password`, if the user has set any."""
    given = os.environ.get(AUTH_VARIABLE)
    # Prefect's server can compare only ASCII.
    if given and not re.fullmatch(r"[!-9;-~]+:[ -~]+", given):
        raise InputError(f"{AUTH_VARIABLE} must be user:password, in ASCII, with neither part empty.")
    return given or None


def require_credentials(host: str) -> None:
    if not credentials() and host not in (LOOPBACK, "localhost"):
        raise InputError(
            f"On {host!r} others could reach the servers, so they need a password. Set {AUTH_VARIABLE}=user:password."
        )


class PasswordGuard:
    """ASGI middleware for HTTP Basic authentication."""

    def __init__(self, app: App, user_and_password: str) -> None:
        self.app = app
        self._expected = b"Basic " + base64.b64encode(user_and_password.encode())

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        given = dict(scope.get("headers", ())).get(b"authorization", b"")
        if scope["type"] == "lifespan" or hmac.compare_digest(given, self._expected):
            await self.app(scope, receive, send)
        else:
            challenge = (b"www-authenticate", b'Basic realm="worthit"')
            await refuse(scope, send, 401, b"This server needs a password.", challenge)
