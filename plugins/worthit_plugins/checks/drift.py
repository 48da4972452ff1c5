from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from worthit import Finding

if TYPE_CHECKING:
    from worthit.online import StreamEvidence, Window

# Hundreds of boundaries are tried, so chance alone reaches 3 or 4 standard errors.
_STANDARD_ERRORS = 5.0
_LOSS_RISE = 0.1
_TARGET_SHIFT = 0.2
_WINDOWS_BEFORE = 16
_FEWEST_EVENTS = 100


@dataclass(frozen=True)
class Drift:
    """Looks for the point where the loss rose, or the target's mean moved, by far more than chance allows."""

    name: ClassVar[str] = "drift"
    reads: ClassVar[str] = "stream"

    def check(self, evidence: StreamEvidence) -> Iterator[Finding]:
        import numpy as np

        windows = evidence.windows
        # The bounds, in windows, of the stretches before and after each point that is tried.
        splits = [
            (max(0, index - _WINDOWS_BEFORE), index, min(index + count, len(windows)))
            for index, window in enumerate(windows)
            if index and window.end > evidence.new_from
            for count in (1, 2, 4, 8)
        ]
        for field in ("loss", "target") if splits else ():
            sums = [
                [window.sums[name] for name in ("scored", field, f"{field}_squared")] for window in windows
            ]
            first, middle, last = np.cumsum([[0, 0, 0], *sums], axis=0)[np.transpose(splits)]
            strengths = _strengths(field, (middle - first).T, (last - middle).T)
            if strengths.max() > _STANDARD_ERRORS:
                start, split, end = splits[strengths.argmax()]
                before, after = map(windows[0].joined, (windows[start:split], windows[split:end]))
                yield _finding(field, before, after, evidence)
                return


def _strengths(field: str, before: Any, after: Any) -> Any:
    """Each change in standard errors, or 0 if it is too small to matter.

    A stretch is a count, a sum and a sum of squares.
    """
    counts = [sums[0].clip(1) for sums in (before, after)]
    old, new = before[1] / counts[0], after[1] / counts[1]
    variance = (before[2] / counts[0] - old**2).clip(0)
    # A short stretch may hold none of a rare class, and so show no spread of its own.
    error = (variance / counts[0] + (after[2] / counts[1] - new**2).clip(variance) / counts[1]) ** 0.5
    change, least = (
        (new - old, _LOSS_RISE * old) if field == "loss" else (abs(new - old), _TARGET_SHIFT * variance**0.5)
    )
    matters = (change > least) & (counts[0] >= _FEWEST_EVENTS) & (counts[1] >= _FEWEST_EVENTS)
    return change * matters / error.clip(1e-150)


def _finding(field: str, before: Window, after: Window, evidence: StreamEvidence) -> Finding:
    old, new = before.mean(field)[0], after.mean(field)[0]
    if field == "loss":
        change = f"the loss rose from {old:.4g} to {new:.4g}"
    elif evidence.classifying:
        change = f"the share of one class went from {old:.0%} to {new:.0%}"
    else:
        change = f"the target's mean moved by {new - old:+.4g}"
    latest = after.joined(evidence.windows[-4:]).mean("loss")[0]
    return Finding(
        "drift",
        f"The stream changed near event {after.start:,}: {change}. The latest loss is {latest:.4g}.",
        "The model follows by itself. Check what changed at the source, and train again any fixed model on this data.",
        {"event": after.start, "measure": field, "before": old, "after": new, "latest_loss": latest},
    )
