"""Scores a pipeline, then again with its first stage perfect, then its first two, and so on.

Each rise is the most that work on that stage can give, once the stages before it are right.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

from worthit.analysis import run_checks
from worthit.ceiling.call_cache import CallCache, attempt
from worthit.ceiling.contracts import Example, Pipeline
from worthit.ceiling.example_run import ExampleRun
from worthit.ceiling.intervals import change, fractions, is_clearly_above_zero, pooled
from worthit.ceiling.recorder import Recorder
from worthit.ceiling.results import Analysis, Bypass, StageGain
from worthit.errors import InputError
from worthit.experiments import Score

# An oracle that has no answer for more of the examples than this would pass too much of its gain to the next one.
MAX_LACKING = 0.1


def analyse(
    pipeline: Pipeline,
    examples: Iterable[Example | tuple[object, object]],
    *,
    gallery: int = 8,
    on_example: Callable[[], None] = lambda: None,
) -> Analysis:
    """The ceiling analysis of a pipeline on examples, or on pairs of input and truth, taken one at a time.

    `gallery` is how many of the examples that each oracle fixed are kept for showing.
    """
    recorder, cache = Recorder(pipeline, gallery), CallCache()
    for number, given in enumerate(examples, 1):
        example = as_example(given, number)
        prepared = attempt(pipeline.prepare, example.input)
        if prepared.value:
            run = ExampleRun(pipeline, example.truth, cache)
            run.run(prepared.value)
            recorder.add(example.name, run)
            cache.trim()
        else:
            recorder.skip(example.name, prepared.error)
        on_example()
    if not recorder.examples:
        cause = f": none could be opened. {recorder.skipped.cause}" if recorder.skipped else ""
        raise InputError(f"There are no examples to analyse{cause}.")
    analysis = _summary(recorder)
    return replace(analysis, findings=run_checks("ceiling", analysis))


def as_example(given: object, number: int) -> Example:
    if isinstance(given, tuple | list) and len(given) == 2:
        given = Example(*given)
    if not isinstance(given, Example):
        raise InputError(
            f"Example {number} must be an Example or a pair of input and truth, but got {given!r:.80}."
        )
    return given if given.name else replace(given, name=f"example {number}")


def _summary(recorder: Recorder) -> Analysis:
    names = [stage.name for stage in recorder.pipeline.stages]
    unanswered = {
        name for name, each in recorder.lacking.items() if each.count > MAX_LACKING * recorder.examples
    }
    cuts = [0, *(place for place, name in enumerate(names, 1) if name not in unanswered)]
    ratios, seconds = recorder.scores(), recorder.seconds()
    scores = [pooled(each) for each in ratios]
    rows, differences, galleries = [], {}, {}
    for start, end in pairwise(cuts):
        group = names[start:end]
        name = "+".join(group)
        differences[name] = scores[end] - scores[start]
        changes = fractions(ratios[end]) - fractions(ratios[start])
        rows.append(
            StageGain(
                name,
                scores[end].value,
                *change(ratios[start], ratios[end], can_fall=False),
                seconds=sum(seconds[each] for each in group),
                fixed=int((changes > 0).sum()),
                broke=int((changes < 0).sum()),
                joint_because="; ".join(f"{each}: {recorder.lacking[each].cause}" for each in group[:-1]),
            )
        )
        galleries[name] = recorder.fixes(group)
    bypasses = [
        Bypass(name, pooled(bypassed).value, *change(ratios[0], bypassed))
        for name, bypassed in recorder.bypassed().items()
    ]
    return Analysis(
        examples=recorder.examples,
        baseline=scores[0].value,
        stages=rows,
        work_on=_leaders(rows, differences),
        bypasses=bypasses,
        seconds=seconds,
        failures=list(recorder.failures.values()),
        lacking=[each for name, each in recorder.lacking.items() if name not in unanswered],
        skipped=recorder.skipped,
        galleries=galleries,
    )


def _leaders(rows: list[StageGain], differences: dict[str, Score]) -> list[str]:
    """Two gains come from the same examples, so they are compared in pairs, not by overlap of their intervals."""
    gaining = sorted((row for row in rows if row.gain > 1e-9), key=lambda row: -row.gain)
    if all(row.low <= 0 for row in gaining):
        return []
    best = differences[gaining[0].name]
    return [row.name for row in gaining if not is_clearly_above_zero(best - differences[row.name])]
