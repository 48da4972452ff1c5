"""What `worthit advise` weighs."""

from worthit import hookimpl
from worthit_plugins.actions.better_model import BetterModel
from worthit_plugins.actions.faults import FixLeak, FixSplit
from worthit_plugins.actions.fill_missing import FillMissing
from worthit_plugins.actions.fix_labels import FixLabels
from worthit_plugins.actions.fresher_rows import FresherRows
from worthit_plugins.actions.more_rows import MoreRows
from worthit_plugins.actions.new_columns import NewColumns
from worthit_plugins.actions.train_longer import TrainLonger
from worthit_plugins.actions.tune import Tune


@hookimpl
def register_actions() -> list[type]:
    return [
        FixLeak,
        FixSplit,
        BetterModel,
        Tune,
        TrainLonger,
        MoreRows,
        FresherRows,
        FillMissing,
        FixLabels,
        NewColumns,
    ]
