"""A pipeline is named stages, their oracles and a score. Plain functions are enough for each."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, make_dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from worthit.errors import InputError, unknown


class NoTruthError(Exception):
    """Raised by an oracle when the labels do not hold its answer. The message says what they lack."""


class Ratio(NamedTuple):
    """One example's share of a pooled score such as F1: the total is Σ earned / Σ possible."""

    earned: float
    possible: float

    @property
    def fraction(self) -> float:
        return self.earned / self.possible if self.possible else 1.0


@dataclass(frozen=True)
class Example:
    """What the first stage is given, and the ground truth that the oracles and the score read."""

    input: Any
    truth: Any
    name: str = ""


@dataclass(frozen=True)
class Stage:
    """One step. `run(value)` is the real thing, and `oracle(value, truth)` is what a perfect step would return.

    `bypass(value)` is what the next stage is given when this one is left out.
    """

    name: str
    run: Callable[[Any], Any]
    oracle: Callable[[Any, Any], Any] | None = None
    bypass: Callable[[Any], Any] | None = None

    @classmethod
    def of(cls, name: str, plugin: "StagePlugin") -> "Stage":
        """The stage that a plugin instance implements, with its `oracle` and `bypass` methods if it has them."""
        return cls(name, plugin, getattr(plugin, "oracle", None), getattr(plugin, "bypass", None))


@dataclass(frozen=True)
class Pipeline:
    """Stages that run in order, each on what the one before returned.

    `score(output, truth)` is a number from 0 to 1 (or a bool), averaged over examples, or a `Ratio`, pooled.
    `miss(truth)` is the score of an example on which a stage threw.
    `load(path)` turns the DATA of `worthit ceiling` into examples, and may be a generator. Without it, DATA is JSON
    Lines with the keys `input` and `truth`.
    `prepare(input)` runs untimed before the first stage, for instance to open a file.
    `show(output, truth)` is text or an RGB array for the galleries.
    `sources(path)` lists what decides the result besides code, options and DATA: a `Path` for each file or folder,
    or any other value. With None that is unknown, so an experiment file never skips the analysis as unchanged.
    """

    stages: Sequence[Stage]
    score: Callable[[Any, Any], float | Ratio]
    load: Callable[[Path], Iterable[Example | tuple[Any, Any]]] | None = None
    miss: Callable[[Any], float | Ratio] = lambda truth: 0.0
    prepare: Callable[[Any], Any] = lambda given: given
    show: Callable[[Any, Any], Any] = lambda output, truth: str(output)
    sources: Callable[[Path], Iterable[Any] | None] = lambda path: None

    def __post_init__(self) -> None:
        # A plain function is a stage with its name and no oracle.
        stages = [each if isinstance(each, Stage) else Stage(each.__name__, each) for each in self.stages]
        object.__setattr__(self, "stages", tuple(stages))
        names = [stage.name for stage in stages]
        if not names or len(set(names)) < len(names):
            raise InputError(f"A pipeline needs stages with distinct names, but got {names}.")

    def __call__(self, given: Any) -> Any:
        value = self.prepare(given)
        for stage in self.stages:
            value = stage.run(value)
        return value

    def replacing(self, name: str, run: Callable[[Any], Any]) -> "Pipeline":
        """The same pipeline with another implementation of one stage, which keeps its oracle."""
        if all(stage.name != name for stage in self.stages):
            raise unknown("stage", name, (stage.name for stage in self.stages))
        stages = [replace(stage, run=run) if stage.name == name else stage for stage in self.stages]
        return replace(self, stages=stages)

    def as_plugin(self, name: str, summary: str = "", examples: Sequence[Any] = ()) -> type:
        """A `pipeline` plugin with no options, for `register_pipelines` to return.

        `worthit plugins check` tries the pipeline on the examples.
        """
        members = {"name": name, "__doc__": summary, "build": lambda _: self, "examples": lambda _: examples}
        plugin = make_dataclass("PlainPipeline", [], namespace=members, frozen=True)
        # The registry hashes the code of the module that a plugin comes from, which is the caller's.
        plugin.__module__ = sys._getframe(1).f_globals["__name__"]
        return plugin


class StagePlugin(Protocol):
    """A `stage` plugin. It may also have the `oracle` and `bypass` of a `Stage`, as methods."""

    name: ClassVar[str]

    def __call__(self, value: Any, /) -> Any: ...


class PipelinePlugin(Protocol):
    """A `pipeline` plugin. Its options usually name the stage plugins that it builds the pipeline from.

    It may also have `plugins()`, which gives those by name, so that runs record their versions.
    """

    name: ClassVar[str]

    def build(self) -> Pipeline: ...
