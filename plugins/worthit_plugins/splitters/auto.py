from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from worthit import Finding, registry
from worthit.experiments import Split, SplitInput, Splitter
from worthit_plugins.splitters.random import RandomSplitter

if TYPE_CHECKING:
    from worthit_plugins.splitters.comparison import ProbedSplit


@dataclass(frozen=True)
class AutoSplitter(Splitter):
    """By time or by group where a quick model shows that it changes the score, and otherwise at random."""

    name: ClassVar[str] = "auto"

    def split(self, rows: SplitInput, folds: int, share: float | None = None) -> Split:
        from worthit_plugins.splitters.comparison import SHARED_CATEGORY, probe_candidates

        probed = probe_candidates(rows)
        mattering = [one for one in probed if one.matters]
        chosen = next((one for one in mattering if one.precedence != SHARED_CATEGORY), None)
        findings = [_alternative(one) for one in mattering if one is not chosen][:1]
        if chosen is None:
            columns = ", ".join(repr(one.splitter.column) for one in probed if not one.matters)
            reason = f"Splitting by {columns} does not change the score." if columns else ""
            return replace(RandomSplitter().split(rows, folds, share), reason=reason, findings=findings)
        order = "are ordered in time by" if chosen.splitter.name == "time" else "come in groups by"
        reason = f"The rows {order} {chosen.splitter.column!r}: {_errors(chosen)}."
        taken = Finding(
            "split-chosen", reason, "To override this split, set --split random.", _evidence(chosen)
        )
        return replace(chosen.splitter.split(rows, folds, share), reason=reason, findings=[taken, *findings])


def _errors(probed: "ProbedSplit") -> str:
    from worthit.reporting import rounded

    rows = "later rows" if probed.splitter.name == "time" else "new groups"
    error, at_random = rounded(probed.error), rounded(probed.random_error)
    return f"a quick model's error is {error} on {rows}, and {at_random} on random ones"


def _alternative(probed: "ProbedSplit") -> Finding:
    splitter = probed.splitter
    case = "later ones" if splitter.name == "time" else "of new groups"
    return Finding(
        "other-split",
        f"A split by {splitter.column!r} would also change the score: {_errors(probed)}.",
        f"If the rows to predict will be {case} by that column, set --split {registry.spec_of(splitter)}.",
        _evidence(probed),
    )


def _evidence(probed: "ProbedSplit") -> dict[str, float | str]:
    return {"column": str(probed.splitter.column), "error": probed.error, "random_error": probed.random_error}
