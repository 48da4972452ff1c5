"""Decides what runs next and for how long, and takes each outcome. Running and recording are the caller's."""

from __future__ import annotations

import math
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from worthit import registry
from worthit.experiments import isolation
from worthit.experiments.budget import Budget
from worthit.experiments.ranking import Entry, Ranking
from worthit.experiments.running import Job
from worthit.experiments.searching import Search, is_searched
from worthit.experiments.trial import Trial, TrialContext, TrialResult
from worthit.findings import Finding

if TYPE_CHECKING:
    from worthit.experiments.resuming import SweepFolder
    from worthit.experiments.task import LearningTask

Outcome = TrialResult | Exception

# The share of the budget that a trial has to stop by itself, before its process is ended.
_GRACE = 0.05
# Until some trial has a score, this many are begun however late it is.
_TRIES_PAST_THE_BUDGET = 3
# A search is given up when this many trials have raised, and no other has run.
_MOST_FAILURES = 12


@dataclass
class Agenda:
    """Take jobs from `jobs`, and `add` the outcome of each. Several may be running at once.

    `on_outcome` hears of each seed's outcome, and `on_entry` of each trial that is over, also of those that `folder`
    has kept from an interrupted run.
    """

    learning: LearningTask
    seeds: Sequence[int] = (0,)
    budget: Budget = field(default_factory=Budget)
    searcher: Any = None
    timeout: float = math.inf
    folder: SweepFolder | None = None
    on_outcome: Callable[[Trial, int, Outcome], None] = lambda trial, seed, outcome: None
    on_entry: Callable[[Entry], None] = lambda entry: None

    def __post_init__(self) -> None:
        self.ranking = Ranking(self.learning.metric, self.learning.held_out)
        self.searches: list[Search] = []
        # Names this run's child processes.
        self.id = uuid.uuid4().hex
        self._outcomes: dict[Trial, dict[int, Outcome]] = {}
        self._over: set[Trial] = set()
        self._resumed = self._left_out = 0
        self._best: Entry | None = None
        self._is_last_chance = False

    def jobs(self, trials: Sequence[Trial], warm_up: Callable[[bool], object]) -> Iterator[Job]:
        """The given trials, and then the searches of those with ranges, in turn.

        `warm_up` is told whether jobs will need a child process, and is not charged to the budget.
        """
        fixed = [trial for trial in trials if not is_searched(trial)]
        with self.budget.paused():
            searches = [self._search(trial) for trial in trials if is_searched(trial)]
            if self.budget.is_limited:
                is_alone = len(trials) == len(fixed) == 1 and self.learning.longest_overrun == math.inf
                warm_up(not is_alone and not all(map(self.learning.keeps_deadline, trials)))
        if self.budget.is_limited:
            # Those that can stop in time go first, so that there is a model whatever the others do.
            fixed.sort(key=lambda trial: not self.learning.keeps_deadline(trial))
        waiting = [trial for trial in [*fixed, *self._proposed_before(searches)] if not self._resume(trial)]
        for position, trial in enumerate(waiting, 1):
            if self._has_time(0.0):
                yield from self._jobs_of(trial, is_last=position == len(waiting) and not searches)
            else:
                self._left_out += 1
        limit = searches[0].searcher.limit(self.budget.is_limited) if searches else 0
        while searches and len(self._outcomes) < registry.MAX_TRIALS and self._has_time(self._quickest / 2):
            search = min(searches, key=lambda search: len(search.tried))
            if len(search.tried) >= limit or self._is_hopeless or not (proposed := search.next()):
                searches.remove(search)
                continue
            if self.folder:
                spent = time.time() - self.budget.started
                self.folder.note_proposal(search.template, search.tried[proposed].values, spent)
            if not self._resume(proposed):
                yield from self._jobs_of(proposed, is_last=False)

    def baseline_jobs(self, baselines: Sequence[Trial]) -> Iterator[Job]:
        """They run whole whatever the budget, and do not count as the result that a run must have."""
        self.ranking.baselines.update(baselines)
        for trial in (trial for trial in baselines if not self._resume(trial)):
            yield from (Job(trial, seed) for seed in self.seeds if seed not in self._outcomes[trial])

    def add(self, job: Job, outcome: Outcome) -> None:
        if self.folder and isinstance(outcome, TrialResult):
            self.folder.keep(job.trial, job.seed, outcome)
        self._add(job.trial, job.seed, outcome)

    @property
    def findings(self) -> list[Finding]:
        count, found = len(self.ranking.added), []
        if self._resumed:
            message = (
                f"{self._resumed:,} of {count:,} trials were taken from an interrupted run of this sweep."
            )
            found.append(Finding("resumed", message, evidence={"trials": self._resumed}))
        if self._left_out:
            message = (
                f"The budget was spent before {self._left_out:,} of {count + self._left_out:,} trials began."
            )
            action = "Give a larger --budget to try them all."
            found.append(Finding("budget-spent", message, action, {"trials": self._left_out}))
        return found + [finding for search in self.searches for finding in search.findings]

    def _search(self, template: Trial) -> Search:
        search = Search(template, registry.create("searcher", self.searcher or "optuna"), self.seeds[0])
        # The first proposal pays for the searcher's imports.
        search.searcher.propose(search.space, [], search.seed)
        self.searches.append(search)
        return search

    def _proposed_before(self, searches: Sequence[Search]) -> list[Trial]:
        """What an interrupted run had proposed. The time that it had spent counts against the budget."""
        by_name = {search.template.name: search for search in searches}
        earlier = [one for one in self.folder.proposals() if one[0] in by_name] if self.folder else []
        self.budget.started -= earlier[-1][2] if earlier else 0.0
        return [by_name[name].add(values) for name, values, _ in earlier]

    def _resume(self, trial: Trial) -> bool:
        """Takes the results that were kept, and says whether the trial is over with that."""
        self._outcomes[trial] = {}
        for seed in self.seeds:
            if self.folder and trial not in self._over and (result := self.folder.finished(trial, seed)):
                self._add(trial, seed, result)
        self._resumed += trial in self._over
        return trial in self._over

    def _jobs_of(self, trial: Trial, is_last: bool) -> Iterator[Job]:
        deadline, search = self._deadline(is_last), self._search_of(trial)
        cutoff = math.inf
        if self.budget.is_limited and not self.learning.keeps_deadline(trial):
            cutoff = deadline + _GRACE * self.budget.seconds
            if self._best is None and (is_last or self._is_last_chance):
                # A late result is better than none.
                cutoff = max(cutoff, self.budget.deadline + self.learning.longest_overrun)
        missing = [seed for seed in self.seeds if seed not in self._outcomes[trial]]
        for position, seed in enumerate(missing):
            if trial in self._over:
                return
            bars = (
                search.searcher.bars(list(search.tried.values())) if search and seed == self.seeds[0] else {}
            )
            own = TrialContext(deadline=deadline).share(len(missing) - position).deadline
            yield Job(trial, seed, own, cutoff, self.timeout, bars)

    def _deadline(self, is_last: bool) -> float:
        """It leaves time to refit the winner, whichever that is. One trial may not use up the others' time."""
        now, budget = time.time(), self.budget
        if not budget.is_limited:
            return math.inf
        seconds = min(budget.seconds_left, budget.seconds / (1 if is_last else 2))
        return min(now + seconds, now + budget.seconds_left / (1 + self.learning.refit_cost), self._closing)

    @property
    def _closing(self) -> float:
        best = self._best.result if self._best else None
        return self.budget.deadline - (self.learning.refit_cost * best.elapsed if best else 0.0)

    @property
    def _quickest(self) -> float:
        completed = [
            entry.result.elapsed for entry in self.ranking.contenders if entry.result and entry.score
        ]
        return min(completed, default=0.0) * len(self.seeds)

    def _has_time(self, seconds: float) -> bool:
        if self._best is None:
            return bool(self.budget.seconds_left) or len(self.ranking.contenders) < _TRIES_PAST_THE_BUDGET
        return time.time() + seconds < self._closing

    @property
    def _is_hopeless(self) -> bool:
        return len(self.ranking.contenders) >= _MOST_FAILURES and not any(
            entry.result for entry in self.ranking.contenders
        )

    def _search_of(self, trial: Trial) -> Search | None:
        return next((search for search in self.searches if trial in search.tried), None)

    def _add(self, trial: Trial, seed: int, outcome: Outcome) -> None:
        self.on_outcome(trial, seed, outcome)
        if trial in self._over:
            return
        outcomes = self._outcomes[trial]
        outcomes[seed] = outcome
        is_stopped = isinstance(outcome, TrialResult) and outcome.stopped
        if len(outcomes) < len(self.seeds) and not is_stopped:
            return
        self._over.add(trial)
        entry = self.ranking.add(trial, [outcome] if is_stopped else [outcomes[seed] for seed in self.seeds])
        outcomes.clear()
        self._is_last_chance |= is_stopped
        least = self.ranking.loss(self._best) if self._best else math.inf
        if self.ranking.loss(entry) < least and trial not in self.ranking.baselines:
            self._best = entry
        if search := self._search_of(trial):
            losses = entry.result.losses if entry.result else ()
            search.tried[trial] = replace(
                search.tried[trial], loss=self.ranking.loss(entry), losses=losses, stopped=is_stopped
            )
        self.on_entry(entry)


def search(
    learning: LearningTask,
    trials: Sequence[Trial],
    *,
    budget: object = None,
    searcher: Any = None,
    seed: int = 0,
) -> Ranking:
    """Runs the trials, and searches the ranges in them, with no Prefect or MLflow. `budget` is a TIME or a Budget."""
    agenda = Agenda(learning, [seed], budget if isinstance(budget, Budget) else Budget.of(budget), searcher)

    def warm_up(needs_process: bool) -> None:
        if needs_process:
            isolation.start_process(agenda.id, learning, trials)

    try:
        for job in agenda.jobs(trials, warm_up):
            try:
                outcome: Outcome = isolation.run_anywhere(agenda.id, learning, job, TrialContext())
            except Exception as error:
                outcome = error
            agenda.add(job, outcome)
    finally:
        isolation.end_processes(agenda.id)
    return agenda.ranking
