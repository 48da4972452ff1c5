"""The rule for who is champion, the same for every kind of model.

It asks whether the new data is sound, and then whether the challenger is no worse. Where the rows cannot tell the two
models apart, sound and newer data wins.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from worthit.experiments import soundness
from worthit.experiments.held_out import HeldOut
from worthit.experiments.intervals import Estimate, margin, score
from worthit.experiments.metric import Metric
from worthit.experiments.ranking import TIE
from worthit.experiments.reference import KnownRows, Reference
from worthit.findings import Finding
from worthit.reporting import rounded

# New rows decide alone once they are this share of the rows on which both models can be judged.
_ENOUGH_NEW = 0.25
# The share by which a challenger may trail. It is judged by models that lacked a fold, and the champion lacked none.
_SLACK = 0.01
# With the champion's own setup, only the data differs, and it has been found sound.
_SAME_SETUP_SLACK = 0.1


@dataclass(frozen=True, eq=False)
class Challenge:
    """What a task knows of the champion on the new data.

    `predictions` are the champion's for the held-out rows, or None if it cannot make any; `obstacle` then says why,
    and holds the challenger. `rows` are the new data's, with keys as the champion's reference has them. `unseen`
    marks the held-out rows that the champion never trained on, where no reference can tell. `faults` are the task's
    own reasons to doubt the data. `discredited` says why the champion's score is not to be believed. With
    `retrained`, the predictions are those of the champion's setup, trained on the challenger's own rows.
    `same_folds` is False if the champion's held-out predictions came from another kind of split, or other stretches.
    """

    predictions: np.ndarray | None = None
    rows: KnownRows | None = None
    unseen: np.ndarray | None = None
    faults: Sequence[str] = ()
    obstacle: str = ""
    discredited: str = ""
    retrained: bool = False
    same_folds: bool = True
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class Decision:
    """Whether the challenger takes over, the clause that says why, and the numbers behind it."""

    promote: bool
    reason: str
    numbers: dict[str, float] = field(default_factory=dict)


# Is given the champion and its reference, or None for both.
Judge: TypeAlias = Callable[[Any, Reference | None], Decision]


@dataclass(frozen=True, eq=False)
class Challenger:
    """A new model, as its held-out predictions show it. `setup` names its plugins, options and inputs."""

    metric: Metric
    held_out: HeldOut | None
    predictions: np.ndarray | None
    setup: str = ""

    @property
    def can_be_judged(self) -> bool:
        rows = self.held_out
        return rows is not None and len(rows) > 1 and not rows.in_sample and self.predictions is not None

    def reference(self, known: KnownRows, promised: Estimate | None) -> Reference:
        """What to store with it."""
        rows, predictions = self.held_out, self.predictions
        classes = rows.classes if rows else ()
        if not (rows and predictions is not None and not rows.in_sample):
            nothing = np.full((len(known.held_out_keys), *([len(classes)] if classes else [])), np.nan)
            return Reference.of(
                known, nothing, setup=self.setup, promised=None, gain=0.0, correlation=0.0, classes=classes
            )
        gain, is_clear, _ = self._against_baseline()
        return Reference.of(
            known,
            predictions,
            setup=self.setup,
            promised=promised,
            gain=gain if is_clear else 0.0,
            correlation=float(np.nan_to_num(soundness.correlation(rows, predictions))),
            classes=classes,
        )

    def decide(self, challenge: Challenge | None = None, reference: Reference | None = None) -> Decision:
        """With no `challenge` there is no champion, and the answer is whether it beats the baseline."""
        if not self.can_be_judged:
            return Decision(False, "it was trained on all rows, so none is left to judge it")
        assert self.held_out
        gain, is_clear, numbers = self._against_baseline()
        verb = "beats" if is_clear else "does not clearly beat"
        told = f"{self._scored(numbers)} {verb} {self.held_out.baseline_name}'s {rounded(numbers['baseline_loss'])}"
        if challenge is None:
            return Decision(is_clear, told, numbers)
        theirs, is_new = self._champion_held_out(challenge, reference)
        if fault := next(filter(None, self._faults(challenge, reference, theirs, is_new)), ""):
            return Decision(False, fault, numbers)
        if challenge.discredited:
            return Decision(is_clear, f"{challenge.discredited}, and {told}", numbers)
        if self._merely_updates(challenge, reference):
            return Decision(
                True, "its data is sound and mostly the champion's own, and so is its setup", numbers
            )
        if not is_clear and (reference is None or self._has_lost_lead(gain, reference)):
            return Decision(False, told, numbers)
        if challenge.obstacle:
            return Decision(False, challenge.obstacle, numbers)
        if challenge.retrained:
            decision = self._against_champion(theirs, is_new, _SLACK, numbers)
            return replace(decision, reason=f"{decision.reason}, with both trained on the same rows")
        if reference is None or not self._has_setup_of(reference):
            return self._against_champion(theirs, is_new, _SLACK, numbers)
        decision = self._against_champion(theirs, is_new, _SAME_SETUP_SLACK, numbers)
        if (
            not decision.promote
            and reference.gain > 0
            and 1 - gain <= (1 - reference.gain) * (1 + _SAME_SETUP_SLACK)
        ):
            # Where a column is worked out afresh each night, rows seem new that the champion has learned by heart.
            return Decision(
                True, f"{told}, by about as much as the champion did with the same setup", numbers
            )
        return decision

    def _has_setup_of(self, reference: Reference) -> bool:
        return bool(self.setup) and reference.setup == self.setup

    def _merely_updates(self, challenge: Challenge, reference: Reference | None) -> bool:
        """With one setup and much the same rows, scores from different folds would only compare the folds."""
        if challenge.same_folds or challenge.rows is None or reference is None:
            return False
        return self._has_setup_of(reference) and reference.known_share(challenge.rows.keys) > 0.5

    def _has_lost_lead(self, gain: float, reference: Reference) -> bool:
        """The champion's gain may be in another metric, so a challenger that follows the labels as closely has not."""
        assert self.held_out
        assert self.predictions is not None
        follows = soundness.correlation(self.held_out, self.predictions) > 0.8 * reference.correlation > 0
        return reference.gain > 0 and gain < reference.gain / 2 and not follows

    def _against_baseline(self) -> tuple[float, bool, dict[str, float]]:
        assert self.held_out
        assert self.predictions is not None
        ours, trivial = (
            score(self.metric, self.held_out, x) for x in (self.predictions, self.held_out.baseline)
        )
        lead = self.metric.as_loss(trivial.value - ours.value)
        noise = margin(trivial - ours, self.held_out, paired=True) or 0.0
        numbers = {"rows": len(self.held_out), "challenger_loss": ours.value, "baseline_loss": trivial.value}
        size = max(abs(trivial.value), abs(ours.value), 1e-300)
        return lead / size, bool(lead > max(noise, TIE * size)), numbers

    def _champion_held_out(
        self, challenge: Challenge, reference: Reference | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The champion's honest prediction for each held-out row, or NaN, and which rows are new to it.

        It is asked about a new row. For a row that it has learned, its stored held-out prediction stands.
        """
        assert self.held_out
        assert self.predictions is not None
        theirs, is_new = np.full(self.predictions.shape, np.nan), np.zeros(len(self.held_out), bool)
        if reference and challenge.rows and reference.predictions.ndim == theirs.ndim:
            place, known, is_new = reference.recognise(challenge.rows.held_out_keys)
            stored = reference.predictions[place[known]]
            if self.held_out.classes:
                columns = reference.class_indices(self.held_out.classes)
                stored = stored @ (columns[:, None] == np.arange(len(self.held_out.classes)))
            theirs[known] = stored
        elif challenge.unseen is not None:
            is_new = challenge.unseen
        if challenge.predictions is None:
            return theirs, np.zeros_like(is_new)
        theirs[is_new] = challenge.predictions[is_new]
        return theirs, is_new & _finite(theirs)

    def _faults(
        self, challenge: Challenge, reference: Reference | None, theirs: np.ndarray, is_new: np.ndarray
    ) -> list[str]:
        assert self.held_out
        assert self.predictions is not None
        faults, new, classes = [], self.held_out.take(is_new), self.held_out.classes
        if reference and challenge.rows:
            known_share = reference.known_share(challenge.rows.keys)
            faults.append(soundness.row_count(reference.rows, challenge.rows.count, known_share))
            faults.append(soundness.copied_rows(reference, challenge.rows))
            faults.append(soundness.changed_labels(reference, challenge.rows, classes))
            faults.append(soundness.lost_class(reference, challenge.rows, classes, known_share))
            if "regression" in self.metric.tasks and not classes:
                labels = challenge.rows.labels[reference.recognise(challenge.rows.keys)[2]]
                faults.append(soundness.moved_unit(theirs[is_new], labels, reference.labels))
        faults += challenge.faults
        if challenge.discredited:
            return faults
        usual = reference.correlation if reference else soundness.correlation(self.held_out, self.predictions)
        faults.append(
            soundness.lost_signal(new, theirs[is_new], self.predictions[is_new], np.nan_to_num(usual))
        )
        if reference and challenge.same_folds and self._has_setup_of(reference):
            faults.append(soundness.weakened_signal(self.held_out, self.predictions, reference))
        return faults

    def _against_champion(
        self, theirs: np.ndarray, is_new: np.ndarray, slack: float, numbers: dict[str, float]
    ) -> Decision:
        assert self.held_out
        assert self.predictions is not None
        usable = _finite(theirs)
        usable = is_new if is_new.sum() >= _ENOUGH_NEW * usable.sum() else usable
        newer = Decision(
            True, "its data is sound, and too few rows can judge both it and the champion", numbers
        )
        if usable.sum() < 2:
            return newer
        rows = self.held_out.take(usable)
        ours, old = (score(self.metric, rows, x[usable]) for x in (self.predictions, theirs))
        if math.isnan(ours.value - old.value):
            return newer
        trivial = self.metric.score(rows.truth, rows.baseline, rows.weights)
        numbers = {
            "rows": len(rows),
            "challenger_loss": ours.value,
            "champion_loss": old.value,
            "baseline_loss": trivial,
        }
        noise = margin(ours - old, rows, paired=True) or 0.0
        shortfall = self.metric.as_loss(ours.value - old.value)
        is_worse = shortfall > max(noise, slack * self.metric.room(old.value))
        verb = "is worse than the champion's" if is_worse else "is not clearly worse than the last champion's"
        verb = "beats the last champion's" if -shortfall > max(noise, TIE * abs(old.value)) else verb
        return Decision(not is_worse, f"{self._scored(numbers)} {verb} {rounded(old.value)}", numbers)

    def _scored(self, numbers: dict[str, float]) -> str:
        assert self.held_out
        rows = f"{numbers['rows']:,} held-out {self.held_out.noun}"
        value = rounded(numbers["challenger_loss"])
        return f"on {rows}, its {self.metric.title} of {value}"


def _finite(predictions: np.ndarray) -> np.ndarray:
    return np.isfinite(predictions.reshape(len(predictions), -1)).all(axis=1)
