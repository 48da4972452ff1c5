"""A loopback server that keeps what is posted to it."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer


@dataclass
class Webhook:
    url: str = ""
    messages: list = field(default_factory=list)
    authorizations: list = field(default_factory=list)


@contextlib.contextmanager
def receiving(*statuses):
    """Answers with these statuses, and then with 200."""
    webhook, answers = Webhook(), iter(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            webhook.authorizations.append(self.headers["Authorization"])
            webhook.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(next(answers, 200))
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        webhook.url = f"http://127.0.0.1:{server.server_port}/hooks/secret-path"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield webhook
        finally:
            server.shutdown()
