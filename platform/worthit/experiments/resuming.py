"""Keeps a run's finished trials until the run ends, so that an interrupted one goes on with the rest."""

import contextlib
import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from worthit.errors import WorthitError
from worthit.experiments.trial import Trial, TrialResult
from worthit.findings import Finding
from worthit.storage import load_folder, save_folder, to_jsonable
from worthit.training import History
from worthit.workspace import Workspace

_FORMAT, _VERSION = "trial", 2
_PROPOSALS = "proposals.jsonl"


def stamps_of(texts: Iterable[object]) -> dict[str, str]:
    """The size and time of each file that one of these names."""
    stamps = {}
    for text in texts:
        with contextlib.suppress(OSError, ValueError):
            if isinstance(text, str) and Path(text).is_file():
                status = Path(text).stat()
                stamps[text] = f"{status.st_size} {status.st_mtime_ns}"
    return stamps


@dataclass(frozen=True)
class SweepFolder:
    """One folder for each trial and seed, which holds its checkpoints and then its result."""

    path: Path

    @classmethod
    @contextlib.contextmanager
    def claimed(cls, workspace: Workspace, key: str) -> "Iterator[SweepFolder]":
        """The folder for one key of data, options and code. It is deleted if the block ends normally."""
        lock, sweeps = workspace.lock(f"sweep-{key}"), workspace.folder("sweeps")
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=0)
        if not lock.is_locked:
            # The same sweep is running in another process.
            with tempfile.TemporaryDirectory(dir=sweeps) as scratch:
                yield cls(Path(scratch))
            return
        try:
            (sweeps / key).mkdir(exist_ok=True)
            yield cls(sweeps / key)
            shutil.rmtree(sweeps / key, ignore_errors=True)
        finally:
            with contextlib.suppress(OSError):
                (sweeps / key).rmdir()
            with contextlib.suppress(OSError):
                Path(lock.lock_file).unlink()
            lock.release()

    def folder(self, trial: Trial, seed: int) -> Path | None:
        """None on a worker that cannot see the workspace. The folder itself is made by whatever first writes to it."""
        name = hashlib.sha256(f"{trial.name} {seed}".encode()).hexdigest()[:16]
        return self.path / name if self.path.is_dir() else None

    def keep(self, trial: Trial, seed: int, result: TrialResult) -> None:
        if not (folder := self.folder(trial, seed)):
            return
        content = {
            "history": vars(result.history),
            "verdict": result.verdict,
            "findings": to_jsonable(result.findings),
            "metrics": result.metrics,
            "curves": result.curves,
            "inputs": result.inputs,
            "path": {"losses": result.losses, "elapsed": result.elapsed, "stopped": result.stopped},
        }
        arrays = None if result.predictions is None else {"predictions": result.predictions}
        save_folder(folder, _FORMAT, _VERSION, content, arrays)

    def finished(self, trial: Trial, seed: int) -> TrialResult | None:
        """The result that was kept. None if there is none, or it is damaged: running it again gives the same."""
        if not (folder := self.folder(trial, seed)):
            return None
        try:
            content, arrays = load_folder(folder, _FORMAT, _VERSION)
        except WorthitError:
            return None
        if not stamps_of(content["inputs"]).items() <= content["inputs"].items():
            return None
        return TrialResult(
            History(**content["history"]),
            content["verdict"],
            tuple(Finding(**finding) for finding in content["findings"]),
            content["metrics"],
            arrays.get("predictions"),
            curves=content["curves"],
            **content["path"],
        )

    def note_proposal(self, template: Trial, values: Mapping[str, float], seconds_spent: float) -> None:
        """Adds to the record of a search, from which an interrupted one goes on."""
        with (self.path / _PROPOSALS).open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps([template.name, values, seconds_spent]))

    def proposals(self) -> list[tuple[str, dict[str, float], float]]:
        """Each template's name, with the values that were proposed and the seconds spent by then."""
        file, found = self.path / _PROPOSALS, []
        for line in file.read_bytes().splitlines() if file.exists() else ():
            # A kill may have cut a line short.
            with contextlib.suppress(ValueError):
                found.append(tuple(json.loads(line)))
        return found
