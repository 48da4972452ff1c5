"""Starts servers and commands for a test, and ends exactly those."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time

import httpx
import psutil

# On Windows, Ctrl-C goes to all the processes of a console, so each command gets a hidden one of its own.
_OWN_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1])) and kernel.SetConsoleCtrlHandler(None, True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""


@contextlib.contextmanager
def running(*command, env=None, **options):
    options |= {"env": os.environ | (env or {}), "encoding": "utf-8", "creationflags": _OWN_CONSOLE}
    process = psutil.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        children = []
        with contextlib.suppress(psutil.Error):
            children = process.children(recursive=True)
        for started in [*children, process]:
            with contextlib.suppress(psutil.Error):
                started.kill()
        # Until a killed server has gone, its port still accepts connections.
        wait_until(lambda: not any(map(is_alive, children)))
        process.communicate()


def press_ctrl_c(process):
    """For a process from `running`."""
    if os.name == "nt":
        subprocess.run([sys.executable, "-c", _CTRL_C, str(process.pid)], check=True)
    else:
        process.send_signal(signal.SIGINT)


def is_alive(process):
    with contextlib.suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1


@contextlib.contextmanager
def serving(*command, health, env=None):
    """Runs a server that takes `--port`, and yields its URL once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # A client for each question would load the certificates each time, and take a third of a core.
    with (
        running(*command, "--port", port, env=env, stdout=subprocess.DEVNULL) as process,
        httpx.Client() as client,
    ):

        def answers():
            assert process.poll() is None, "the server stopped"
            with contextlib.suppress(httpx.TransportError):
                return client.get(f"http://127.0.0.1:{port}{health}").is_success

        wait_until(answers)
        yield f"http://127.0.0.1:{port}"


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


def working_in(workspace):
    """The other live processes that were given this workspace."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("WORTHIT_HOME") == str(workspace):
                found.append(process.cmdline())
    return found
