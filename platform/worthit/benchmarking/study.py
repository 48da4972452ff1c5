"""The protocol of a benchmark: tune each optimizer on each problem, then time its best setting under fresh seeds."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median_high
from typing import Any

from worthit import registry
from worthit.benchmarking import scores, tuning
from worthit.benchmarking.problem import Problem, ProblemName
from worthit.benchmarking.scores import Goal, Result, best_loss_of, goal_of, to_target
from worthit.benchmarking.suite import OptimizerEntry, Suite
from worthit.experiments import Entry, Outcome, Trial, TrialResult, cause_of
from worthit.findings import Finding

# Runs trials, and gives each one's outcomes by seed.
Runner = Callable[[Sequence[Trial]], dict[Trial, list[Outcome]]]


@dataclass(eq=False)
class Pairing:
    """One optimizer on one problem. `tried` has the outcome of each tuning trial, and `runs` of each seed."""

    problem: Problem
    contender: OptimizerEntry
    setting: Any
    tried: dict[Any, Outcome] = field(default_factory=dict)
    runs: list[Outcome] = field(default_factory=list)

    def trial(self, setting: Any = None) -> Trial:
        name = f"{self.contender.name} on {self.problem.name}"
        name += f", tuning {registry.spec_of(setting)}" if setting else ""
        return Trial.of(name, problem=ProblemName(self.problem.name), optimizer=setting or self.setting)


class Study:
    """Call `tune`, or leave that out, and then `measure`."""

    def __init__(self, suite: Suite) -> None:
        self.suite, self.findings = suite, list[Finding]()
        self.pairings = [
            Pairing(problem, contender, tuning.first_setting(contender))
            for problem in suite.problems
            for contender in suite.contenders
        ]
        self.goals: dict[str, Goal] = {}

    def tune(self, run: Runner, seed: int) -> None:
        """The first trial is the optimizer as given, and tells the step size around which the others lie."""
        self._try(run, {pairing: [pairing.setting] for pairing in self.pairings})
        others = {}
        for pairing in self.pairings:
            first = pairing.tried[pairing.setting]
            lr = first.history.lr if isinstance(first, TrialResult) else None
            settings = tuning.other_settings(pairing.contender, lr, self.suite.trials - 1, seed)
            others[pairing] = [setting for setting in settings if setting != pairing.setting]
        self._try(run, others)
        for problem, pairings in self.by_problem().items():
            goal = goal_of(problem, [outcome for one in pairings for outcome in one.tried.values()])
            for pairing in pairings:
                # By examples, which unlike seconds are the same on every run.
                merits = {
                    setting: (to_target(problem, outcome, goal, "examples"), best_loss_of(outcome))
                    for setting, outcome in pairing.tried.items()
                }
                pairing.setting = min(merits, key=merits.__getitem__)

    def measure(self, run: Runner) -> list[Result]:
        outcomes = run([pairing.trial() for pairing in self.pairings])
        for pairing in self.pairings:
            pairing.runs = outcomes[pairing.trial()]
        self.goals = {problem.name: self._goal(problem, some) for problem, some in self.by_problem().items()}
        results = list(map(self._result, self.pairings))
        self.findings += _troubles(results)
        return results

    def by_problem(self) -> dict[Problem, list[Pairing]]:
        return {one: [each for each in self.pairings if each.problem is one] for one in self.suite.problems}

    def _try(self, run: Runner, settings: dict[Pairing, list[Any]]) -> None:
        outcomes = run([pairing.trial(setting) for pairing, some in settings.items() for setting in some])
        for pairing, some in settings.items():
            pairing.tried |= {setting: outcomes[pairing.trial(setting)][0] for setting in some}

    def _goal(self, problem: Problem, pairings: Sequence[Pairing]) -> Goal:
        outcomes = [outcome for one in pairings for outcome in (*one.tried.values(), *one.runs)]
        goal = goal_of(problem, outcomes)
        usual_best = min(median_high(map(best_loss_of, one.runs)) for one in pairings)
        if problem.target_loss is None and (goal.target_loss or 0.0) < usual_best < math.inf:
            message = (
                f"On {problem.name}, no optimizer comes near the best loss under most seeds, so the target is set "
                "from the best median over the seeds."
            )
            self.findings.append(Finding("target-eased", message, "More epochs may steady the runs."))
            return goal_of(problem, outcomes, usual_best)
        return goal

    def _result(self, pairing: Pairing) -> Result:
        problem, goal, runs = pairing.problem, self.goals[pairing.problem.name], pairing.runs
        by_seed = {
            "seconds": [to_target(problem, run, goal, "seconds") for run in runs],
            "examples": [to_target(problem, run, goal, "examples") for run in runs],
        }
        seconds, examples = map(scores.median_with_interval, by_seed.values())
        trouble = next((run for run in runs if not scores.is_sound(run)), None)
        status: Any = "reached" if seconds[0] is not None else "missed"
        error = None
        if isinstance(trouble, Exception):
            error = cause_of(Entry(pairing.trial(), error=trouble))
        elif trouble:
            error = trouble.findings[0].message
        if trouble and status == "missed":
            status = "failed" if isinstance(trouble, Exception) else "diverged"
        off_clock = [run.metrics["off_clock_seconds"] for run in runs if isinstance(run, TrialResult)]
        arrived = [to_target(problem, one, goal, "examples") < math.inf for one in pairing.tried.values()]
        given = registry.options_of(pairing.contender.optimizer)
        return Result(
            problem=problem.name,
            optimizer=pairing.contender.name,
            status=status,
            seconds_to_target=seconds[0],
            examples_to_target=None if examples[0] is None else round(examples[0]),
            low={"seconds": seconds[1], "examples": examples[1]},
            high={"seconds": seconds[2], "examples": examples[2]},
            seeds_reached=sum(map(math.isfinite, by_seed["seconds"])),
            best_loss=scores.median_with_interval(list(map(best_loss_of, runs)))[0],
            off_clock_seconds=fmean(off_clock) if off_clock else None,
            tuned={
                key: one for key, one in registry.options_of(pairing.setting).items() if given[key] != one
            },
            tuning_reached=fmean(arrived) if len(arrived) > 1 else None,
            error=error,
            by_seed=by_seed,
        )


def _troubles(results: Sequence[Result]) -> list[Finding]:
    alike = defaultdict(list)
    for result in results:
        if result.status in ("failed", "diverged"):
            alike[result.optimizer, result.status].append(result)
    return [
        Finding(
            "trial-failed" if status == "failed" else "diverged",
            f"{name} {status} on {', '.join(one.problem for one in some)}, and scores 0 there. {some[0].error}",
        )
        for (name, status), some in alike.items()
    ]
