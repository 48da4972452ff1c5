"""`advise` and `recommender advise`: score today's setup, measure each action as a task, and rank them."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from worthit import advice, analysis, experiments, registry, tables
from worthit import ceiling as ceilings
from worthit import data as datasets
from worthit.errors import InputError
from worthit.findings import Finding
from worthit_flows import ceiling_analysis, path
from worthit_flows.advising.results import Advised, record_advice
from worthit_flows.advising.setups import champion_options, command_of, folder_for
from worthit_flows.options import AdviseOptions, RecommenderAdviseOptions, flow_for
from worthit_flows.runtime import current, progress, task

# Of the budget, this share is kept for the report, up to so many seconds.
_REPORT_SHARE, _REPORT_SECONDS = 0.15, 3.0
_PRICES = ("cost_per_example", "cost_per_label", "point_worth")
# The actions say what these findings would.
_CEILING_VERDICTS = ("ceiling-no-gain", "ceiling-work-on", "ceiling-cannot-tell")


@flow_for(AdviseOptions)
def advise(options: AdviseOptions) -> Advised:
    """Says what is worth doing next for a table, or for a `pipeline`. It registers nothing."""
    given, sample = dict(vars(options)), options.sample
    if options.pipeline is not None:
        return _of_pipeline(given)
    clock, prices = _budget(given), advice.Prices(**{key: given.pop(key) for key in _PRICES})
    del given["sample"], given["pipeline"]
    given = _with_champion(advise.function, given, "table", ("model", "optimizer", "transform"))
    if given["target"] is None:
        raise InputError(
            "Give --target, the column to predict, or the --name of a registered model. For ratings, use "
            "worthit recommender advise, and for a pipeline --pipeline."
        )
    options = replace(options, **given)
    options.require_one_trial()
    pools: list[datasets.Pool] = []

    def load() -> "tables.TableTask":
        most = datasets.SAMPLE_ROWS if sample is None else sample
        pools.append(datasets.load_pool(**options.loading, sample=most)[1])
        return tables.TableTask(pools[0].dataset, options.metric)

    dataset = path.read_data(load).dataset
    [pool], [trial] = pools, options.trials(dataset)
    if pool.sampled:
        message = f"All was measured on a fair sample of {dataset.rows:,} of about {pool.total:,} rows."
        current().note(
            [Finding("advice-from-sample", message, "--sample sets its size.", {"rows": dataset.rows})]
        )
    folder = folder_for(options.data, options.target, dataset.sources)
    project = advice.TableProject(pool, trial, command_of(advise.function, given, folder), folder, prices)
    return _advised(
        f"What is worth doing next for {dataset.target.name} in {PurePath(dataset.name).name}", project, clock
    )


@flow_for(RecommenderAdviseOptions)
def recommender_advise(options: RecommenderAdviseOptions) -> Advised:
    """Says what is worth doing next for ratings, or for a log of views or purchases."""
    given = dict(vars(options))
    clock, prices = _budget(given), advice.Prices(**{key: given.pop(key, None) for key in _PRICES})
    given = _with_champion(recommender_advise.function, given, "recommender", ("recommender",))
    options = replace(options, **given)
    learning = path.read_data(options.load)
    [trial] = options.trials(learning.problem)
    usual = replace(options, recommender=None, optimizer=None, epochs=None).trials(learning.problem, True)
    folder = folder_for(options.data, None, learning.sources)
    command = command_of(recommender_advise.function, given, folder)
    project = advice.RatingsProject(learning, trial, usual, command, folder, prices)
    return _advised(f"What is worth doing next for {PurePath(learning.problem.name).name}", project, clock)


def _budget(given: dict[str, Any]) -> "experiments.Budget":
    seconds = experiments.Budget.of(given.pop("budget") or AdviseOptions.budget).seconds
    return experiments.Budget(seconds - min(_REPORT_SHARE * seconds, _REPORT_SECONDS))


def _with_champion(
    function: Callable[..., Any], given: dict[str, Any], kind: str, roles: tuple[str, ...]
) -> dict[str, Any]:
    """The champion's options stand wherever the user gave none. Commands then carry its name, to challenge it."""
    known = champion_options(current().name, kind, roles)
    if known is None:
        return given | {"name": None}
    defaults = inspect.signature(function).parameters
    if given[roles[0]] is not None:
        known = {key: value for key, value in known.items() if key not in (*roles, "epochs")}
    unset = [key for key in known if key in given and _is_default(given[key], defaults[key].default)]
    return given | {key: known[key] for key in unset} | {"name": current().name}


def _is_default(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default


def _advised(title: str, project: "advice.Project", budget: "experiments.Budget") -> Advised:
    session, actions, trial = current(), advice.actions_for(project), project.trial
    if experiments.is_searched(trial):
        raise InputError("advise takes one setup, without ranges. It searches around that by itself.")
    learning = project.learning
    session.inputs(
        learning.sources.values(),
        [*trial.plugins, *actions],
        f"{project.line()} {learning.other_inputs([trial])}",
    )
    score_today(project, budget)
    if project.was_cut_short:
        message = (
            f"The budget ended before {trial.name} was trained, so its score is that of an unfinished model."
        )
        session.note([Finding("advice-cut-short", message, "Give a larger --budget, or a smaller --sample.")])
    session.note(one for one in project.result.findings if one.code in analysis.VERDICTS[2:])
    found = advice.advise(project, actions, _as_task)
    learning, estimate = project.learning, project.estimate
    result = Advised(
        setup=trial.name,
        estimate=estimate,
        loss=project.loss_name,
        actions=found,
        split=learning.split.to_json(),
        today=f"Today: {trial.name} has {learning.metric.title} {estimate}, over {learning.split}.",
    )
    return record_advice(title, result)


@task
def score_today(project: "advice.Project", budget: "experiments.Budget") -> None:
    """Trains today's setup on the folds."""
    with progress(f"Scoring {project.trial.name}"):
        project.start(budget)


@task
def measure_action(action: "advice.Action", project: "advice.Project") -> "advice.NextAction | None":
    """Tries or forecasts one action, on the same folds."""
    with progress(f"Measuring {action.name}"):
        return advice.measured(action, project)


def _as_task(action: "advice.Action", project: "advice.Project") -> "advice.NextAction | None":
    return measure_action.run(action.name, functools.partial(measure_action.function, action, project))


def _of_pipeline(given: dict[str, Any]) -> Advised:
    defaults, own = (
        inspect.signature(advise.function).parameters,
        ("data", "pipeline", "sample", "seed", "name"),
    )
    for key in given:
        if key not in own and not _is_default(given[key], defaults[key].default):
            raise InputError(
                f"--{key.replace('_', '-')} is for tables. A pipeline takes --sample and --seed."
            )
    data, sample, seed = given["data"], given["sample"], given["seed"]
    label, found = ceiling_analysis.analysed(data, given["pipeline"], sample, seed)
    options = {"pipeline": label, "sample": sample, "seed": seed or None, "plugin": registry.loaded_files()}
    command = advice.Command(str(data) if isinstance(data, str | PurePath) else "DATA", options).line(
        "ceiling"
    )
    current().note(finding for finding in found.findings if finding.code not in _CEILING_VERDICTS)
    result = Advised(
        setup=label,
        estimate=experiments.Estimate("score", found.baseline),
        loss="the shortfall from 100%",
        actions=advice.actions_of_ceiling(found, command),
        today=f"Today: {label} scores {found.baseline:.1%} on {found.examples:,} examples.",
    )
    return record_advice(
        f"What is worth doing next for {label}",
        result,
        lambda page: page.add_figure("waterfall", ceilings.waterfall(found)),
    )
