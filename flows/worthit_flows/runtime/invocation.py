"""How a flow was called: as a command that repeats it, as a name for its run, and as a question."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from worthit import registry
from worthit.arguments import quoted
from worthit_flows.runtime.questions import QUESTIONS, USUAL_STEPS

_GROUPS = r"^(ocr|recommender)-"
# A flow's leading parameters are its command's arguments, but for these.
_OPTIONS = ("target", "output")
_FLAGS = {"everyone": "--all", "n": "-n", "no-maximize": "--minimize"}
_INPUTS = ("data", "stream", "suite")
_SPECS = ("model", "optimizer", "pipeline", "experiment")
# How an option is recorded that was an object, such as a data frame.
_OBJECT = r"(?s)<.*>|[A-Z]\w*\(\w+=.*"


@dataclass(frozen=True)
class Invocation:
    """`options` are all of the flow's, as text and numbers. `given` are those that differ from their defaults."""

    flow: str
    options: Mapping[str, Any]
    given: Mapping[str, Any]
    arguments: tuple[str, ...]
    function: str

    @classmethod
    def of(cls, flow: str, function: Callable[..., Any], options: Mapping[str, Any]) -> "Invocation":
        parameters = inspect.signature(function).parameters
        given = {key: value for key, value in options.items() if value not in (None, parameters[key].default)}
        leading = [key for key, one in parameters.items() if one.kind != one.KEYWORD_ONLY]
        arguments = tuple(key for key in leading if key not in _OPTIONS)
        return cls(flow, options, given, arguments, function.__name__)

    def question(self) -> str:
        texts = {key: _text(value) for key, value in self.options.items()}
        if re.fullmatch(r"-?\d+", texts.get("target", "")):
            texts["target"] = f"column {texts['target']}"
        return QUESTIONS.get(self.flow, "").format_map(texts) or f"What does the flow {self.flow} find?"

    def usual_step(self) -> str:
        return USUAL_STEPS.get(self.flow, "")

    def data(self) -> str:
        """What was read, as it was named."""
        return next((_text(self.given[key]) for key in _INPUTS if key in self.given), "")

    def command(self) -> str:
        """A Python call where the flow has no command, or was given objects that a command cannot name."""
        words = [str(one) for value in self.given.values() for one in _listed(value)]
        if self.flow not in QUESTIONS or any(re.fullmatch(_OBJECT, word) for word in words):
            return f"{self.function}({', '.join(f'{key}={value!r}' for key, value in self.given.items())})"
        here = Path.cwd().resolve()
        plugins = [
            one.relative_to(here) if one.is_relative_to(here) else one for one in registry.loaded_files()
        ]
        words = ["worthit", *re.sub(_GROUPS, r"\1 ", self.flow).split()]
        words += [str(one) for key in self.arguments for one in _listed(self.given.get(key, []))]
        for key, value in {**self.given, "plugin": plugins}.items():
            if key in self.arguments:
                continue
            name = f"{'no-' * (value is False)}{key.replace('_', '-')}"
            flag = _FLAGS.get(name, f"--{name}")
            words += (
                [flag] if isinstance(value, bool) else [str(w) for one in _listed(value) for w in (flag, one)]
            )
        return quoted(*words)

    def run_name(self, changed: Callable[[Mapping[str, Any]], set[str]], with_flow: bool) -> str:
        """The options that were given. Those that `changed` picks come first, since MLflow cuts long names off."""
        parts = {}
        for key, value in self.given.items():
            if key in _INPUTS:
                parts[key] = Path(_text(value)).name + (
                    f" → {self.given['target']}" if "target" in self.given else ""
                )
            elif key not in (*_OPTIONS, "name"):
                parts[key] = _text(value) if key in _SPECS else f"{key}={_text(value)}"
        first = changed({key: self.given[key] for key in parts}) if len(parts) > 1 else set()
        order = sorted(parts, key=lambda key: (key not in first, key in _INPUTS))
        return ", ".join([self.flow] * (with_flow or not parts) + [parts[key][:60] for key in order])[:200]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(value: Any) -> str:
    return " ".join(map(str, _listed(value)))
