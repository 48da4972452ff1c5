"""Runs trials in a child process, which can be ended even while it sleeps or is inside C code."""

from __future__ import annotations

import contextlib
import math
import pickle
import queue
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any

from worthit import registry
from worthit.errors import WorthitError
from worthit.experiments.running import Job, run_job
from worthit.experiments.trial import Trial, TrialContext, TrialResult
from worthit.workspace import start_child

if TYPE_CHECKING:
    from worthit.experiments.task import LearningTask

# How long an idle child is given to run its exit handlers.
_PARTING_SECONDS = 2.0
# The processes that wait for a trial, under the name of the run that owns them.
_idle: dict[str, list[TrialProcess]] = {}


def start_process(owner: str, learning: LearningTask, trials: Sequence[Trial]) -> None:
    """Gets a process ready. It serves one trial after another, until `end_processes`."""
    _idle.setdefault(owner, []).append(TrialProcess(learning, trials))


def end_processes(owner: str) -> None:
    for process in _idle.pop(owner, ()):
        process.close()


def run_anywhere(owner: str, learning: LearningTask, job: Job, context: TrialContext) -> TrialResult:
    """In a child process if the job may have to be ended, and otherwise in this one."""
    if not job.needs_process:
        return run_job(learning, job, context)
    try:
        process = _idle.setdefault(owner, []).pop()
    except IndexError:
        process = TrialProcess(learning, [job.trial])
    try:
        return process.run(job, context)
    finally:
        if process.is_running:
            _idle.setdefault(owner, []).append(process)


def read_messages(pipe: IO[bytes], deliver: Callable[[bytes | None], object]) -> None:
    """Delivers what `send` wrote to the pipe, and None once it has closed."""
    with pipe, contextlib.suppress(OSError):
        while size := int.from_bytes(pipe.read(8)):
            if len(message := pipe.read(size)) == size:
                deliver(message)
    deliver(None)


def send(pipe: IO[bytes], *message: Any) -> None:
    import cloudpickle

    content = cloudpickle.dumps(message)
    pipe.write(len(content).to_bytes(8))
    pipe.write(content)
    pipe.flush()


class TrialProcess:
    """Its other end is `worthit.experiments.child`."""

    def __init__(self, learning: LearningTask, trials: Sequence[Trial]) -> None:
        self._child = start_child("worthit.experiments.child")
        self._messages: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._is_busy = True
        threading.Thread(
            target=read_messages, args=(self._child.stdout, self._messages.put), daemon=True
        ).start()
        self._load(learning, trials)

    @property
    def is_running(self) -> bool:
        return self._child.poll() is None

    def _load(self, learning: LearningTask, trials: Sequence[Trial]) -> None:
        scripts = [(one.kind, one.cls) for one in registry.available() if one.origin == "script"]
        try:
            self._send(sys.path, registry.loaded_files())
            self._send(learning, trials, [(kind, cls) for kind, cls in scripts if kind != "experiment"])
            kind, *content = self._receive(math.inf)
        except BaseException:
            self.close()
            raise
        if kind == "failed":
            self.close()
            raise content[0]
        self._is_busy = False

    def run(self, job: Job, context: TrialContext) -> TrialResult:
        started, history = time.time(), None
        limit = min(job.cutoff, started + job.timeout)
        self._send(job, TrialContext(executor=context.executor, folder=context.folder), limit)
        self._is_busy = True
        try:
            while (message := self._receive(limit))[0] in ("progress", "point"):
                if message[0] == "point":
                    context.add_point(*message[1:])
                else:
                    history = message[2] or history
                    context.on_progress(*message[1:])
            self._is_busy = False
        except queue.Empty:
            if limit < job.cutoff:
                raise WorthitError(f"The trial was ended at its timeout of {job.timeout:g} s.") from None
            reason, seconds = "Stopped, since its share of the budget was spent.", time.time() - started
            return replace(TrialResult.stopped_for(reason, seconds, history, context.curves), elapsed=seconds)
        finally:
            if self._is_busy:
                self.close()
        if message[0] == "failed":
            raise message[1]
        return message[1]

    def close(self) -> None:
        """Ends the child, with whatever it has started."""
        import psutil

        family: list[Any] = []
        with contextlib.suppress(psutil.Error):
            family = psutil.Process(self._child.pid).children(recursive=True) if self.is_running else []
        assert self._child.stdin
        with contextlib.suppress(Exception):
            self._child.stdin.close()
            self._child.wait(0 if self._is_busy else _PARTING_SECONDS)
        for process in (self._child, *family):
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._child.wait()

    def _send(self, *message: Any) -> None:
        assert self._child.stdin
        try:
            send(self._child.stdin, *message)
        except OSError:
            raise self._death() from None
        except (TypeError, pickle.PicklingError) as error:
            raise WorthitError(
                f"With a budget or a timeout, a trial runs in another process, but it cannot be sent there: {error}. "
                "Make that object inside the function."
            ) from None

    def _receive(self, limit: float) -> tuple[Any, ...]:
        """Raises queue.Empty at the limit, even if a trial that never ends still has things to say."""
        while (left := limit - time.time()) > -1:
            try:
                # On Windows, Ctrl-C acts only between two waits.
                message = self._messages.get(timeout=min(max(left, 0), 0.5))
            except queue.Empty:
                if time.time() >= limit:
                    raise
                continue
            if message is None:
                raise self._death()
            return pickle.loads(message)
        raise queue.Empty

    def _death(self) -> WorthitError:
        return WorthitError(
            f"The trial's process died with exit code {self._child.wait()}: it crashed, or ran out of memory."
        )
