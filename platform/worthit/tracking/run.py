"""Writes one MLflow run: in batches, by explicit id, with keys and numbers that MLflow keeps as they are."""

import hashlib
import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple

from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

from worthit import registry
from worthit.findings import Finding
from worthit.reporting import escape_markdown, thinned
from worthit.storage import to_jsonable
from worthit.tracking.store import Store, despite_a_rival
from worthit.workspace import redact

Status = Literal["FINISHED", "FAILED", "KILLED"]

# MLflow's UI samples a longer curve down to this, and spikes vanish.
CURVE_POINTS = 320
_LONGEST_VALUE = 5000


class LogBatch(NamedTuple):
    """What is logged, as MLflow will keep it. A metric is its key, step and value."""

    metrics: list[tuple[str, int, float]]
    params: dict[str, str]
    tags: dict[str, str]

    @classmethod
    def of(
        cls,
        params: Mapping[str, object] | None = None,
        metrics: Mapping[str, float | None] | None = None,
        tags: Mapping[str, object] | None = None,
        curves: Mapping[str, tuple[Any, Any]] | None = None,
        step: int = 0,
        points: int = CURVE_POINTS,
    ) -> "LogBatch":
        numbers = [(safe_key(key), step, y) for key, y in (metrics or {}).items() if y is not None]
        for name, (steps, values) in (curves or {}).items():
            key = safe_key(name)
            numbers += [(key, steps[index], values[index]) for index in thinned(steps, values, points)]
        texts = (
            {safe_key(key): as_text(value) for key, value in (given or {}).items() if value is not None}
            for given in (params, tags)
        )
        return cls([(key, int(x), float(y)) for key, x, y in numbers if math.isfinite(y)], *texts)


@dataclass(frozen=True)
class Run:
    """A run that is being written. It is safe to use from several threads."""

    store: Store
    id: str
    experiment_id: str

    @classmethod
    def start(
        cls,
        store: Store,
        experiment_id: str,
        name: str,
        tags: Mapping[str, object] | None = None,
        seconds_ago: float = 0,
    ) -> "Run":
        texts = {safe_key(key): as_text(value) for key, value in (tags or {}).items()}
        started = now() - round(1000 * seconds_ago)
        created = store.client.create_run(experiment_id, started, texts, as_text(name)[:250])
        return cls(store, created.info.run_id, experiment_id)

    def child(self, name: str, tags: Mapping[str, object] | None = None, seconds_ago: float = 0) -> "Run":
        """Starts a run under this one. `seconds_ago` dates it back, for work that is already done."""
        tags = {**(tags or {}), "mlflow.parentRunId": self.id}
        return Run.start(self.store, self.experiment_id, name, tags, seconds_ago)

    def log(
        self,
        *,
        params: Mapping[str, object] | None = None,
        metrics: Mapping[str, float | None] | None = None,
        tags: Mapping[str, object] | None = None,
        curves: Mapping[str, tuple[Any, Any]] | None = None,
        step: int = 0,
        points: int = CURVE_POINTS,
    ) -> None:
        """Logs in one batch. A curve is (steps, values); numbers that are not finite are left out."""
        batch, moment = LogBatch.of(params, metrics, tags, curves, step, points), now()
        self.store.client.log_batch(
            self.id,
            [Metric(key, value, moment, at) for key, at, value in batch.metrics],
            [Param(*item) for item in batch.params.items()],
            [RunTag(*item) for item in batch.tags.items()],
            synchronous=True,
        )

    def log_dataset(self, name: str, fingerprint: str) -> None:
        """Fills the Dataset column of MLflow's tables."""
        source = json.dumps({"uri": as_text(name)})
        dataset = Dataset(as_text(PurePath(name).name or name)[:250], fingerprint[:32], "local", source)
        despite_a_rival(lambda: self.store.client.log_inputs(self.id, [DatasetInput(dataset)]))

    def log_json(self, name: str, content: object, indent: int | None = 1) -> None:
        self.log_text(name, json.dumps(to_jsonable(content), indent=indent))

    def log_text(self, name: str, text: str) -> None:
        self.store.client.log_text(self.id, text, name)

    def log_file(self, path: Path, folder: str | None = None) -> None:
        """Copies a file, or a folder with its name, into the run's artifacts."""
        self.store.client.log_artifact(self.id, str(path), folder)

    def end(self, status: Status = "FINISHED") -> None:
        self.store.client.set_terminated(self.id, status)


def finding_tags(findings: Iterable[Finding]) -> dict[str, str]:
    """One tag for each code, so that runs can be filtered by what was found."""
    texts: dict[str, list[str]] = {}
    for finding in findings:
        texts.setdefault(f"finding.{finding.code}", []).append(str(finding))
    return {key: " ".join(sentences) for key, sentences in texts.items()}


def description_tag(paragraphs: Iterable[object], links: Mapping[str, str] | None = None) -> dict[str, str]:
    """The description on a run's page. MLflow reads it as Markdown, so users' text is escaped.

    The links, by their titles, follow the first paragraph.
    """
    escaped = [escape_markdown(redact(str(text))) for text in paragraphs]
    if links:
        escaped.insert(1, " · ".join(f"[{title}]({url})" for title, url in links.items()))
    return {"mlflow.note.content": "\n\n".join(escaped)}


def plugin_tags(plugins: Iterable[object]) -> dict[str, str]:
    """Each plugin's package, version and code hash."""
    tags: dict[str, str] = {}
    for plugin in map(registry.describe, plugins):
        key = f"plugin.{plugin.kind}.{plugin.name}"
        tags |= {
            f"{key}.package": plugin.package,
            f"{key}.version": plugin.version,
            f"{key}.hash": plugin.code_hash,
        }
    return tags


def safe_key(text: str) -> str:
    """The text if MLflow takes it as a key, else the nearest one that it takes. Different texts stay different."""
    parts = [re.sub(r"[^\w .-]|^\.", "_", part) or "_" for part in text.replace("@", "_at_").split("/")]
    key = "/".join(parts)
    if key == text.replace("@", "_at_") and len(key) <= 250:
        return key
    return f"{key[:240]}_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:6]}"


def as_text(value: object) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return redact(text)[:_LONGEST_VALUE]


def now() -> int:
    return round(1000 * time.time())
