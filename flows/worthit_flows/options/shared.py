"""The options that several kinds of flow take."""

from collections.abc import Sequence
from typing import Any

from worthit import analysis
from worthit_flows.options.declaring import FlowOptions, option

POSITIVE = (1, None)
SWEPT = " Repeatable, and commas sweep."
TARGET_HELP = "What to predict: a name, or a number from 1."

NAME = option(None, "NAME", "Register the model under this name.")
RUN_NAME = option(None, "NAME", "The name of the experiment in MLflow.")
SEED = option(0, None, "Seeds every random choice.", between=(0, 2**32 - 1))
SEEDS = option(1, "N", "Run each trial under N seeds, and rank their means.", between=(1, 100))
DROP = option((), "COLUMN", "Leave a column out. Repeatable.", multiple=True)
TASK = option(None, None, "By default the target decides.", choices=("regression", "classification"))
TIMEOUT = option(None, "TIME", "End a trial that takes longer, and record it as failed.")
EXECUTOR = option(None, "SPEC", "Where gradients are summed: serial, threads or dask. By default, all cores.")
TRIAL_EXECUTOR = option(None, "SPEC", "With dask, trials run side by side on its workers.")
REFIT = option(
    True,
    None,
    "Whether the winner learns from the held-out rows too before it is stored. By default it does.",
)
SAMPLE_EXAMPLES = option(None, "N", "Use a random N of the examples, not all.", between=POSITIVE)
READ = option(
    None,
    "KEY=VALUE",
    "Settle how a file is read, such as separator=';' or header=no. Repeatable; see docs/data.md.",
    multiple=True,
)


class SearchOptions(FlowOptions):
    budget: Any = option(None, "TIME", "Such as 15s or 2m. When it is spent, the best trial so far wins.")
    search: Any = option(
        None,
        "SPEC",
        "How ranges such as lr=1e-4..1 are searched: optuna, optuna:trials=50 or grid. By default, optuna.",
    )


class CurveOptions(FlowOptions):
    forecast: Sequence[int] | int = option(
        (),
        "ROWS",
        "Forecast the loss at this many training rows. Repeatable. By default 2, 4 and 10 times today's.",
        multiple=True,
        type=float,
    )
    wanted_loss: float | None = option(None, "LOSS", "Say how many rows this loss takes.")
    cost_per_example: float | None = option(None, "COST", "Put a price on the added rows.")
    repeats: int = option(2, "N", "How often each size is trained.", between=(1, 100))

    def question(self) -> "analysis.Question":
        rows = [self.forecast] if isinstance(self.forecast, int | float) else self.forecast
        return analysis.Question(rows, self.wanted_loss, self.cost_per_example)


class AdviceOptions(FlowOptions):
    budget: Any = option("30s", "TIME", "How long it may take, such as 15s or 2m.")
    cost_per_example: float | None = option(None, "COST", "The price of one more row.")
    point_worth: float | None = option(
        None,
        "WORTH",
        "What 1% of gain is worth, or 0.01 of a score from 0 to 1. With a price, it says how many to buy.",
    )
    name: str | None = option(
        None,
        "NAME",
        "Take the model and options of this champion. With no such model, it only names the run.",
    )
