"""The flow run in progress, and what its tasks can record in it."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from worthit import registry, reporting, tracking
from worthit.arguments import quoted
from worthit.findings import Finding
from worthit.registry.plugin import source_hash
from worthit.storage import StoredModel, write_text
from worthit.workspace import Workspace
from worthit_flows.runtime.addresses import flow_run_page, prefect_ui
from worthit_flows.runtime.fingerprints import fingerprint
from worthit_flows.runtime.invocation import Invocation
from worthit_flows.runtime.results import FlowResult, Unchanged

if TYPE_CHECKING:
    from worthit.experiments import Judge, Reference

ACTIVE: ContextVar["Session"] = ContextVar("worthit_session")
_PROMOTION_CODES = ("promotion-refused", "no-better-than-baseline")


class NothingChanged(BaseException):
    """Ends a flow early, past any `except Exception` in it."""

    def __init__(self, result: Unchanged) -> None:
        self.result = result


@dataclass
class Session:
    """`run` is the flow's parent run in MLflow."""

    flow: str
    name: str | None
    invocation: Invocation
    workspace: Workspace
    run: "tracking.Run"
    flow_run_id: str
    skip_unchanged: bool = False
    findings: list[Finding] = field(default_factory=list)
    report: Path | None = None
    registration: "tracking.Registration | None" = None
    output: Path | None = None
    tasks_started: int = 0
    _data: str = ""
    _assess: "Callable[[], tracking.Registration] | None" = None

    @property
    def options(self) -> Mapping[str, Any]:
        """The flow's options, as text and numbers."""
        return self.invocation.options

    def note(self, findings: Iterable[Finding]) -> None:
        """Adds findings. They reach the result, MLflow's tags and the run-finished hook."""
        self.findings += [finding for finding in findings if finding not in self.findings]

    def inputs(
        self,
        fingerprints: Iterable[str],
        plugins: Iterable[object],
        extra: str = "",
        output: Path | None = None,
    ) -> str:
        """Records what the run stands on, and returns one key for its data, options and code.

        Call it from the flow itself, before training: a run from an experiment file ends here if the last
        one had the same key. `extra` is anything else that decides the result. `output` is a file that the run
        writes, which must also still be as it was left.
        """
        self.output = output.expanduser().absolute() if output and self.name else None
        data = self._data = " ".join(fingerprints)
        tags = {**tracking.plugin_tags(plugins), "worthit.code": _own_code_hash()}
        text = json.dumps([self.flow, data, self.options, tags, extra], sort_keys=True)
        key = hashlib.sha256(text.encode()).hexdigest()[:32]
        self.run.log(tags={**tags, "worthit.data": data, "worthit.inputs": key})
        earlier = tracking.latest_result(self.run, self.flow, key) if self.skip_unchanged else None
        if earlier and self._still_stands(earlier):
            report = earlier["report"] and self.workspace.root / "reports" / Path(earlier["report"]).name
            self.report = report if report and report.exists() else None
            raise NothingChanged(Unchanged(earlier=earlier))
        return key

    def register(
        self, model: StoredModel, run: "tracking.Run | None" = None
    ) -> "tracking.Registration | None":
        """Stores the model in a run (by default the parent). If the flow has a name, it is the champion at once."""
        if self.name is None:
            tracking.log_model(model, run or self.run)
            return None
        self._record(tracking.ModelRegistry(self.run.store).register(self.name, model, run or self.run))
        return self.registration

    def propose(
        self,
        model: StoredModel,
        judge: "Judge",
        run: "tracking.Run | None" = None,
        reference: "Reference | None" = None,
    ) -> "tracking.Registration | None":
        """Like `register`, but `judge` decides, and the alias moves only once the flow has succeeded."""
        if self.name is None:
            return self.register(model, run=run)
        models = tracking.ModelRegistry(self.run.store)
        version = models.add_version(self.name, model, run or self.run, reference)
        self._assess = partial(models.assess, self.name, version, model.kind, judge)
        self._record(self._assess())
        return self.registration

    def publish(self, report: "reporting.Report") -> Path:
        """Writes the report into the workspace, and stores it and its plots in MLflow."""
        report.origin = self._origin()
        html = report.html()
        self.report = self.workspace.root / "reports" / f"{self.run.id}.html"
        write_text(self.report, html)
        self.run.log_text("report.html", html)
        with tempfile.TemporaryDirectory() as folder:
            for name, png in report.plots.items():
                (file := Path(folder) / f"{tracking.safe_key(name).replace('/', '-')}.png").write_bytes(png)
                self.run.log_file(file, "plots")
        return self.report

    def complete(self, result: FlowResult) -> None:
        """Fills in the result and ends the MLflow run. Last of all, a version that has won becomes champion."""
        self.note(result.findings)
        if self._assess is None or self.registration is None:
            self._end(result)
            return
        models = tracking.ModelRegistry(self.run.store)
        with models.lock(self.registration.name):
            if models.champion(self.registration.name) != self.registration.previous:
                self._record(self._assess())
            self._end(result)
            models.settle(self.registration)

    def _origin(self) -> "reporting.Origin":
        called, entry = self.invocation, self.registration
        ids = {
            "data fingerprint": self._data or None,
            "MLflow run": self.run.id,
            "Prefect flow run": self.flow_run_id,
        }
        return reporting.Origin(
            question=called.question(),
            data=called.data(),
            time=datetime.now().astimezone(),
            command=called.command(),
            folder=str(Path.cwd()),
            facts={**self.options, **ids, "worthit": metadata.version("worthit")},
            registered=str(entry or ""),
            usual_step=called.usual_step(),
        )

    def _record(self, entry: "tracking.Registration") -> None:
        self.registration = entry
        self.run.log(
            metrics={f"promotion/{key}": value for key, value in entry.numbers.items()},
            tags={
                "worthit.version": entry.version,
                "worthit.promoted": entry.promoted,
                "worthit.decision": entry,
            },
        )
        self.findings = [one for one in self.findings if one.code not in _PROMOTION_CODES]
        if not entry.promoted:
            action = f"To use it anyway: worthit models promote {quoted(entry.name)} {entry.version}"
            self.note([Finding(_PROMOTION_CODES[0], str(entry), action, entry.numbers)])
        elif entry.doubtful:
            action = "Check the target and the columns, or bring more rows, before relying on it."
            self.note([Finding(_PROMOTION_CODES[1], str(entry), action, entry.numbers)])

    def _end(self, result: FlowResult) -> None:
        result.flow_run_id, result.run_id, result.findings = self.flow_run_id, self.run.id, self.findings
        result.report, result.registration = self.report, self.registration
        stored = result.earlier if isinstance(result, Unchanged) else result.to_json()
        if self.output:
            stored = {**stored, "output_fingerprint": fingerprint([self.output])}
        self.run.log_json(tracking.RESULT_FILE, stored)
        promoted = [self.registration] if self.registration and self.registration.promoted else []
        paragraphs = [result.summary(), *promoted, *self.findings, self.invocation.command()]
        tags = {"worthit.outcome": result.summary(), **tracking.description_tag(paragraphs, self._links())}
        self.run.log(tags=tags | tracking.finding_tags(self.findings))
        self.run.end()

    def _links(self) -> dict[str, str]:
        """Those into MLflow are relative, so they hold wherever its UI is served."""
        run, paths = self.run, {}
        if self.report:
            paths["Report"] = tracking.run_page("", run.experiment_id, self.report.stem, "report.html")
        paths |= tracking.overlays(run.store, run.id, self.flow)
        if self.registration:
            paths["Registered model"] = tracking.model_page("", self.registration.name)
        links = {title: path.removeprefix("/") for title, path in paths.items()}
        if prefect := prefect_ui(self.workspace):
            links["Logs in Prefect"] = flow_run_page(prefect, self.flow_run_id)
        return links

    def _still_stands(self, earlier: Mapping[str, Any]) -> bool:
        """Not if a trial failed, since the fault may have passed, or if the model or the output is gone."""
        if self.output and earlier.get("output_fingerprint") != fingerprint([self.output]):
            return False
        if any(run.get("status") == "failed" for run in earlier.get("runs", ())):
            return False
        entry = earlier["registration"]
        return not entry or tracking.ModelRegistry(self.run.store).champion(entry["name"]) is not None


def current() -> Session:
    """The session of the flow that is running. A task on a Dask worker has none, and returns what it found."""
    return ACTIVE.get()


def _own_code_hash() -> str:
    """The training loop and the readers decide a result as much as the plugins do."""
    plugins = [plugin.code_hash for kind in ("reader", "check") for plugin in registry.available(kind)]
    own = source_hash(str(Path(tracking.__file__).parents[1]), str(Path(__file__).parents[1]))
    return hashlib.sha256("".join([own, *plugins]).encode()).hexdigest()[:16]
