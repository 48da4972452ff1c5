"""Feedback for an online model: on disk before it is acknowledged, and then learned into a new version."""

import gc
import math
import threading
import time

import msgspec

from worthit import online, tracking, workspace
from worthit.data import past_limit
from worthit.errors import InputError
from worthit_flows.serving.bodies import FeedbackRequest
from worthit_flows.serving.champion import Champion


class Learning:
    """Learns when there is something to learn, but no sooner than `seconds` after the last time.

    `wait` is the window for late labels, if the stream has none yet.
    """

    def __init__(self, champion: Champion, seconds: float, wait: str) -> None:
        self._champion, self._seconds, self._wait = champion, seconds, wait
        self._feedback: online.Feedback | None = None
        if champion.served.model.kind == "online":
            self._opened()
            # Then the first feedback does not wait for MLflow's import, and no collection scans it.
            with workspace.quick_imports():
                tracking.open_store()
        # Feedback's own lock is between processes, and waits by sleeping.
        self._lock = threading.Lock()
        self._learned_at = -math.inf

    def record(self, request: FeedbackRequest) -> None:
        if request.event is None and request.event_id is None:
            raise InputError("event: give it, or the event_id of one that is waiting for its label.")
        # The learner would set it aside, long after it was acknowledged.
        if (size := len(msgspec.json.encode(request.event))) > online.MAX_FEATURES:
            raise past_limit("event: it", size, online.MAX_FEATURES, "bytes", "Shorten it.")
        with self._lock:
            feedback = self._opened()
            try:
                feedback.record(request.event, request.label, event_id=request.event_id)
            except InputError as error:
                raise InputError(f"label: {error}") from None

    def learn(self, now: bool = False) -> None:
        if self._champion.served.model.kind != "online":
            return
        with self._lock:
            feedback = self._opened()
        if (now or time.monotonic() - self._learned_at >= self._seconds) and feedback.is_due():
            try:
                feedback.learn(register=True)
            finally:
                self._learned_at = time.monotonic()
                # An exception that is caught in registering keeps the last model in a cycle, with all its weights.
                gc.collect()

    def _opened(self) -> "online.Feedback":
        self._feedback = self._feedback or online.Feedback(self._champion.served.located.name, self._wait)
        return self._feedback
