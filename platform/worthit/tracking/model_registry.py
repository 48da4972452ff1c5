"""Named models, their versions, and which one is champion."""

import contextlib
import tempfile
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.file_utils import local_file_uri_to_path

from worthit import workspace
from worthit.errors import InputError, WorthitError, unknown
from worthit.storage import StoredModel, load_model
from worthit.tracking.logged_models import log_model
from worthit.tracking.records import CHAMPION, NamedModel, Registration, Version
from worthit.tracking.references import INSIDE_PYFUNC, parse_reference
from worthit.tracking.run import Run
from worthit.tracking.settings import has_store
from worthit.tracking.store import Store, open_store, unless_it_exists

if TYPE_CHECKING:
    from worthit.experiments import Judge, Reference

_LINEAGE_TAG = "worthit.champions"
_LINEAGE_KEPT = 500
_DECISION_TAG, _PROMOTED_TAG = "worthit.decision", "worthit.promoted_by"
_REFERENCE = "reference"


def open_registry(wanted: str) -> "ModelRegistry":
    """The registry in which to look for a model, without making a workspace where there is none."""
    if not has_store():
        raise InputError(
            f"There is no model {wanted!r}: the workspace {workspace.current().root} has no runs yet."
        )
    return ModelRegistry(open_store())


class ModelRegistry:
    """MLflow's registry, with the champion rule."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.client = store.client

    def add_version(
        self, name: str, model: StoredModel, run: Run, reference: "Reference | None" = None
    ) -> int:
        """Adds a version, after all its files are written. It is not the champion until it is `settle`d."""
        if reference:
            # Beside the model and not in it: what is served has no need of its rows' labels.
            with tempfile.TemporaryDirectory() as scratch:
                reference.save(Path(scratch, _REFERENCE))
                run.log_file(Path(scratch, _REFERENCE))
        logged = log_model(model, run)
        tags = {"worthit.kind": model.kind, _DECISION_TAG: "its run did not finish"}
        with self.lock(name):
            with unless_it_exists():
                self.client.create_registered_model(name)
            created = self.client.create_model_version(
                name, logged.artifact_location, run.id, tags, model_id=logged.model_id
            )
        return int(created.version)

    def assess(self, name: str, version: int, kind: str, judge: "Judge | None") -> Registration:
        """Whether the version should be champion. The first is; so is any with no `judge`.

        `judge` is given the champion and its reference, or None for both, and returns the decision.
        """
        holder = self.champion(name)
        if judge is None:
            return Registration(name, version, True, version, "it is the latest", previous=holder)
        if holder is None:
            first = judge(None, None)
            reason = first.reason if first.promote else f"it is the first, though {first.reason}"
            doubtful = not first.promote and bool(first.numbers)
            return Registration(name, version, True, version, reason, first.numbers, doubtful)
        held = partial(Registration, name, version, False, holder, previous=holder)
        try:
            champion, reference = self.load(f"{name}/{holder}"), self.reference(f"{name}/{holder}")
        except WorthitError as error:
            return held(f"the champion could not be loaded for a comparison ({error})")
        if champion.kind != kind:
            return held(f"the champion is a model of another kind ({champion.kind})")
        decision = judge(champion, reference)
        entry = held(decision.reason, decision.numbers)
        return replace(entry, promoted=True, champion=version) if decision.promote else entry

    def settle(self, entry: Registration) -> None:
        """Carries out an assessment. Call it under the `lock`."""
        self.client.set_model_version_tag(entry.name, str(entry.version), _DECISION_TAG, entry.reason)
        if entry.promoted:
            self._set_champion(entry.name, [*self._lineage(entry.name), entry.version])

    def register(self, name: str, model: StoredModel, run: Run, judge: "Judge | None" = None) -> Registration:
        """Adds, assesses and settles a version in one go."""
        version = self.add_version(name, model, run)
        with self.lock(name):
            self.settle(entry := self.assess(name, version, model.kind, judge))
        return entry

    def metrics(self, wanted: str) -> dict[str, float]:
        """Those of the run that made a version."""
        run_id = self.client.get_model_version(*self.resolve(wanted)).run_id
        return dict(self.client.get_run(run_id).data.metrics) if run_id else {}

    def lock(self, name: str) -> Any:
        return self.store.workspace.lock(f"model {name}")

    def reference(self, wanted: str) -> "Reference | None":
        """What a version promised, and the rows that it knows. None if it was stored without that."""
        from worthit.experiments import Reference

        run_id = self.client.get_model_version(*self.resolve(wanted)).run_id
        if not run_id or not any(file.path == _REFERENCE for file in self.client.list_artifacts(run_id)):
            return None
        source = f"{self.client.get_run(run_id).info.artifact_uri}/{_REFERENCE}"
        return self._read(source, Reference.load)

    def champion(self, name: str) -> int | None:
        registered = self._find(name)
        return int(registered.aliases[CHAMPION]) if registered and CHAMPION in registered.aliases else None

    def promote(self, name: str, version: int) -> None:
        """Makes a version champion, whatever the rule said. It must load."""
        self.load(f"{name}/{version}")
        with self.lock(name):
            self.client.set_model_version_tag(name, str(version), _PROMOTED_TAG, "command")
            if self.champion(name) != version:
                self._set_champion(name, [*self._lineage(name), version])

    def rollback(self, name: str) -> int:
        """Gives the title back to the champion before this one, and returns its version."""
        with self.lock(name):
            existing = {version.version for version in self.versions(name)}
            earlier = [version for version in self._lineage(name)[:-1] if version in existing]
            if not earlier:
                raise InputError(
                    f"{name!r} has had no earlier champion. To choose a version, use: models promote."
                )
            self.load(f"{name}/{earlier[-1]}")
            self.client.set_model_version_tag(name, str(earlier[-1]), _PROMOTED_TAG, "command")
            self._set_champion(name, earlier)
        return earlier[-1]

    def models(self) -> list[NamedModel]:
        return [NamedModel.of(registered) for registered in all_pages(self.client.search_registered_models)]

    def versions(self, name: str) -> list[Version]:
        """Every version of a model, newest first."""
        champion = self._get(name).aliases.get(CHAMPION)
        # A filter cannot hold both kinds of quote.
        quoted = f'"{name}"' if "'" in name else f"'{name}'"
        condition = None if "'" in name and '"' in name else f"name = {quoted}"
        found = all_pages(self.client.search_model_versions, filter_string=condition)
        versions = [
            Version(
                name,
                int(entry.version),
                str(entry.version) == str(champion),
                entry.tags.get("worthit.kind", ""),
                datetime.fromtimestamp(entry.creation_timestamp / 1000, UTC),
                entry.run_id,
                entry.tags.get("worthit.decision", ""),
            )
            for entry in found
            if entry.name == name
        ]
        return sorted(versions, key=lambda version: -version.version)

    def load(self, reference: str) -> Any:
        name, version = self.resolve(reference)
        return self._read(
            f"{self.client.get_model_version_download_uri(name, version)}/{INSIDE_PYFUNC}", load_model
        )

    def _read(self, source: str, load: Callable[[Path], Any]) -> Any:
        if source.startswith(("file:", "/")):
            return load(Path(local_file_uri_to_path(source)))
        with tempfile.TemporaryDirectory() as folder:
            repository = get_artifact_repository(source, tracking_uri=self.store.uri)
            return load(Path(repository.download_artifacts("", folder)))

    def resolve(self, reference: str) -> tuple[str, str]:
        name, separator, which = parse_reference(reference)
        aliases = self._get(name).aliases
        if separator == "@":
            if which not in aliases:
                raise unknown(f"alias of {name}:", which, aliases)
            return name, str(aliases[which])
        numbers = [str(version.version) for version in self.versions(name)]
        if which not in numbers:
            raise unknown(f"version of {name}:", which, numbers)
        return name, which

    def _find(self, name: str) -> RegisteredModel | None:
        try:
            return self.client.get_registered_model(name)
        except MlflowException as error:
            if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                return None
            raise

    def _get(self, name: str) -> RegisteredModel:
        if registered := self._find(name):
            return registered
        raise unknown("model name", name, [model.name for model in self.models()])

    def _lineage(self, name: str) -> list[int]:
        """The champions so far. The last is whoever holds the alias, which can also be moved in MLflow's UI."""
        registered = self._get(name)
        lineage = [int(version) for version in registered.tags.get(_LINEAGE_TAG, "").split()]
        holder = [int(registered.aliases[CHAMPION])] if CHAMPION in registered.aliases else []
        return lineage if lineage[-1:] == holder else lineage + holder

    def _set_champion(self, name: str, lineage: list[int]) -> None:
        self.client.set_registered_model_alias(name, CHAMPION, str(lineage[-1]))
        # The alias has moved, so nothing may fail now. `_lineage` adds its holder if this is lost.
        with contextlib.suppress(Exception):
            self.client.set_registered_model_tag(
                name, _LINEAGE_TAG, " ".join(map(str, lineage[-_LINEAGE_KEPT:]))
            )


def all_pages(search: Callable[..., Any], **query: Any) -> list[Any]:
    """Everything that one of MLflow's paged searches finds."""
    page = search(**query, max_results=1000)
    found = list(page)
    while page.token:
        page = search(**query, max_results=1000, page_token=page.token)
        found += page
    return found
