"""Scores a pipeline, then again with its first stage perfect, then its first two, and so on.

Each rise is the most that work on that stage can give, once the stages before it are right.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from worthit.analysis import run_checks
from worthit.ceiling.contracts import Example, Pipeline, Ratio
from worthit.ceiling.intervals import contributions, paired_interval
from worthit.ceiling.ledger import Ledger
from worthit.ceiling.memo import Memo, attempt
from worthit.ceiling.results import Analysis, Bypass, Gain
from worthit.ceiling.trial import Trial
from worthit.errors import InputError

# An oracle that has no answer for more of the examples than this would pass too much of its gain to the next one.
MAX_LACKING = 0.1


def analyse(
    pipeline: Pipeline,
    examples: Iterable[Example | tuple[object, object]],
    *,
    seed: int = 0,
    gallery: int = 8,
    on_example: Callable[[], None] = lambda: None,
) -> Analysis:
    """The ceiling analysis of a pipeline on examples, or on pairs of input and truth, taken one at a time.

    `gallery` is how many of the examples that each oracle fixed are kept for showing.
    """
    ledger, memo = Ledger(pipeline, gallery), Memo()
    for number, given in enumerate(examples, 1):
        example = as_example(given, number)
        prepared = attempt(pipeline.prepare, example.input)
        if prepared.value:
            trial = Trial(pipeline, example.truth, memo)
            trial.run(prepared.value)
            ledger.add(example.name, trial)
            memo.trim()
        else:
            ledger.skip(example.name, prepared.error)
        on_example()
    if not ledger.examples:
        cause = f": none could be opened. {ledger.skipped.cause}" if ledger.skipped else ""
        raise InputError(f"There are no examples to analyse{cause}.")
    analysis = _summary(ledger, seed)
    return replace(analysis, findings=run_checks("ceiling", analysis))


def as_example(given: object, number: int) -> Example:
    if isinstance(given, tuple | list) and len(given) == 2:
        given = Example(*given)
    if not isinstance(given, Example):
        raise InputError(
            f"Example {number} must be an Example or a pair of input and truth, but got {given!r:.80}."
        )
    return given if given.name else replace(given, name=f"example {number}")


def _summary(ledger: Ledger, seed: int) -> Analysis:
    names = [stage.name for stage in ledger.pipeline.stages]
    unanswered = {name for name, each in ledger.lacking.items() if each.count > MAX_LACKING * ledger.examples}
    cuts = [0, *(place for place, name in enumerate(names, 1) if name not in unanswered)]
    ratios, seconds = ledger.levels(), ledger.seconds()
    shares = [contributions(level) for level in ratios]
    scores = [_pooled(level) for level in ratios]
    # The least that an example could change by: all of it if it is right or wrong, one word of many if pooled.
    unit = 1 / max(ratios[0][:, 1].mean(), 1)
    rows, differences, galleries = [], {}, {}
    for start, end in pairwise(cuts):
        group = names[start:end]
        name = "+".join(group)
        differences[name] = shares[end] - shares[start]
        interval = paired_interval(differences[name], seed, unseen=(0, unit))
        gain = scores[end] - scores[start]
        changes = _fractions(ratios[end]) - _fractions(ratios[start])
        rows.append(
            Gain(
                name,
                scores[end],
                gain,
                min(interval.low, gain),
                max(interval.high, gain),
                seconds=sum(seconds[each] for each in group),
                fixed=int((changes > 0).sum()),
                broke=int((changes < 0).sum()),
                joint_because="; ".join(f"{each}: {ledger.lacking[each].cause}" for each in group[:-1]),
            )
        )
        galleries[name] = ledger.fixes(group)
    bypasses = []
    for name, bypassed in ledger.bypassed().items():
        change = paired_interval(contributions(bypassed) - shares[0], seed, unseen=(-unit, unit))
        bypasses.append(Bypass(name, _pooled(bypassed), change.value, change.low, change.high))
    return Analysis(
        examples=ledger.examples,
        baseline=scores[0],
        stages=rows,
        work_on=_leaders(rows, differences, seed),
        bypasses=bypasses,
        seconds=seconds,
        failures=list(ledger.failures.values()),
        lacking=[each for name, each in ledger.lacking.items() if name not in unanswered],
        skipped=ledger.skipped,
        galleries=galleries,
    )


def _leaders(rows: list[Gain], differences: dict[str, np.ndarray], seed: int) -> list[str]:
    """Two gains come from the same examples, so they are compared in pairs, not by overlap of their intervals."""
    gaining = sorted((row for row in rows if row.gain > 1e-9), key=lambda row: -row.gain)
    if all(row.low <= 0 for row in gaining):
        return []
    return [
        row.name
        for row in gaining
        if paired_interval(differences[gaining[0].name] - differences[row.name], seed).low <= 0
    ]


def _pooled(ratios: np.ndarray) -> float:
    return Ratio(*ratios.sum(axis=0).tolist()).fraction


def _fractions(ratios: np.ndarray) -> np.ndarray:
    return np.divide(ratios[:, 0], ratios[:, 1], out=np.ones(len(ratios)), where=ratios[:, 1] > 0)
