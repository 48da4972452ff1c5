"""What trials are ranked by."""

from worthit import hookimpl
from worthit_plugins.metrics.curves import Auc, PrAuc
from worthit_plugins.metrics.decisions import F1, Accuracy, Cost
from worthit_plugins.metrics.errors import Mae, Pinball, PoissonDeviance, Rmse
from worthit_plugins.metrics.lists import Ndcg, NdcgRepeats, Recall
from worthit_plugins.metrics.log_loss import LogLoss


@hookimpl
def register_metrics() -> list[type]:
    return [
        Rmse,
        Mae,
        PoissonDeviance,
        Pinball,
        LogLoss,
        Auc,
        PrAuc,
        Accuracy,
        F1,
        Cost,
        Ndcg,
        NdcgRepeats,
        Recall,
    ]
