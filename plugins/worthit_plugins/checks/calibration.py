from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from worthit import Finding

if TYPE_CHECKING:
    from worthit.online import StreamEvidence

_FEWEST_EVENTS = 500
_TOLERATED_GAP = 0.05


@dataclass(frozen=True)
class Calibration:
    """Compares predicted probabilities with what happened, in ten bins, over the later half of a call.

    gap = Σ |Σ p − Σ y| / n over the bins, less the part that chance would give
    """

    name: ClassVar[str] = "calibration"
    reads: ClassVar[str] = "stream"

    def check(self, evidence: StreamEvidence) -> Iterator[Finding]:
        if not evidence.classifying or not evidence.windows:
            return
        middle = (evidence.new_from + evidence.windows[-1].end) / 2
        later = evidence.windows[-1].joined([window for window in evidence.windows if window.end > middle])
        sums = zip(
            later.sums["bin_events"], later.sums["bin_predicted"], later.sums["bin_happened"], strict=True
        )
        bins = [
            (float(count), predicted / count, happened / count)
            for count, predicted, happened in sums
            if count
        ]
        events = sum(count for count, _, _ in bins)
        if events < _FEWEST_EVENTS:
            return
        gap = sum(count * abs(predicted - happened) for count, predicted, happened in bins) / events
        chance = (
            sum(max(0.0, count * predicted * (1 - predicted)) ** 0.5 for count, predicted, _ in bins) / events
        )
        if gap - chance > _TOLERATED_GAP:
            _, predicted, happened = max(bins, key=lambda each: each[0] * abs(each[1] - each[2]))
            bold = abs(predicted - 0.5) > abs(happened - 0.5)
            yield Finding(
                "poor-calibration",
                f"Probabilities are off by {gap:.0%} on average: what was given {predicted:.0%} "
                f"happened {happened:.0%} of the time.",
                "The model is too sure: use a lower lr, or the default optimizer."
                if bold
                else "The model is too cautious: give it more events, or use a higher lr.",
                {"gap": float(gap), "predicted": float(predicted), "happened": float(happened)},
            )
