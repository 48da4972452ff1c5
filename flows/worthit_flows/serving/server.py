"""Starts the model server, and runs it until it is stopped."""

import os
import socket
from collections.abc import Callable

from worthit import tracking, workspace
from worthit.errors import InputError

USUAL_PORT = 8000
_FOLLOW_SECONDS = 1.0
_LEARN_SECONDS = 0.25


def serve_model(
    reference: str,
    *,
    host: str,
    port: int | None,
    max_request_mb: float,
    learn_every: float,
    wait: str,
    on_start: Callable[[str, tracking.Located], None],
) -> None:
    """Runs in this process, so that the plugins that were loaded are there. `on_start` is given the URL."""
    workspace.require_credentials(host)
    workspace.keep_offline()
    # Waking Polars's other threads for a single row doubles its time. Polars reads this as it is imported.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    with _listener(host, port) as listener:
        with workspace.quick_imports():
            from worthit_flows.serving.app import create_app
            from worthit_flows.serving.champion import Champion
            from worthit_flows.serving.learning import Learning
            from worthit_flows.serving.repeating import Repeating

        champion = Champion(reference)
        learning = Learning(champion, learn_every, wait)
        following = Repeating(
            champion.follow, _FOLLOW_SECONDS, "The last version that loaded is still served."
        )
        learner: Repeating = Repeating(
            lambda: learning.learn(now=learner.stopping.is_set()),
            _LEARN_SECONDS,
            "Feedback is kept for later.",
        )
        app = create_app(champion, learning, [following, learner], int(max_request_mb * 2**20))
        server = workspace.guarded_server(app)
        with following.running(), learner.running():
            on_start(workspace.url_of(host, listener.getsockname()[1]), champion.served.located)
            server.run(sockets=[listener])


def _listener(host: str, port: int | None) -> socket.socket:
    try:
        return workspace.listen(host, USUAL_PORT if port is None else port)
    except OSError as error:
        if port is None:
            return _listener(host, 0)
        raise InputError(
            f"The model server cannot listen on port {port} of {host}: {error.strerror}. Choose another."
        ) from None
