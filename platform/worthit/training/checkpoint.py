"""Saves a run's state now and then, so that the same command can go on after any interruption."""

import json
import zipfile
from pathlib import Path
from time import monotonic

import numpy as np

from worthit.errors import InputError
from worthit.storage import replacing
from worthit.training.history import Progress, State

FORMAT_VERSION = 1

# Saving is put off further where it would take more than this share of the run.
_SHARE_OF_TIME = 0.05


class Checkpoint:
    """One file, replaced whole. Its name should hold a hash of the data, options and code.

    checkpoint = Checkpoint(path)
    fitted = fit(model, optimizer, source, state=checkpoint.load(), on_progress=checkpoint.save)
    checkpoint.clear()
    """

    def __init__(self, path: Path, every: float = 2.0) -> None:
        self.path = path
        self.every = every
        self._due = monotonic() + every

    def load(self) -> State | None:
        """The saved state. None if there is none, or it is damaged: starting again gives the same result."""
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                header = json.loads(stored["header"].tobytes())
                if header["version"] <= FORMAT_VERSION:
                    arrays = {name: stored[f"arr_{index}"] for index, name in enumerate(header["arrays"])}
                    return State(arrays, header["values"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None
        raise InputError(f"The checkpoint {self.path} is from a newer worthit. Upgrade, or delete it.")

    def save(self, progress: Progress) -> None:
        """Saves the state if that is due."""
        started = monotonic()
        if started < self._due:
            return
        state = progress.state()
        header = json.dumps({"version": FORMAT_VERSION, "arrays": list(state.arrays), "values": state.values})
        with replacing(self.path) as partial, partial.open("wb") as file:
            np.savez(file, *state.arrays.values(), header=np.frombuffer(header.encode(), np.uint8))
        self._due = monotonic() + max(self.every, (monotonic() - started) / _SHARE_OF_TIME)

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)
