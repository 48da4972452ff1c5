"""Runs a kind's checks. Each kind has a module beside this one, whose public functions take a plugin instance."""

import importlib
import inspect
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from worthit import registry, tables
from worthit.errors import unknown

Check = Callable[[Any], None]


class ConformanceError(AssertionError):
    """The plugin breaks its contract. The message says how."""


class NotApplicableError(Exception):
    """The check does not apply to this plugin. The message says why."""


@dataclass(frozen=True)
class Outcome:
    """How one check ended."""

    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


def require(condition: object, problem: str) -> None:
    """Fails the check unless the condition holds."""
    if not condition:
        raise ConformanceError(problem)


def require_close(got: Any, wanted: Any, problem: str, tolerance: float = 1e-6) -> None:
    """Fails unless two arrays are finite and agree, relative to the largest wanted value."""
    import numpy as np

    got, wanted = np.asarray(got, dtype=float), np.asarray(wanted, dtype=float)
    require(got.shape == wanted.shape, f"{problem}: shape {got.shape} instead of {wanted.shape}")
    gap = np.abs(got - wanted).max(initial=0) / np.abs(wanted).max(initial=1e-12)
    require(gap <= tolerance, f"{problem}: relative difference {gap:.2g}, where {tolerance:g} is allowed")


def checks_for(kind: str, plugin: object = None) -> list[Check]:
    """The checks that a plugin of this kind has to pass. A model that trains itself has its own."""
    if kind not in registry.KINDS:
        raise unknown("plugin kind", kind, registry.KINDS)
    own = {tables.TableLearner: "table_learner", tables.Portfolio: "portfolio"}
    kind = next((module for contract, module in own.items() if isinstance(plugin, contract)), kind)
    module = importlib.import_module(f"worthit.testing.{kind}")
    public = (
        one for name, one in vars(module).items() if inspect.isfunction(one) and not name.startswith("_")
    )
    return [check for check in public if check.__module__ == module.__name__]


def check_plugin(kind: str, plugin: object) -> Iterator[Outcome]:
    """Runs every check on a plugin, given as a SPEC, a class or an instance."""
    instance = registry.create(kind, plugin)
    for check in checks_for(kind, instance):
        try:
            check(instance)
        except NotApplicableError as reason:
            yield Outcome(check.__name__, "skipped", str(reason))
        except ConformanceError as problem:
            yield Outcome(check.__name__, "failed", str(problem))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}, line {place.lineno}"
            yield Outcome(check.__name__, "failed", f"{type(error).__name__}: {error} ({where})")
        else:
            yield Outcome(check.__name__, "passed")


def parametrize_with_checks(
    kind: str, *plugins: object
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Makes one pytest case for each plugin and check.

    @parametrize_with_checks("optimizer", "adam", MyRule(beta=0.5))
    def test_conforms(plugin, check):
        check(plugin)
    """
    import pytest

    def skipping(check: Check) -> Check:
        def run(plugin: Any) -> None:
            try:
                check(plugin)
            except NotApplicableError as reason:
                pytest.skip(str(reason))

        return run

    instances = [registry.create(kind, plugin) for plugin in plugins]
    cases = [
        pytest.param(instance, skipping(check), id=f"{registry.spec_of(instance)}-{check.__name__}")
        for instance in instances
        for check in checks_for(kind, instance)
    ]
    return pytest.mark.parametrize(("plugin", "check"), cases)
