"""The options of `sweep`, `benchmark`, `evaluate`, `predict` and `online`."""

import os
from collections.abc import Sequence
from typing import Any

from worthit_flows.options import shared
from worthit_flows.options.declaring import REQUIRED, FlowOptions, argument, option


class SweepOptions(shared.SearchOptions):
    """Run your own experiments, and rank them.

    A SPEC names a function that has @worthit.experiment, and sets its options: bowl:x=1,3 tries two values, and
    bowl:x=-10..10 searches a range. Give its file with --plugin.
    """

    experiment: Any = argument(nargs=-1, metavar="SPEC...")
    metric: str | None = option(None, "NAME", "The logged number that ranks. By default validation_loss.")
    maximize: bool | None = option(
        None,
        None,
        "Whether the highest or the lowest ranks first. By default the metric's name tells.",
        flag="--maximize/--minimize",
    )
    seeds: int = shared.SEEDS
    seed: int = shared.SEED
    timeout: Any = shared.TIMEOUT
    executor: Any = shared.TRIAL_EXECUTOR
    name: str | None = shared.RUN_NAME


class BenchmarkOptions(FlowOptions):
    """Compare optimizers over several problems and seeds.

    Each is tuned alike, and timed to a target loss. SUITE is a TOML file of optimizers and problems. Without one,
    your --optimizer meets the built-in ones on five generated problems.
    """

    suite: Any = argument(None)
    optimizer: Any = option(None, "SPEC", "Joins the suite's optimizers. Repeatable.", multiple=True)
    seeds: int | None = option(None, "N", "By default the suite's, or 5.", between=shared.POSITIVE)
    trials: int | None = option(
        None,
        "N",
        "Tuning trials for each optimizer and problem. By default the suite's, or 8.",
        between=shared.POSITIVE,
    )
    tune: bool = option(True, None, "Without tuning, each optimizer runs as it is given.")
    by: Any = option("seconds", None, "What the score counts.", choices=("seconds", "examples"))
    timeout: Any = shared.TIMEOUT
    output: Any = option(None, "DIR", "Write the table here, as CSV, Markdown and LaTeX.")
    executor: Any = shared.TRIAL_EXECUTOR
    seed: int = shared.SEED
    name: str | None = shared.RUN_NAME


class EvaluateOptions(FlowOptions):
    """Score a registered model on newly labelled rows, beside what it promised.

    NAME is its champion; NAME/3 is version 3. Rows that the model has learned from are left out.
    """

    model: str = argument(metavar="NAME")
    data: Any = argument()
    metric: Any = option(None, "SPEC", "By default the one in which the model made its promise.")
    read: Any = shared.READ


class PredictOptions(FlowOptions):
    model: str = argument(metavar="NAME")
    data: Any = argument()
    output: str | os.PathLike[str] = option(REQUIRED, "FILE", "Where the predictions go.")
    interval: Any = option(
        None,
        "[SHARE]",
        "Add the columns low and high, which hold this share of the true values: by default 0.9.",
        is_flag=False,
        flag_value="0.9",
    )
    read: Any = shared.READ


class OnlineOptions(FlowOptions):
    """Learn each new event of a file, folder, glob or standard input (-), once."""

    stream: str | os.PathLike[str] = argument()
    target: str | int = option(REQUIRED, "COLUMN", shared.TARGET_HELP)
    name: str = option(REQUIRED, "NAME", "The model to start or to go on with.")
    optimizer: Any = option(None, "SPEC", "Any update rule. By default, online.")
    drop: Sequence[str] = shared.DROP
    cross: Sequence[str] = option(
        (), "A*B", "Learn each pair of two columns' values. Repeatable.", multiple=True
    )
    task: str | None = shared.TASK
    bits: int | None = option(None, None, "The model has 2^BITS weights. By default, 20.")
    follow: bool = option(False, None, "Keep watching for new events until Ctrl-C.")
    finished: bool = option(False, None, "Nothing more will be written: take a last line that has no ending.")
    learner: Any = option(None, "SPEC", "The model's algorithm. By default, linear.")
    event_id: str | None = option(None, "COLUMN", "Join labels that arrive later by this column.")
    wait: str | int | None = option(
        None, "WINDOW", "How long an event waits for its label: 30m, 2d, or a number of events."
    )
    event_time: str | None = option(None, "COLUMN", "Measure the window by this column, not by the clock.")
    labels: str | os.PathLike[str] | None = option(None, "STREAM", "A file, folder or glob of late labels.")
    read: Any = shared.READ
