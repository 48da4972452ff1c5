"""What every experiment has to do. It runs three times, so give it options that make it quick."""

import math
from functools import lru_cache
from typing import Any

from worthit import registry
from worthit.experiments import Curves, Experiment, TrialContext, TrialHandle
from worthit.testing.kit import ConformanceError, NotApplicableError, require, require_close


def is_a_decorated_function(experiment: Any) -> None:
    require(isinstance(experiment, Experiment), "it must be a function that has @worthit.experiment")


def survives_its_spec(experiment: Experiment) -> None:
    spec = registry.spec_of(experiment)
    require(registry.rebuild(type(experiment), spec) == experiment, f"{spec} reads back as other options")


def logs_or_returns_finite_numbers(experiment: Experiment) -> None:
    curves = _first_run(experiment)
    require(curves, "it logs nothing; call trial.log(step, validation_loss=...)")
    for name, (_, values) in curves.items():
        require(math.isfinite(values[-1]), f"its {name} ends as {values[-1]}")


def steps_never_go_back(experiment: Experiment) -> None:
    for name, (steps, _) in _first_run(experiment).items():
        require(steps == sorted(steps), f"the steps of {name} go back, so its curve would fold over itself")


def same_seed_gives_the_same_numbers(experiment: Experiment) -> None:
    first, second = _first_run(experiment), _run(experiment)
    require(first.keys() == second.keys(), "two runs log different names")
    for name in (name for name in first if "second" not in name and "time" not in name):
        require_close(
            second[name][1], first[name][1], f"{name} differs between two runs; use trial.seed", 1e-4
        )


def stops_when_it_should(experiment: Experiment) -> None:
    name, (steps, _) = max(
        _first_run(experiment).items(), key=lambda item: len(item[1][0]), default=("", ([], []))
    )
    if len(steps) < 4:
        raise NotApplicableError("it logs too few steps to stop early")
    if len(_run(experiment, name, deadline=0.0)[name][0]) == len(steps):
        raise ConformanceError("it reads trial.should_stop, but goes on to the end all the same")


@lru_cache(1)
def _first_run(experiment: Experiment) -> Curves:
    return _run(experiment)


def _run(experiment: Experiment, metric: str = "", deadline: float = math.inf) -> Curves:
    context = TrialContext(deadline=deadline)
    TrialHandle(context, metric).play(experiment)
    return context.curves
