"""One trial as an MLflow run: its curves while it runs, and its outcome when it ends."""

import time
import traceback
from collections.abc import Mapping
from typing import TYPE_CHECKING

from worthit.tracking.run import Run, description_tag, finding_tags
from worthit.workspace import redact

if TYPE_CHECKING:
    from worthit.experiments import TrialResult
    from worthit.training import History

# Curves are sent no more often than this, and no more often than keeps sending under its share of the trial's time.
_LEAST_SECONDS, _SHARE_OF_TIME = 2.0, 0.03
_LIVE_POINTS = 16


class TrialLog:
    """The run is made when it is first needed, so a quick trial costs one write at its end."""

    def __init__(
        self, parent: "Run | TrialLog", name: str, params: Mapping[str, object], tags: Mapping[str, object]
    ) -> None:
        self.parent, self.name, self.params, self.tags = parent, name, params, tags
        self._run: Run | None = None
        self._started: float | None = None
        self._due = 0.0
        self._sent: dict[str, int] = {}

    def start(self) -> None:
        self._started = time.monotonic()
        self._due = self._started + _LEAST_SECONDS

    def run(self, seconds_ago: float = 0) -> Run:
        if self._run is None:
            seconds_ago = seconds_ago if self._started is None else time.monotonic() - self._started
            parent = self.parent.run(seconds_ago) if isinstance(self.parent, TrialLog) else self.parent
            self._run = parent.child(self.name, self.tags, seconds_ago)
        return self._run

    def live(self, history: "History") -> None:
        """Sends the points that are new, if that is due."""
        if (now := time.monotonic()) < self._due:
            return
        self.run().log(
            params=None if self._sent else self.params, curves=self._new(history), points=_LIVE_POINTS
        )
        self._due = time.monotonic() + max(_LEAST_SECONDS, (time.monotonic() - now) / _SHARE_OF_TIME)

    def finish(self, result: "TrialResult", metrics: Mapping[str, float | None] | None = None) -> None:
        history, run = result.history, self.run(result.metrics["seconds"])
        used = {
            "used.optimizer": history.optimizer or None,
            "used.lr": history.lr,
            "used.epochs": history.epochs,
        }
        tags = {"worthit.verdict": result.verdict, "worthit.action": result.findings[0].action or None}
        seconds = {f"executor/{part}_seconds": value for part, value in history.executor_seconds.items()}
        run.log(
            params={**self.params, **used},
            metrics={**result.metrics, **seconds, **(metrics or {})},
            tags=tags | description_tag(result.findings) | finding_tags(result.findings),
            curves=self._new(history) | result.curves,
        )
        run.log_json("history.json", history, indent=None)
        for file in (
            sorted(result.artifacts.iterdir()) if result.artifacts and result.artifacts.is_dir() else ()
        ):
            run.log_file(file)
        run.end()

    def fail(self, error: Exception, cause: str) -> None:
        run = self.run()
        run.log(params=self.params, tags={"worthit.error": cause})
        run.log_text("traceback.txt", redact("".join(traceback.format_exception(error))))
        run.end("FAILED")

    def _new(self, history: "History") -> dict[str, tuple[list[int], list[float]]]:
        """Curves against examples seen, so that optimizers overlay fairly."""
        windows = [history.cost_window * count for count in range(1, len(history.running_cost) + 1)]
        curves = {
            "train/loss": (history.examples, history.train_loss),
            "validation/loss": (history.examples, history.validation_loss),
            "train/seconds": (history.examples, history.seconds),
            "train/running_cost": (windows, history.running_cost),
        }
        new = {}
        for key, (steps, values) in curves.items():
            new[key] = steps[self._sent.get(key, 0) : len(values)], values[self._sent.get(key, 0) :]
            self._sent[key] = len(values)
        return new
