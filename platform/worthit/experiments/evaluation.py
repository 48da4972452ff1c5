"""A stored model on newly labelled rows, beside what it promised."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from worthit.errors import InputError
from worthit.experiments.held_out import HeldOut
from worthit.experiments.intervals import Estimate, estimate, score
from worthit.experiments.metric import Metric
from worthit.experiments.reference import Reference
from worthit.findings import Finding

# A smaller share of the promised score is no shortfall, however sure it is.
_SHORTFALL = 0.05


@dataclass(frozen=True, eq=False)
class LabelledPredictions:
    """A model's predictions for labelled rows. `keys` are as its reference has them; without one, `seen` may tell."""

    task: str
    rows: HeldOut
    predictions: np.ndarray
    sources: Mapping[str, str]
    findings: Sequence[Finding] = ()
    keys: np.ndarray | None = None
    seen: np.ndarray | None = None
    # The predictions as a metric is to see them, for a model that decides by a threshold of its own.
    as_scored: Callable[[np.ndarray, Metric], np.ndarray] = lambda predictions, metric: predictions

    def unseen(self, reference: Reference | None) -> np.ndarray:
        """The rows that the model has surely not learned from."""
        if reference is None or self.keys is None:
            return np.ones(len(self.rows), bool) if self.seen is None else ~self.seen
        place, known, new = reference.recognise(self.keys)
        # Equal features under another label are another row.
        learned = known & np.isclose(reference.labels[place], self.rows.truth, rtol=1e-5)
        new |= known & ~learned
        # A reference is a sample of a large table. If hardly a row is in it, hardly any of the others is known.
        return ~learned if learned.sum() <= 0.01 * new.sum() else new


def evaluate(
    metric: Metric, labelled: LabelledPredictions, reference: Reference | None, promised: Estimate | None
) -> tuple[Estimate, int, list[Finding]]:
    """The estimate, the number of rows behind it, and the findings. Rows that the model learned from are left out."""
    unseen, findings = labelled.unseen(reference), []
    if not unseen.any():
        message = "The model has learned from these rows, so this score flatters it."
        findings.append(
            Finding("rows-known", message, "Evaluate it on rows that were labelled after it was trained.")
        )
        unseen[:] = True
    elif not unseen.all():
        count = int((~unseen).sum())
        message = f"Left out {count:,} of {len(unseen):,} rows, which the model may have learned from."
        findings.append(Finding("rows-known", message, evidence={"rows": count}))
    rows = labelled.rows.take(unseen)
    found = estimate(
        metric, score(metric, rows, labelled.as_scored(labelled.predictions[unseen], metric)), rows
    )
    if math.isnan(found.value):
        raise InputError(
            f"The {metric.title} has no value on these {len(rows):,} rows, as when they all have one class. "
            "Wait for more rows, or choose another --metric."
        )
    if promised and promised.metric == found.metric and _falls_short(metric, found, promised):
        findings.append(
            Finding(
                "shortfall",
                f"On {len(rows):,} new rows, the {metric.title} is {found}, but {promised} was promised.",
                "Check that the columns mean what they did. If they do, retrain on the newer rows.",
                {"value": found.value, "promised": promised.value},
            )
        )
    return found, len(rows), findings


def _falls_short(metric: Metric, found: Estimate, promised: Estimate) -> bool:
    """By more than the two intervals allow between them. A single row has no interval, and proves nothing."""
    hopeful, cautious = (found.high, promised.low) if metric.higher_is_better else (found.low, promised.high)
    if hopeful is None:
        return False
    noise = math.hypot(hopeful - found.value, 0 if cautious is None else cautious - promised.value)
    return bool(
        metric.as_loss(found.value - promised.value) > max(noise, _SHORTFALL * metric.room(promised.value))
    )
