from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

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
        splits = list(_splits(evidence.windows, evidence.new_from))
        for field in ("loss", "target"):
            strength, before, after = max(
                ((_strength(field, *split), *split) for split in splits),
                key=lambda each: each[0],
                default=_NONE,
            )
            if before and after and strength > _STANDARD_ERRORS:
                yield _finding(field, before, after, evidence)
                return


_NONE = (0.0, None, None)


def _splits(windows: Sequence[Window], new_from: int) -> Iterator[tuple[Window, Window]]:
    for index, window in enumerate(windows):
        if not index or window.end <= new_from:
            continue
        before = window.joined(windows[max(0, index - _WINDOWS_BEFORE) : index])
        for count in (1, 2, 4, 8):
            after = window.joined(windows[index : index + count])
            if min(before.sums["scored"], after.sums["scored"]) >= _FEWEST_EVENTS:
                yield before, after


def _strength(field: str, before: Window, after: Window) -> float:
    """The change in standard errors, or 0 if it is too small to matter."""
    (old, old_error), (new, new_error) = before.mean(field), after.mean(field)
    spread = old_error * before.sums["scored"] ** 0.5
    # A short window may hold none of a rare class, and so show no spread of its own.
    error = (old_error**2 + max(new_error**2, spread**2 / after.sums["scored"])) ** 0.5
    change, least = (
        (new - old, _LOSS_RISE * old) if field == "loss" else (abs(new - old), _TARGET_SHIFT * spread)
    )
    return change / max(error, 1e-300) if change > least else 0.0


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
