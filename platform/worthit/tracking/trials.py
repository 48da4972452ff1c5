"""One trial as an MLflow run: its curves while it runs, and its outcome when it ends."""

import contextlib
import json
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from worthit.storage import to_jsonable
from worthit.tracking import bulk
from worthit.tracking.run import CURVE_POINTS, Run, Status, description_tag, finding_tags, plugin_tags
from worthit.workspace import redact

if TYPE_CHECKING:
    from worthit.experiments import Curves, TrialResult
    from worthit.training import History

# Curves are sent no more often than this, and no more often than keeps sending under its share of the trial's time.
_LEAST_SECONDS, _SHARE_OF_TIME = 1.0, 0.03
_LIVE_POINTS = 16


class TrialLog:
    """The run is made when it is first needed, so a quick trial costs one write at its end.

    While the trial runs, `history` and `curves` are its own, growing ones.
    """

    def __init__(
        self, parent: "Run | TrialLog", name: str, params: Mapping[str, object], tags: Mapping[str, object]
    ) -> None:
        self.parent, self.name, self.params, self.tags = parent, name, params, tags
        self.history: History | None = None
        self.curves: Curves = {}
        self.started: float | None = None
        self._run: Run | None = None
        self._sent: dict[str, int] = {}
        self._points_sent = 0

    def run(self, seconds_ago: float = 0) -> Run:
        if self._run is None:
            self._write(seconds_ago)
        assert self._run
        return self._run

    def log(
        self,
        metrics: Mapping[str, float | None],
        tags: Mapping[str, object],
        files: Mapping[str, object] | None = None,
    ) -> None:
        """Adds what is only known once other trials have ended. `files` are stored as JSON."""
        texts = {name: json.dumps(to_jsonable(content), indent=1) for name, content in (files or {}).items()}
        self._write(metrics=metrics, tags=tags, texts=texts)

    def send_curves(self) -> None:
        if (curves := self._new_points()) or not self._run:
            self._write(curves=curves, points=_LIVE_POINTS)
            self._points_sent += min(
                max((len(steps) for steps, _ in curves.values()), default=0), _LIVE_POINTS
            )

    def finish(self, result: "TrialResult", artifacts: Path | None = None) -> None:
        history = self.history = result.history
        self.curves = result.curves
        used = {
            "used.optimizer": history.optimizer or None,
            "used.lr": history.lr,
            "used.epochs": history.epochs or None,
        }
        verdict = "stopped" if result.stopped else result.verdict
        tags: dict[str, object] = {
            "worthit.verdict": verdict,
            "worthit.action": result.findings[0].action or None,
        }
        seconds = {f"executor/{part}_seconds": value for part, value in history.executor_seconds.items()}
        self._end(
            "KILLED" if result.stopped else "FINISHED",
            {"history.json": json.dumps(to_jsonable(history))},
            artifacts,
            seconds_ago=result.elapsed or result.metrics["seconds"],
            params=used,
            # A curve's last point is its value, and one more at step 0 would spoil it.
            metrics={key: value for key, value in result.metrics.items() if key not in result.curves}
            | seconds,
            tags=tags | description_tag(result.findings) | finding_tags(result.findings),
        )
        for trial, outcome in result.children:
            tags = {key: value for key, value in self.tags.items() if key != "mlflow.runColor"}
            child = TrialLog(self, trial.name, trial.parameters, tags | plugin_tags(trial.plugins))
            if isinstance(outcome, Exception):
                child.fail(outcome, f"{type(outcome).__name__}: {outcome}")
            else:
                child.finish(outcome)

    def fail(self, error: Exception, cause: str, artifacts: Path | None = None) -> None:
        texts = {"traceback.txt": redact("".join(traceback.format_exception(error)))}
        self._end("FAILED", texts, artifacts, tags={"worthit.error": cause})

    def _end(self, status: Status, texts: Mapping[str, str], artifacts: Path | None, **content: Any) -> None:
        if self._run and self._run.store.is_local:
            # Whole curves are thinned better than their parts were.
            self._sent.clear()
        points = max(CURVE_POINTS - self._points_sent * bool(self._sent), _LIVE_POINTS)
        self._write(status=status, texts=texts, curves=self._new_points(), points=points, **content)
        for file in sorted(artifacts.iterdir()) if artifacts and artifacts.is_dir() else ():
            self.run().log_file(file)
        self.history, self.curves = None, {}

    def _write(self, seconds_ago: float = 0, **content: Any) -> None:
        if self._run:
            bulk.add_to(self._run, **content)
            return
        seconds_ago = seconds_ago if self.started is None else time.monotonic() - self.started
        parent = self.parent.run(seconds_ago) if isinstance(self.parent, TrialLog) else self.parent
        content["params"] = {**self.params, **content.get("params", {})}
        content["tags"] = {**self.tags, **content.get("tags", {})}
        self._run = bulk.child_of(parent, self.name, seconds_ago, **content)

    def _new_points(self) -> "Curves":
        """A history's curves are against examples seen, so that optimizers overlay fairly."""
        curves = dict(self.curves)
        if history := self.history:
            windows = [history.cost_window * count for count in range(1, len(history.running_cost) + 1)]
            curves |= {
                "train/loss": (history.examples, history.train_loss),
                "validation/loss": (history.examples, history.validation_loss),
                "train/seconds": (history.examples, history.seconds),
                "train/running_cost": (windows, history.running_cost),
            }
        new = {}
        for key, (steps, values) in curves.items():
            start, stop = self._sent.get(key, 0), min(len(steps), len(values))
            if start < stop:
                new[key], self._sent[key] = (steps[start:stop], values[start:stop]), stop
        return new


class LiveCurves:
    """Within its block, a thread sends the curves of the trial that is being watched, also while that is silent."""

    def __init__(self) -> None:
        self._lock, self._done = threading.Lock(), threading.Event()
        self._log: TrialLog | None = None
        self._due = 0.0

    def __enter__(self) -> None:
        self._done.clear()
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._thread.start()

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._thread.join()

    @contextlib.contextmanager
    def watching(self, log: TrialLog, curves: "Curves") -> Iterator[None]:
        with self._lock:
            log.curves, log.started = curves, time.monotonic()
            self._log, self._due = log, log.started + _LEAST_SECONDS
        try:
            yield
        finally:
            with self._lock:
                self._log = None

    def _send(self) -> None:
        while not self._done.wait(_LEAST_SECONDS / 4):
            with self._lock:
                if self._log and time.monotonic() >= self._due:
                    before = time.monotonic()
                    # If MLflow stays away, the trial's last write will say so.
                    with contextlib.suppress(Exception):
                        self._log.send_curves()
                    pause = max(_LEAST_SECONDS, (time.monotonic() - before) / _SHARE_OF_TIME)
                    self._due = time.monotonic() + pause
