"""The settings at which an optimizer is tried. They are drawn in advance, so all optimizers get the same effort."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np

from worthit import registry, training
from worthit.benchmarking.suite import OptimizerEntry
from worthit.errors import InputError

# Unless a rule declares a range, its step size is tried from its own divided by this to its own times this.
_REACH = 30
_USUAL_LR = 0.01


def first_setting(contender: OptimizerEntry) -> Any:
    """The optimizer as given, with each range at the option's default or in its middle."""
    options = registry.options_of(contender.optimizer)
    values = {name: span.nearest(options[name]) for name, span in registry.ranges_in(options).items()}
    return replace(contender.optimizer, **values) if values else contender.optimizer


def tuning_ranges(contender: OptimizerEntry, own_lr: float | None) -> dict[str, registry.Range]:
    """The ranges in its SPEC, and those that it declares of the options which the SPEC leaves open."""
    optimizer, declared = contender.optimizer, dict[str, Any]()
    if isinstance(optimizer, training.Rule) and optimizer.c1 is None:
        centre = own_lr or optimizer.default_lr or _USUAL_LR
        declared["lr"] = centre / _REACH, centre * _REACH
    cls: type = type(optimizer)
    options, spans = registry.declared_options(cls), {}
    for name, ends in (declared | dict(optimizer.tuning_ranges)).items():
        if ends and name in options and name.casefold() not in contender.fixed:
            low, high = ends
            if not low < high:
                raise InputError(f"{optimizer.name}: the tuning range of {name} must go from low to high.")
            spans[name] = registry.Range(low, high, float not in options[name].accepts)
    return spans | registry.ranges_in(registry.options_of(optimizer))


def other_settings(contender: OptimizerEntry, own_lr: float | None, count: int, seed: int) -> list[Any]:
    """A Latin hypercube: of each range, `count` evenly spaced values are tried once each."""
    spans, rng = tuning_ranges(contender, own_lr), np.random.default_rng(seed)
    shares = {name: rng.permutation(np.linspace(0, 1, count) if count > 1 else [0.5]) for name in spans}
    settings = []
    for index in range(count if spans else 0):
        values = {name: span.at(shares[name][index]) for name, span in spans.items()}
        # A combination that the optimizer refuses is a trial lost.
        with contextlib.suppress(ValueError):
            settings.append(registry.create("optimizer", replace(contender.optimizer, **values)))
    return list(dict.fromkeys(settings))
