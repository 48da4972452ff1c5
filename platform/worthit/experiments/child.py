"""The process in which `isolation` runs trials."""

import contextlib
import faulthandler
import importlib
import math
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from worthit import registry
from worthit.errors import InputError, WorthitError
from worthit.experiments.findings import cause_of_error
from worthit.experiments.isolation import read_messages, send
from worthit.experiments.running import Job, run_job
from worthit.experiments.trial import TrialContext
from worthit.workspace import parent_pipes

_PROGRESS_SECONDS = 0.25
_ORPHAN_SECONDS = 5


class Child:
    def __init__(self) -> None:
        requests, self._replies = parent_pipes()
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._lock, self._is_busy, self._due = threading.Lock(), False, 0.0
        threading.Thread(target=read_messages, args=(requests, self._deliver), daemon=True).start()

    def serve(self) -> None:
        self._answer(self._load)
        while request := self._requests.get():
            self._answer(self._run, request)

    def _deliver(self, request: bytes | None) -> None:
        if request is None and self._is_busy:
            import psutil

            # The parent is gone.
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.kill()
            os._exit(1)
        self._requests.put(request)

    def _load(self) -> None:
        sys.path[:], files = pickle.loads(self._requests.get() or sys.exit())
        for file in files:
            registry.load_file(file)
        self._learning, trials, scripts = pickle.loads(self._requests.get() or sys.exit())
        for kind, cls in scripts:
            registry.register(kind, cls)
        registry.available()
        importlib.import_module("numpy")
        self._learning.warm_up(trials)

    def _run(self, request: bytes) -> Any:
        job: Job
        job, context, limit = pickle.loads(request)
        # Code that holds the GIL would outlive a parent that was killed. This watchdog needs no GIL.
        if limit < math.inf:
            faulthandler.dump_traceback_later(max(limit - time.time(), 0) + _ORPHAN_SECONDS, exit=True)
        try:
            return run_job(self._learning, job, self._connected(context))
        finally:
            faulthandler.cancel_dump_traceback_later()

    def _connected(self, context: TrialContext) -> TrialContext:
        def on_progress(fraction: float, history: Any) -> None:
            if time.monotonic() > self._due:
                self._send("progress", fraction, history)
                self._due = time.monotonic() + _PROGRESS_SECONDS

        def on_point(step: int, values: Mapping[str, float]) -> None:
            self._send("point", step, values)

        return replace(context, on_progress=on_progress, on_point=on_point)

    def _answer(self, work: Callable[..., Any], *arguments: Any) -> None:
        self._is_busy = True
        try:
            result = work(*arguments)
            self._is_busy = False
            self._send("done", result)
        except Exception as error:
            # Not every exception survives pickling, and no traceback does.
            plain = (InputError if isinstance(error, InputError) else WorthitError)(cause_of_error(error))
            plain.add_note("".join(traceback.format_exception(error)))
            self._is_busy = False
            self._send("failed", plain)

    def _send(self, *message: Any) -> None:
        with self._lock:
            send(self._replies, *message)


if __name__ == "__main__":
    Child().serve()
