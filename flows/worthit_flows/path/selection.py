"""From loaded data to a ranked, refitted and registered model, and the report on it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from worthit import analysis, experiments, registry
from worthit.findings import Finding
from worthit_flows.path.results import Ranked, TrialRun, metrics_of
from worthit_flows.path.trials import TrialRunner
from worthit_flows.runtime import current, progress, task

if TYPE_CHECKING:
    from worthit.experiments import (
        Budget,
        Decision,
        Entry,
        LearningTask,
        Ranking,
        Reference,
        Search,
        SweepFolder,
        Trial,
    )

Loaded = TypeVar("Loaded", bound="LearningTask")
Result = TypeVar("Result", bound=Ranked)

_MOST_CURVES = 60


@dataclass(frozen=True)
class Selection:
    """`chosen` is None if no trial succeeded, and `model` also if the task stores none."""

    learning: LearningTask
    ranking: Ranking
    chosen: Entry | None
    model: Any
    searches: Sequence[Search]
    # Of the data, the options and the code.
    key: str

    @property
    def chosen_result(self) -> experiments.TrialResult:
        """Only where a trial succeeded."""
        assert self.chosen
        assert self.chosen.result
        return self.chosen.result

    @property
    def drawn(self) -> list[Entry]:
        """The trials whose curves a report shows."""
        return self.ranking.entries[:_MOST_CURVES]

    def result(self, kind: Callable[..., Result], **own: Any) -> Result:
        """A `Ranked` or a subclass of it, with these fields of its own."""
        learning, rows = self.learning, self.learning.held_out
        return kind(
            best=self.chosen.run_id if self.chosen else None,
            runs=[self._summary(entry) for entry in self.ranking.entries],
            metric=learning.metric.name,
            metric_title=learning.metric.title,
            split=learning.split.to_json() if learning.split else None,
            scoring=str(learning.split or ""),
            baseline=learning.metric.score(rows.truth, rows.baseline, rows.weights) if rows else None,
            **own,
        )

    def _summary(self, entry: Entry) -> TrialRun:
        run = TrialRun(entry.run_id, entry.trial.name, entry.status, options=entry.trial.options)
        if (result := entry.result) is None:
            return replace(run, error=experiments.cause_of(entry))
        return replace(
            run,
            verdict=None if result.stopped else result.verdict,
            estimate=self.ranking.estimate(entry),
            tied=entry in self.ranking.tied,
            metrics=result.metrics,
            findings=result.findings,
        )


@task
def read_data(load: Callable[[], Loaded]) -> Loaded:
    """Reads the data and splits it."""
    with progress("Reading the data"):
        learning = load()
    note_sources(learning)
    return learning


def note_sources(data: Any) -> None:
    """Records the `sources` and `findings` of a task, or of any other data that was read."""
    current().note(data.findings)
    for name, fingerprint in data.sources.items():
        current().run.log_dataset(name, fingerprint)


def select(
    learning: LearningTask,
    trials: Sequence[Trial],
    *,
    baselines: Sequence[Trial] = (),
    executor: Any = None,
    seed: int = 0,
    seeds: int = 1,
    budget: Budget | None = None,
    search: Any = False,
    timeout: float = math.inf,
    keep_model: bool = True,
) -> Selection:
    """Runs and ranks the trials, each under `seeds` seeds from `seed` up. The winner's model is refitted and stored.

    Ranges in a trial are refused unless `search` is given: a searcher, or None for the usual one.
    A trial that takes over `timeout` seconds fails.
    Under the flow's name it also challenges the champion. To spread trials over a cluster, call it in `on_executor`.
    `baselines` run apart, so that a lone trial still spreads its gradient over a cluster rather than itself.
    """
    session = current()
    plugins = {type(plugin): plugin for trial in (*trials, *baselines) for plugin in trial.plugins}
    others = [] if executor is None else [registry.create("executor", executor)]
    if search is False:
        for trial in trials:
            registry.refuse_ranges(trial.name, trial.options)
    elif search is not None or any(map(experiments.is_searched, trials)):
        others.append(search := registry.create("searcher", search or "optuna"))
    key = session.inputs(
        learning.sources.values(),
        [*plugins.values(), *others],
        learning.other_inputs(trials),
        learning.output,
    )
    with experiments.SweepFolder.claimed(session.workspace, key) as folder:
        runner = TrialRunner(
            learning,
            folder,
            list(range(seed, seed + seeds)),
            executor,
            budget,
            search=search,
            timeout=timeout,
        )
        if baselines:
            runner.run(baselines, as_baselines=True)
        runner.run(trials)
        ranking = runner.ranking
        chosen = learning.choose(ranking)
        session.note(_findings(runner, chosen))
        _record_ranking(runner, chosen)
        model = register_best(runner, folder, chosen) if chosen and keep_model else None
    return Selection(learning, ranking, chosen, model, runner.agenda.searches, key)


@task
def register_best(runner: TrialRunner, kept: SweepFolder, winner: Entry) -> Any:
    """Trains the winner on all the data, and stores it. Under a name, it then challenges the champion."""
    session, learning, trial, result = current(), runner.learning, winner.trial, winner.result
    assert result
    seed = runner.seeds[0]
    with progress("Training on all the data", 1) as bar:
        folder = kept.folder(trial, seed)
        context = experiments.TrialContext(
            seed, runner.executor, folder, lambda done, _: bar.update(done), runner.budget.deadline
        )
        model = learning.model(trial, result, context)
    if model is None:
        return None
    whole = kept.finished(trial, seed) if result.predictions is None else result
    predictions = whole.predictions if whole else None
    challenger = experiments.Challenger(
        learning.metric, learning.held_out, predictions, learning.setup(trial)
    )

    def judge(champion: Any, reference: Reference | None) -> Decision:
        if champion is None or predictions is None or not challenger.can_be_judged:
            return challenger.decide()
        challenge = learning.challenge(champion, reference, predictions)
        session.note(challenge.findings)
        return challenger.decide(challenge, reference)

    with progress("Storing the model"):
        known = learning.known_rows() if session.name else None
        reference = challenger.reference(known, runner.ranking.estimate(winner)) if known else None
        session.propose(model, judge, runner.log(trial).run(), reference)
    return model


def _findings(runner: TrialRunner, chosen: Entry | None) -> list[Finding]:
    """A search knows its own ranges, and most of its trials are meant to be poor."""
    agenda, found = runner.agenda, experiments.findings_of(runner.ranking, chosen)
    if agenda.searches and chosen:
        searched = {key.rpartition(".")[2] for search in agenda.searches for key in search.space}
        own = (f"{chosen.trial.name}:", f"{chosen.trial.name} (")
        found = [one for one in found if one.code not in analysis.VERDICTS or one.message.startswith(own)]
        found = [
            one for one in found if one.code != "edge-of-sweep" or one.evidence["option"] not in searched
        ]
    return agenda.findings + found


def _record_ranking(runner: TrialRunner, chosen: Entry | None) -> None:
    """What is only known once all trials have ended: which are tied, and the winner's corrected estimate."""
    ranking, session = runner.ranking, current()

    for entry in dict.fromkeys([*ranking.tied, *filter(None, [chosen])]):
        runner.log(entry.trial).log(
            metrics=metrics_of(ranking.estimate(entry)), tags={"worthit.tied": entry in ranking.tied}
        )
    if chosen and chosen.result:
        tags: dict[str, object] = {"worthit.best": chosen.run_id, "worthit.verdict": chosen.result.verdict}
        tags |= {"worthit.metric": ranking.metric.name, "worthit.split": runner.learning.split}
        session.run.log(metrics={**chosen.result.metrics, **metrics_of(ranking.estimate(chosen))}, tags=tags)
