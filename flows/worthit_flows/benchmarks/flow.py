"""`benchmark`: tune, measure, and report."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from worthit import benchmarking, experiments, registry
from worthit.errors import InputError
from worthit.findings import Finding
from worthit.reporting import Report, to_csv, to_latex, to_markdown
from worthit.storage import write_text
from worthit_flows import path
from worthit_flows.benchmarks.results import Benchmark
from worthit_flows.options import BenchmarkOptions, flow_for
from worthit_flows.runtime import current, on_executor, progress, task

_EFFORTS = ("seconds", "examples")


@flow_for(BenchmarkOptions)
def benchmark(options: BenchmarkOptions) -> Benchmark:
    """Times optimizers to a target loss, on the problems of a suite file or on the built-in ones."""
    session, suite, seed, output = current(), options.suite, options.seed, options.output
    if output and Path(output).expanduser().is_file():
        raise InputError(f"{output} is a file, but the tables need a folder.")
    limit = math.inf if options.timeout is None else experiments.seconds_of(options.timeout, "The timeout")
    counts = {key: count for key in ("seeds", "trials") if (count := getattr(options, key))}
    loaded = replace(read_suite(suite, options.optimizer), **counts)
    study, learning = benchmarking.Study(loaded), benchmarking.BenchmarkTask(loaded.problems)
    path.note_sources(learning)
    plugins = [one.optimizer for one in loaded.contenders] + [
        one.model or one.experiment for one in loaded.problems
    ]
    # Times are worth taking again, and what an experiment reads is unknown.
    session.skip_unchanged = False
    key = session.inputs(
        learning.sources.values(), plugins, Path(suite).expanduser().read_text("utf-8") if suite else ""
    )
    with (
        on_executor(options.executor, plugins),
        experiments.SweepFolder.claimed(session.workspace, key) as folder,
    ):
        # The seed that picks a setting is none of those that time it.
        untimed = benchmarking.BenchmarkTask(loaded.problems, is_timed=False)
        tuning = _Runs(untimed, folder, [seed + loaded.seeds], limit, is_recorded=False)
        timing = _Runs(learning, folder, range(seed, seed + loaded.seeds), limit, is_recorded=True)
        if options.tune:
            study.tune(tuning, seed)
        results = study.measure(timing)
        results = [_recorded(timing.runner, *pair) for pair in zip(study.pairings, results, strict=True)]
        session.note([*(timing.runner.agenda.findings or tuning.runner.agenda.findings), *study.findings])
    result = Benchmark(
        optimizers=benchmarking.standings(results, options.by),
        results=results,
        problems=list(study.goals.values()),
        by=options.by,
        seeds=loaded.seeds,
        trials=loaded.trials if options.tune else 0,
    )
    return report(result, study, output)


@task
def read_suite(file: Any, optimizers: Any) -> "benchmarking.Suite":
    """Reads the suite and its data."""
    with progress("Reading the problems"):
        return benchmarking.read_suite(file, optimizers)


@task
def report(result: Benchmark, study: "benchmarking.Study", output: Any) -> Benchmark:
    """Writes the report and the tables."""
    session = current()
    with progress("Writing the report"):
        page = Report("Benchmark of optimizers", result.summary())
        page.add_table("Ranking", result.table(), result.protocol)
        page.add_findings(session.findings)
        benchmarking.add_benchmark_plots(
            page, study, result.results, [one.name for one in result.optimizers], result.by
        )
        page.add_table("Each optimizer on each problem", result.details(), result.DETAILS_NOTE)
        page.add_table("Problems", result.goals())
        stem = session.publish(page).with_suffix("")
    stem = Path(output).expanduser() / "benchmark" if output else stem
    texts = {
        ".csv": to_csv(result.records()),
        ".md": to_markdown(result.table()),
        ".tex": to_latex(result.table()),
    }
    for suffix, text in texts.items():
        session.run.log_text(f"benchmark{suffix}", text)
        write_text(file := stem.with_suffix(suffix), text)
        result.tables.append(file)
    session.note(
        [Finding("tables-written", f"The table is in {result.tables[0]}, and beside it as .md and .tex.")]
    )
    session.run.log(metrics={f"score/{one.name}": one.score for one in result.optimizers})
    return result


class _Runs:
    """Runs trials under these seeds, and gives every seed's outcome."""

    def __init__(
        self, learning: Any, folder: Any, seeds: Sequence[int], timeout: float, is_recorded: bool
    ) -> None:
        self._outcomes: dict[Any, dict[int, Any]] = defaultdict(dict)
        self.runner = path.TrialRunner(
            learning,
            folder,
            list(seeds),
            None,
            timeout=timeout,
            is_recorded=is_recorded,
            on_outcome=self._keep,
        )

    def __call__(self, trials: Sequence["experiments.Trial"]) -> dict[Any, list[Any]]:
        self.runner.run(trials)
        return {trial: [self._outcomes[trial][seed] for seed in self.runner.seeds] for trial in trials}

    def _keep(self, trial: "experiments.Trial", seed: int, outcome: Any) -> None:
        self._outcomes[trial][seed] = outcome


def _recorded(runner: path.TrialRunner, pairing: Any, result: "benchmarking.Result") -> "benchmarking.Result":
    """The target is known only at the end, so the times to it join the runs afterwards."""
    trial = pairing.trial()
    for position, seed in enumerate(runner.seeds if len(runner.seeds) > 1 else ()):
        runner.log(trial, seed).log(
            {f"{key}_to_target": result.by_seed[key][position] for key in _EFFORTS}, {}
        )
    metrics = {
        key: getattr(result, key) for key in ("seconds_to_target", "examples_to_target", "seeds_reached")
    }
    tried = {
        registry.spec_of(setting): getattr(outcome, "metrics", None)
        for setting, outcome in pairing.tried.items()
    }
    runner.log(trial).log(metrics, {"worthit.status": result.status}, {"tuning.json": tried} if tried else {})
    return replace(result, run_id=runner.log(trial).run().id)
