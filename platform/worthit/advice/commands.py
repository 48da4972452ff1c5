"""A user's setup as a command that can be pasted, or as an experiment file."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from worthit.arguments import one_or_many, quoted


@dataclass(frozen=True)
class Command:
    """`options` are a flow's keywords, as text, numbers or lists of them. Those that are None are left out."""

    data: str
    options: Mapping[str, Any] = field(default_factory=dict)

    def line(self, verb: str, data: object = None, **changes: Any) -> str:
        """Such as `line("train", model="boosted")`. It is quoted for this system's shell."""
        words = ["worthit", *verb.split(), _not_an_option(str(data or self.data))]
        for key, value in self._changed(changes):
            flag = key.replace("_", "-")
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words += [word for one in one_or_many(value) for word in (f"--{flag}", str(one))]
        return quoted(*words)

    def experiment(self, flow: str, schedule: Mapping[str, str], **changes: Any) -> str:
        """The TOML of a scheduled experiment. Its paths are absolute, so the file can lie anywhere."""
        options = {"flow": flow, "data": str(Path(self.data).absolute()), **dict(self._changed(changes))}
        for key in ("validation", "items"):
            if key in options and (file := Path(str(options[key]))).exists():
                options[key] = str(file.absolute())
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in options.items()]
        return "\n".join(
            [*lines, "", "[schedule]", *(f'{key} = "{value}"' for key, value in schedule.items()), ""]
        )

    def _changed(self, changes: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        return (
            (key, value) for key, value in {**self.options, **changes}.items() if value not in (None, [], ())
        )


def _not_an_option(path: str) -> str:
    return f".{os.sep}{path}" if path.startswith("-") else path
