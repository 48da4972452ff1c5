"""What every action has to do."""

import contextlib
import math
import shlex
import tempfile
from collections.abc import Iterator
from numbers import Real
from pathlib import Path

import numpy as np
import polars as pl

from worthit import advice, data, recommending, tables
from worthit.experiments import Budget
from worthit.reporting import Figure
from worthit.testing.kit import require

_KINDS = ("table", "ratings")
_SECONDS, _ROWS = 2.0, 240


def is_for_known_projects(action: advice.Action) -> None:
    require(isinstance(action, advice.Action), "it must subclass worthit.advice.Action")
    known = action.projects and set(action.projects) <= set(_KINDS)
    require(known, f"projects must be a tuple of {' or '.join(_KINDS)}, but is {action.projects!r}")


def gives_sound_advice_and_leaves_the_project_alone(action: advice.Action) -> None:
    for label, project in _projects(action):
        before, found = (project.trial, project.predictions.tobytes(), project.line()), None
        project.deadline = project.budget.deadline
        with contextlib.suppress(advice.NotMeasuredError):
            found = action.measure(project) if action.applies(project) else None
        after = project.trial, project.predictions.tobytes(), project.line()
        require(before == after, f"it changed the project of {label}, which the other actions measure too")
        if found is not None:
            _require_sound(found, label)


def _require_sound(found: advice.Advice, label: str) -> None:
    require(isinstance(found, advice.Advice), f"{found!r} is not a worthit.advice.Advice")
    require(found.evidence.strip(), f"it gave no evidence on {label}")
    if gain := found.gain:
        is_sound = -math.inf < gain.low <= gain.value <= gain.high < math.inf
        require(is_sound, f"on {label}, {gain!r} is not a finite gain within its own interval")
    require(found.command is None or shlex.split(found.command), f"its command on {label} is empty")
    require(found.file is None or Path(found.file).is_file(), f"it did not write {found.file}")
    for key, value in found.numbers.items():
        require(isinstance(value, Real | str), f"the number {key!r} must be a number or text")
    require(
        found.plot is None or isinstance(found.plot(), Figure),
        "its plot must be a Chart, a BarChart or a PNG",
    )


def _projects(action: advice.Action) -> Iterator[tuple[str, advice.Project]]:
    makers = {"table": _tables, "ratings": _ratings}
    with tempfile.TemporaryDirectory() as folder:
        for kind in set(action.projects) & set(makers):
            for label, project in makers[kind](Path(folder)):
                project.start(Budget())
                project.budget = Budget(_SECONDS)
                yield label, project


def _tables(folder: Path) -> Iterator[tuple[str, advice.Project]]:
    random = np.random.default_rng(0)
    x, day = random.normal(size=_ROWS), np.arange(_ROWS)
    y = 3 * x + day / 50 + random.normal(size=_ROWS)
    gappy = pl.Series(np.where(random.random(_ROWS) < 0.3, np.nan, x), nan_to_null=True)
    rows = pl.DataFrame({"x": gappy, "day": day, "shop": random.choice(["north", "south"], _ROWS)})
    cases = {
        "numbers in time": (y, "time:column=day"),
        "three classes": (np.array(["low", "middle", "high"])[np.digitize(y, [1, 4])], "random"),
    }
    for label, (target, split) in cases.items():
        rows.with_columns(y=target).write_csv(file := folder / "rows.csv")
        dataset, pool = data.load_pool(file, "y", validation="auto", split=split)
        [trial] = tables.plan_trials([], tables.optimizers_of("auto"), dataset)
        command = advice.Command(str(file), {"target": "y", "split": split})
        yield label, advice.TableProject(pool, trial, command, folder, advice.Prices(1, 1, 10))


def _ratings(folder: Path) -> Iterator[tuple[str, advice.Project]]:
    recommending.generate_ratings(60, 40, 1000)[0].write_csv(file := folder / "ratings.csv")
    problem = recommending.load_problem(file, None, recommending.Columns(), 0.2, "auto", None, 0)
    trial, *others = recommending.plan_trials(["als", "popular"], None, None, problem.whole)
    learning = recommending.RatingsTask(problem)
    yield "ratings", advice.RatingsProject(learning, trial, others, advice.Command(str(file)), folder)
