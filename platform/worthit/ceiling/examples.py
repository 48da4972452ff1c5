"""Gets a pipeline's examples from the DATA that a user names."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from worthit.ceiling.contracts import Example, Pipeline
from worthit.errors import InputError

T = TypeVar("T")


def examples_of(pipeline: Pipeline, data: str | os.PathLike[str] | Iterable[Any]) -> Iterable[Any]:
    """From a path, through the pipeline's own `load` or as JSON Lines. Examples themselves are passed through."""
    if not isinstance(data, str | os.PathLike):
        return data
    path = Path(data).expanduser()
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if pipeline.load:
        return pipeline.load(path)
    return list(read_records(path, lambda row: Example(row["input"], row["truth"], str(row.get("name", "")))))


def sampled(examples: Iterable[T], count: int, seed: int = 0) -> list[T]:
    """A fair sample of at most `count`, in their order. Only that many are held at a time."""
    random, numbered = Random(seed), enumerate(examples)
    kept = list(islice(numbered, count))
    for number, example in numbered:
        if (place := random.randint(0, number)) < count:
            kept[place] = number, example
    return [example for _, example in sorted(kept, key=lambda each: each[0])]


def read_records(path: Path, convert: Callable[[dict[str, Any]], T]) -> Iterator[T]:
    """Converts each line's object. A KeyError, TypeError or ValueError is reported with its line."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield _converted(line, convert, f"{path}, line {number}")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path} as JSON Lines in UTF-8: {error}.") from error


def _converted(line: str, convert: Callable[[dict[str, Any]], T], place: str) -> T:
    try:
        record = json.loads(line)
        if not isinstance(record, dict):
            raise TypeError(f"each line must be an object, but got {line.strip()[:60]}")
        return convert(record)
    except KeyError as error:
        raise InputError(f"{place}: the key {error} is missing.") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{place} is not one JSON object: {error.msg}.") from error
    except (TypeError, ValueError) as error:
        raise InputError(f"{place}: {error}.") from error
