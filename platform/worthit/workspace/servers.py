"""A web server in a child process that cannot outlive its parent. `LocalServer` is one side, `serve` the other."""

import contextlib
import http.client
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from typing import Self

from worthit.errors import InputError, WorthitError
from worthit.workspace.collector import quick_imports
from worthit.workspace.guard import LOOPBACK_NAMES, App, SameOriginGuard
from worthit.workspace.passwords import LOOPBACK, PasswordGuard, credentials, require_credentials
from worthit.workspace.privacy import keep_offline, redact

_STOP_SECONDS = 15


class LocalServer:
    """Starts `python -m module` on a socket that is bound first, so its URL is known at once."""

    def __init__(
        self, title: str, module: str, environment: Mapping[str, str], port: int = 0, host: str = LOOPBACK
    ) -> None:
        require_credentials(host)
        self.title = title
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        try:
            listener = socket.create_server((host, port), backlog=256)
        except OSError as error:
            raise InputError(
                f"{title} cannot listen on port {port} of {host}: {error.strerror}. Choose another."
            ) from error
        with listener:
            address, self.port = listener.getsockname()
            # -P keeps the user's own files from shadowing modules. In a session of its own, the server misses
            # Ctrl-C, and is still there to record the interruption.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(listener.fileno())],
                env=environment,
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=self._errors,
                stderr=self._errors,
                start_new_session=True,
            )
        self.host: str = LOOPBACK if address == "0.0.0.0" else address
        self.url = f"http://{self.host}:{self.port}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def wait(self, health_path: str, seconds: float = 300) -> None:
        """Returns when the server answers."""
        try:
            with contextlib.closing(http.client.HTTPConnection(self.host, self.port, seconds)) as connection:
                connection.request("GET", health_path)
                connection.getresponse().read()
        except (OSError, http.client.HTTPException) as error:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
            raise WorthitError(f"{self.title} did not start: {self.last_words() or error}") from error

    def last_words(self) -> str:
        """The last error that the server printed."""
        self._errors.seek(max(0, os.fstat(self._errors.fileno()).st_size - 4000))
        lines = self._errors.read().decode(errors="replace").splitlines()
        return redact(next((line for line in reversed(lines) if "Error:" in line), ""))

    def stop(self) -> None:
        """Lets the server write what it holds, and waits for it to end."""
        assert self.process.stdin
        self.process.stdin.close()
        try:
            self.process.wait(_STOP_SECONDS + 5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._errors.close()


def serve(make_app: Callable[[], App], *, asks_for_password: bool = False) -> None:
    """The child's main function. It ends when its standard input closes, which its parent's death does too."""
    keep_offline()
    with quick_imports():
        import uvicorn

        app = make_app()
    listener = socket.socket(fileno=int(sys.argv[1]))
    if (secret := credentials()) and not asks_for_password:
        app = PasswordGuard(app, secret)
    # With a password, the server may go by any name: a page that rebinds its own name to it does not know that.
    app = SameOriginGuard(app, None if secret else LOOPBACK_NAMES)
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2)
    )

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True
        time.sleep(_STOP_SECONDS)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run(sockets=[listener])
    # Everything is written by now, and taking the interpreter apart costs half a second.
    os._exit(0 if server.started else 1)
