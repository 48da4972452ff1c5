"""One digest of all that a run stands on, to tell whether any of it has changed."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from worthit import ceiling, data


def fingerprint(sources: Iterable[object]) -> str:
    """A `Path` stands for the content of a file or folder, and anything else for its own."""
    digest = hashlib.sha256()
    for source in sources:
        if not isinstance(source, Path):
            digest.update(ceiling.Value.of(source).digest)
        elif source.is_dir():
            for file in sorted(source.rglob("*")):
                # A workspace is hidden, and may lie among the data.
                if file.is_file() and not any(part[0] == "." for part in file.relative_to(source).parts):
                    digest.update(os.fsencode(file.relative_to(source)) + data.file_digest(file))
        else:
            digest.update(data.file_digest(source) if source.is_file() else b"absent")
    return digest.hexdigest()[:32]
