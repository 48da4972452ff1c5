"""Keeps web pages in the user's browser from driving a local server."""

from collections.abc import Awaitable, Callable, Collection, MutableMapping
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


class SameOriginGuard:
    """ASGI middleware that admits programs, the server's own pages, and links that the user follows.

    A foreign Host means DNS rebinding. A foreign Origin or Sec-Fetch-Site means that another page, even one on
    another local port, sent the request.
    """

    def __init__(self, app: App, hosts: Collection[str] | None = LOOPBACK_NAMES) -> None:
        self.app = app
        self.hosts = hosts

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._admits(scope):
            await self.app(scope, receive, send)
        else:
            await refuse(scope, send, 403, b"This server answers only its own pages.")

    def _admits(self, scope: Message) -> bool:
        headers = {
            name.decode("latin-1"): value.decode("latin-1").lower() for name, value in scope["headers"]
        }
        host = headers.get("host", "")
        name, _, port = host.rpartition(":")
        if self.hosts is not None and (name if port.isdigit() else host) not in self.hosts:
            return False
        if "origin" in headers:
            return headers["origin"] in (f"http://{host}", f"https://{host}")
        followed_link = scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
        return followed_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin")


async def refuse(
    scope: Message, send: Send, status: int, reason: bytes, *headers: tuple[bytes, bytes]
) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": 1008})
    else:
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": reason})
