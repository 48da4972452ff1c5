"""One process that serves the front page, the reports and MLflow's UI."""

import asyncio
import re
import threading
from urllib.parse import urlsplit

from worthit import tracking
from worthit.errors import WorthitError
from worthit.workspace import current, redact, serve
from worthit.workspace.guard import App, Message, Receive, Send

_FRONT_PAGE = "/worthit"


def front_page_at(server_url: str) -> str:
    return server_url + _FRONT_PAGE


class FrontPage:
    """ASGI middleware that answers for worthit's own pages, and leaves all others to MLflow."""

    def __init__(self, app: App) -> None:
        self.app = app
        # Asking Prefect changes the process's environment for a moment.
        self._lock = threading.Lock()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        asked = scope["type"] == "http" and re.fullmatch(rf"{_FRONT_PAGE}/?(?:reports/(\w+))?", scope["path"])
        if not asked:
            await self.app(scope, receive, send)
            return
        host = urlsplit("//" + dict(scope["headers"]).get(b"host", b"").decode("latin-1")).hostname
        status, kind, text = await asyncio.to_thread(self._answer, asked[1], host)
        headers = [(b"content-type", f"text/{kind}; charset=utf-8".encode()), (b"cache-control", b"no-store")]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": text.encode()})

    def _answer(self, run_id: str | None, host: str | None) -> tuple[int, str, str]:
        from worthit_flows.runtime import clear_failures
        from worthit_flows.ui.front_page import front_page, report_file

        if run_id:
            if not (file := report_file(current(), run_id)).is_file():
                return 404, "plain", "This workspace has no such report. It may have been pruned."
            return 200, "html", file.read_text(encoding="utf-8")
        try:
            with self._lock, clear_failures():
                return 200, "html", front_page(tracking.ui_store(), "", f"{_FRONT_PAGE}/reports/{{}}", host)
        except WorthitError as error:
            return 500, "plain", redact(str(error))


if __name__ == "__main__":
    serve(lambda: FrontPage(tracking.ui_app()))
