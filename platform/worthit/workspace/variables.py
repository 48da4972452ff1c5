"""Environment variables that hold only for a block, so that a Python call leaves its caller's as they were."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_lock = threading.Lock()
_blocks: dict[object, Mapping[str, str]] = {}
_originals: dict[str, str | None] = {}


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets variables for the block. Blocks may nest, or overlap in several threads."""
    with _lock:
        for name in variables:
            _originals.setdefault(name, os.environ.get(name))
        _blocks[key := object()] = variables
        os.environ.update(variables)
    try:
        yield
    finally:
        with _lock:
            del _blocks[key]
            for name in variables:
                held = [block[name] for block in _blocks.values() if name in block]
                if (value := held[-1] if held else _originals.pop(name)) is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
