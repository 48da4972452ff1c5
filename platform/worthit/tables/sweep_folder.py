"""Keeps a sweep's finished trials until the sweep ends, so that an interrupted one resumes with the rest."""

import contextlib
import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import Timeout

from worthit.errors import WorthitError
from worthit.findings import Finding
from worthit.storage import load_folder, replacing, save_folder, to_jsonable
from worthit.tables.model import load_predictor
from worthit.tables.trial import Trial, TrialResult
from worthit.training import Checkpoint, History
from worthit.workspace import Workspace

_FORMAT, _VERSION = "trial", 1


@dataclass(frozen=True)
class SweepFolder:
    """With no path it keeps nothing."""

    path: Path | None = None

    @classmethod
    @contextlib.contextmanager
    def claimed(cls, workspace: Workspace, key: str) -> "Iterator[SweepFolder]":
        """The folder for one key of data, options and code. It is deleted if the block ends normally."""
        lock = workspace.lock(f"sweep-{key}")
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=0)
        if not lock.is_locked:
            # The same sweep is running in another process.
            yield cls()
            return
        try:
            (path := workspace.root / "sweeps" / key).mkdir(parents=True, exist_ok=True)
            yield cls(path)
            shutil.rmtree(path, ignore_errors=True)
        finally:
            with contextlib.suppress(OSError):
                (workspace.root / "sweeps" / key).rmdir()
            Path(lock.lock_file).unlink(missing_ok=True)
            lock.release()

    def checkpoint(self, trial: Trial) -> Checkpoint | None:
        """Where a long trial saves its state while it runs. None on a worker that cannot see the workspace."""
        return Checkpoint(self.path / f"{_name(trial)}.npz") if self.path and self.path.is_dir() else None

    def keep(self, trial: Trial, result: TrialResult) -> None:
        if self.path is None:
            return
        content = {
            "history": asdict(result.history),
            "verdict": result.verdict,
            "findings": to_jsonable(result.findings),
            "metrics": result.metrics,
            "predictor": result.predictor is not None,
        }
        shutil.rmtree(folder := self.path / _name(trial), ignore_errors=True)
        with replacing(folder) as partial:
            save_folder(partial, _FORMAT, _VERSION, content)
            if result.predictor is not None:
                result.predictor.save(partial)
        folder.with_suffix(".npz").unlink(missing_ok=True)

    def finished(self, trials: list[Trial]) -> dict[Trial, TrialResult]:
        """The results that were kept. If any is damaged there are none, since only the best has its model."""
        folders = {trial: self.path / _name(trial) for trial in trials} if self.path else {}
        try:
            results = {trial: _load(folder) for trial, folder in folders.items() if folder.exists()}
        except WorthitError:
            return {}
        best = min(results.values(), key=lambda result: (result.loss, result.predictor is None), default=None)
        return results if best and (best.predictor or best.loss == float("inf")) else {}


def _load(folder: Path) -> TrialResult:
    content = load_folder(folder, _FORMAT, _VERSION)[0]
    return TrialResult(
        History(**content["history"]),
        content["verdict"],
        tuple(Finding(**finding) for finding in content["findings"]),
        content["metrics"],
        load_predictor(folder) if content["predictor"] else None,
    )


def _name(trial: Trial) -> str:
    return hashlib.sha256(trial.name.encode()).hexdigest()[:16]
