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
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from worthit.errors import InputError, WorthitError
from worthit.workspace.children import parent_pipes, start_child
from worthit.workspace.guard import LOOPBACK_NAMES, App, SameOriginGuard
from worthit.workspace.interpreter import on_deep_stack, quick_imports
from worthit.workspace.passwords import LOOPBACK, PasswordGuard, credentials, require_credentials
from worthit.workspace.privacy import keep_offline, redact

if TYPE_CHECKING:
    import uvicorn

_STOP_SECONDS = 15
_EVERY_ADDRESS = "0.0.0.0"


class LocalServer:
    """Starts `python -m module`. The child listens before it does its slow imports, so requests simply wait."""

    def __init__(
        self,
        title: str,
        module: str,
        environment: Mapping[str, str],
        port: int = 0,
        host: str = LOOPBACK,
        folder: Path | None = None,
    ) -> None:
        require_credentials(host)
        self.title = title
        self.host = _reached_at(host)
        self._wanted = f"port {port} of {host}"
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        self.process = start_child(module, host, port, env=environment, stderr=self._errors, cwd=folder)
        if port:
            # A port that is taken is refused at once.
            self.port  # noqa: B018

    @cached_property
    def port(self) -> int:
        assert self.process.stdout
        answer = self.process.stdout.readline().decode(errors="replace").strip()
        if answer.isdecimal():
            return int(answer)
        cause = self.last_words()
        self.stop()
        if answer:
            raise InputError(f"{self.title} cannot listen on {self._wanted}: {answer}. Choose another.")
        raise WorthitError(f"{self.title} did not start: {cause}")

    @property
    def url(self) -> str:
        return url_of(self.host, self.port)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def wait(self, health_path: str, seconds: float = 300) -> None:
        """Returns when the server answers."""
        try:
            _get(self.host, self.port, health_path, seconds)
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
        assert self.process.stdout
        self.process.stdin.close()
        deadline = time.monotonic() + _STOP_SECONDS + 5
        # Given a timeout, `wait` would look at ever longer intervals.
        while self.process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.002)
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        self._errors.close()


def listen(host: str, port: int) -> socket.socket:
    listener = socket.create_server((host, port), backlog=256)
    # asyncio sets this only on sockets of its own making. Without it, a kept connection waits 40 ms for each answer.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(host: str, port: int) -> str:
    """The link for people. Of a server that listens on every address, it has one that others can reach."""
    return f"http://{network_address() if host == _EVERY_ADDRESS else _reached_at(host)}:{port}"


def network_address() -> str:
    """The machine's first. Its name may mean nothing to other machines."""
    import psutil

    up = [name for name, interface in psutil.net_if_stats().items() if interface.isup]
    found = (one for name, addresses in psutil.net_if_addrs().items() if name in up for one in addresses)
    own = (one.address for one in found if one.family == socket.AF_INET)
    return next((address for address in own if not address.startswith(("127.", "169.254."))), LOOPBACK)


def guarded_server(app: App, *, asks_for_password: bool = False) -> "uvicorn.Server":
    """The app behind the password, unless it asks for that itself, and out of other pages' reach."""
    import uvicorn

    if (secret := credentials()) and not asks_for_password:
        app = PasswordGuard(app, secret)
    # With a password, the server may go by any name: a page that rebinds its own name to it does not know that.
    app = SameOriginGuard(app, None if secret else LOOPBACK_NAMES)
    # Windows' usual loop stops listening for good if a client hangs up before it is accepted.
    loop = "asyncio:SelectorEventLoop"
    config = uvicorn.Config(
        app, loop=loop, log_level="error", access_log=False, lifespan="on", timeout_graceful_shutdown=2
    )
    return uvicorn.Server(config)


def serve(make_app: Callable[[], App], *, asks_for_password: bool = False, warm_up: str = "") -> None:
    """The child's main function. It ends when its standard input closes, which its parent's death does too.

    It asks itself for the path `warm_up`, so that what a first request builds is built before a real one comes.
    """
    from_parent, to_parent = parent_pipes()
    with to_parent:
        try:
            listener = listen(sys.argv[1], int(sys.argv[2]))
        except OSError as error:
            to_parent.write(f"{error.strerror}\n".encode())
            return
        to_parent.write(b"%d\n" % listener.getsockname()[1])
    keep_offline()
    import asyncio

    with quick_imports():
        server = guarded_server(on_deep_stack(make_app), asks_for_password=asks_for_password)

    async def stop() -> None:
        """uvicorn's own stop sleeps for a fifth of a second, which only a request in progress needs."""
        if server.server_state.tasks:
            server.should_exit = True
            return
        server.servers[0].close()
        await server.lifespan.shutdown()
        os._exit(0)

    def stop_with_parent() -> None:
        from_parent.read()
        if server.started:
            asyncio.run_coroutine_threadsafe(stop(), server.servers[0].get_loop())
        else:
            server.should_exit = True
        time.sleep(_STOP_SECONDS)
        os._exit(1)

    def ask_itself() -> None:
        # A printed failure would pass for the server's last words.
        with contextlib.suppress(OSError, http.client.HTTPException):
            _get(_reached_at(sys.argv[1]), listener.getsockname()[1], warm_up)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    if warm_up:
        threading.Thread(target=ask_itself, daemon=True).start()
    on_deep_stack(server.run, sockets=[listener])
    # Everything is written by now, and taking the interpreter apart costs half a second.
    os._exit(0 if server.started else 1)


def _get(host: str, port: int, path: str, seconds: float | None = None) -> None:
    with contextlib.closing(http.client.HTTPConnection(host, port, seconds)) as connection:
        connection.request("GET", path)
        connection.getresponse().read()


def _reached_at(host: str) -> str:
    return LOOPBACK if host in (_EVERY_ADDRESS, "localhost") else host
