"""The search of one trial's ranges."""

import math
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from worthit import registry
from worthit.errors import InputError
from worthit.experiments.searcher import Searcher, Tried
from worthit.experiments.trial import Trial, is_plugin, options_of
from worthit.findings import Finding

# A searcher may repeat itself, on whole numbers above all. After this many random draws, the ranges count as used up.
_MOST_DRAWS = 100
_EDGE, _FEWEST_FOR_EDGES = 0.03, 5


def is_searched(trial: Trial) -> bool:
    return any(registry.ranges_in(options_of(part)) for _, part in trial.parts)


class Search:
    """`template` is a trial with ranges. `tried` has the trials made of it so far."""

    def __init__(self, template: Trial, searcher: Searcher, seed: int) -> None:
        self.template, self.searcher, self.seed = template, searcher, seed
        self.tried: dict[Trial, Tried] = {}
        found = [
            (role, option, span)
            for role, part in template.parts
            for option, span in registry.ranges_in(options_of(part)).items()
        ]
        uses = Counter(option for _, option, _ in found)
        self._places = {
            option if uses[option] == 1 else f"{role}.{option}": (role, option) for role, option, _ in found
        }
        self.space = {key: span for key, (*_, span) in zip(self._places, found, strict=True)}
        # A combination that a plugin refuses counts as tried.
        self._refused: list[Tried] = []

    def next(self) -> Trial | None:
        """A trial that is new. None when there are no more."""
        tried = [*self.tried.values(), *self._refused]
        is_first = not tried and self.searcher.starts_at_defaults
        values = self._defaults() if is_first else self.searcher.propose(self.space, tried, self.seed)
        if values is None:
            return None
        if set(values) != set(self.space):
            wanted = ", ".join(self.space)
            raise InputError(f"The searcher {self.searcher.name} must propose a value for each of: {wanted}.")
        chance = random.Random(f"{self.seed} {len(tried)}")
        for _ in range(_MOST_DRAWS):
            values = {key: span.nearest(values[key]) for key, span in self.space.items()}
            if all(values != one.values for one in tried):
                try:
                    return self.add(values)
                except ValueError:
                    self._refused.append(Tried(values, math.inf))
            values = {key: span.at(chance.random()) for key, span in self.space.items()}
        return None

    def add(self, values: Mapping[str, float]) -> Trial:
        """The trial with these values, which counts as running from now on."""
        name, parts = self.template.name, dict(self.template.parts)
        changes: dict[str, dict[str, Any]] = {}
        for key, (role, option) in self._places.items():
            changes.setdefault(role, {})[option] = values[key]
            written, picked = f"{option}={self.space[key]}", f"{option}={values[key]}"
            name = name.replace(written, picked, 1) if written in name else f"{name}, {picked}"
            # A part may hold another's SPEC as one of its options.
            if isinstance(spec := options_of(self.template.parts[0][1]).get(role), str):
                holder = changes.setdefault(self.template.parts[0][0], {})
                holder[role] = holder.get(role, spec).replace(written, picked, 1)
        parts |= {role: _with(parts[role], options) for role, options in changes.items()}
        trial = Trial(name, tuple(parts.items()))
        self.tried[trial] = Tried(values)
        return trial

    @property
    def findings(self) -> list[Finding]:
        """Says where the best trial lies at the end of a range, unless the option can go no further."""
        scored = [trial for trial, one in self.tried.items() if one.loss is not None and one.loss < math.inf]
        if len(self.tried) < _FEWEST_FOR_EDGES or not scored:
            return []
        best, found = min(scored, key=lambda trial: self.tried[trial].loss or 0.0), []
        for key, span in self.space.items():
            value, (role, option) = self.tried[best].values[key], self._places[key]
            if span.at(_EDGE) < value < span.at(1 - _EDGE) or not (wider := _widened(span, value)):
                continue
            if is_plugin(best[role]) and not _takes(best[role], option, wider):
                continue
            message = f"The best {key}, {value}, lies at the end of its range, {span}."
            action = f"A better one may lie beyond it: try {option}={wider}"
            found.append(Finding("edge-of-range", message, action, {"option": option, "value": value}))
        return found

    def _defaults(self) -> dict[str, float]:
        places = self._places.items()
        return {key: float(options_of(self.template[role])[option]) for key, (role, option) in places}


def _widened(span: registry.Range, value: float) -> registry.Range | None:
    """The half of the range that holds the value, and as much again beyond it. Zero is never crossed."""
    middle, is_low = span.at(0.5), value <= span.at(0.5)
    end = span.low if is_low else span.high
    beyond = float(f"{end * end / middle if span.log else 2 * end - middle:.2g}")
    beyond = max(beyond, 0.0) if span.low >= 0 else beyond
    beyond = max(round(beyond), min(end, 1)) if span.whole and span.low >= 0 else beyond
    is_wider = beyond < end if is_low else beyond > end
    return replace(span, low=min(middle, beyond), high=max(middle, beyond)) if is_wider else None


def _takes(plugin: Any, option: str, span: registry.Range) -> bool:
    cls: type = type(plugin)
    try:
        registry.declared_options(cls)[option].convert(plugin.name, str(span))
    except InputError:
        return False
    return True


def _with(part: Any, options: Mapping[str, float]) -> Any:
    return replace(part, **options) if is_plugin(part) else part.with_options(options)
