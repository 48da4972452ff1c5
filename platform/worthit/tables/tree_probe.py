"""Whether trees would clearly beat the linear model. It costs a few hundredths of a second."""

from dataclasses import replace

import numpy as np

from worthit import registry
from worthit.analysis import losses_by_row
from worthit.data import Dataset
from worthit.experiments import Metric, TrialContext
from worthit.findings import Finding
from worthit.reporting import rounded
from worthit.tables.decisions import usual_threshold
from worthit.tables.learning import learned_model
from worthit.tables.metrics import objective_of
from worthit.tables.model import TableModel
from worthit.tables.rounds import rows_to_stop_on, run_rounds
from worthit.tables.rows import held_out_rows, sampled_rows

# Unlike `boosted`, this model imports no library, which would take longer than the whole probe.
_PROBE = "symmetric:lr=0.25:depth=5:bins=32:column_share=0.6:noise=0:rounds=80:patience=10"
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 200, 10_000, 150_000
# Clearly better: by this share of the loss, and by this many standard errors.
_BETTER, _SURE = 0.08, 2.5


def probe_trees(dataset: Dataset, linear: TableModel, metric: Metric) -> list[Finding]:
    """`linear` is the last fold's model. The trees learn from a sample, so a fuller fit does better still."""
    fold = dataset.folds[-1]
    held_out, kinds = held_out_rows(dataset, fold), dataset.features.inputs
    room = _MOST_CELLS // (len(kinds) * (len(dataset.classes) if len(dataset.classes) > 2 else 1))
    is_installed = any(plugin.name == "symmetric" for plugin in registry.available("model"))
    if held_out is None or not is_installed or {"text", "vector"} >= set(kinds.values()):
        return []
    train, held_out = (
        sampled_rows(dataset, fold).spread(min(room, _MOST_ROWS)),
        held_out.spread(_MOST_ROWS // 2),
    )
    if len(train) < _FEWEST_ROWS or (aside := rows_to_stop_on(dataset, train)) is None:
        return []
    learner = replace(registry.create("model", _PROBE).for_metric(metric), time="level")
    trained = run_rounds(learner, train.take(~aside), TrialContext(), stop_on=train.take(aside))
    trees = learned_model(learner, trained.states[trained.best](), fold)
    predictions = [model.estimates(held_out.cells) for model in (linear, trees)]
    objective = objective_of(metric, dataset.classes)
    before, after = (losses_by_row(objective, held_out.y, one) for one in predictions)
    weights = 1 if held_out.weights is None else held_out.weights / held_out.weights.mean()
    # Rows of one unit rise and fall together.
    gains = np.bincount(np.unique(held_out.units, return_inverse=True)[1], (before - after) * weights)
    share = gains.sum() / abs((before * weights).sum() or 1.0)
    # A metric of decisions would need a threshold for each model.
    metric = registry.create("metric", "log-loss") if usual_threshold(metric) else metric
    ours, theirs = (metric.score(held_out.y, one, held_out.weights) for one in predictions)
    if not (
        share > _BETTER
        and gains.sum() > _SURE * gains.std() * len(gains) ** 0.5
        and metric.as_loss(theirs - ours) < 0
    ):
        return []
    message = (
        f"Trees do clearly better: on {len(held_out):,} held-out rows, a quick probe's {metric.title} is "
        f"{rounded(theirs)}, against {rounded(ours)} for this model."
    )
    action = "Try --model boosted, or --model auto --budget 15s."
    return [Finding("trees-better", message, action, {"trees": theirs, "linear": ours, "gain": float(share)})]
