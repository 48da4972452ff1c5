from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from worthit import Finding

if TYPE_CHECKING:
    from worthit.online import StreamEvidence

_FEWEST_EVENTS = 100


@dataclass(frozen=True)
class StreamBaseline:
    """Says so when a call's loss is no lower than that of the labels' running shares, or their running mean."""

    name: ClassVar[str] = "stream-baseline"
    reads: ClassVar[str] = "stream"

    def check(self, evidence: StreamEvidence) -> Iterator[Finding]:
        windows = [window for window in evidence.windows if window.end > evidence.new_from]
        if not windows:
            return
        # A short call says little by itself.
        short = windows[-1].end - windows[0].start < 10 * _FEWEST_EVENTS
        sums = windows[0].joined(evidence.windows if short else windows).sums
        if sums["scored"] < _FEWEST_EVENTS or not 0 < sums["prior_loss"] <= sums["loss"] * 1.002:
            return
        loss, baseline = (float(sums[name] / sums["scored"]) for name in ("loss", "prior_loss"))
        constant = "each label's share so far" if evidence.classifying else "the mean so far"
        yield Finding(
            "no-better-than-baseline",
            f"Over the last {sums['scored']:,.0f} events the loss is {loss:.4g}, "
            f"and always answering with {constant} gives {baseline:.4g}.",
            "Do not rank by this model yet. Give it more events or more telling columns, or cross two with --cross.",
            {"loss": loss, "baseline_loss": baseline},
        )
