"""Tries each candidate split against a random one."""

import math
from dataclasses import dataclass

import numpy as np

from worthit import data
from worthit.experiments import SplitInput
from worthit_plugins.splitters.by_group import GroupSplitter
from worthit_plugins.splitters.by_time import TimeSplitter
from worthit_plugins.splitters.candidates import group_columns, is_shared, is_weak_time, time_columns
from worthit_plugins.splitters.dealing import by_hash
from worthit_plugins.splitters.probe import Probe

# Which of the candidates that matter is taken. The last is only named.
TIME, GROUP, WEAK_TIME, SHARED_CATEGORY = range(4)

_FOLDS = 3
_FEWEST_ROWS, _MOST_ROWS = 60, 20_000
# A split matters if it moves the squared error by this share, and by this many standard errors.
_MATTERS, _SURE = 0.04, 2.5


@dataclass(frozen=True)
class ProbedSplit:
    """The probe's root mean squared error under a candidate's split, and under a random one."""

    splitter: TimeSplitter | GroupSplitter
    error: float
    random_error: float
    matters: bool
    precedence: int


def probe_candidates(rows: SplitInput) -> list[ProbedSplit]:
    """In order of precedence, and then the more cautious first."""
    if len(rows) < _FEWEST_ROWS:
        return []
    probed = []
    for name in time_columns(rows):
        probed += _probed(
            rows, TimeSplitter(name), rows.keys, WEAK_TIME if is_weak_time(rows, name) else TIME
        )
    for name in group_columns(rows):
        hashes = data.group_hashes(rows.cells.get_column(name), rows.keys, rows.seed + 1)
        probed += _probed(rows, GroupSplitter(name), hashes, SHARED_CATEGORY if is_shared(name) else GROUP)
    return sorted(probed, key=lambda one: (one.precedence, -one.error / one.random_error))


def _probed(
    rows: SplitInput, splitter: TimeSplitter | GroupSplitter, hashes: np.ndarray, precedence: int
) -> list[ProbedSplit]:
    assert splitter.column
    if len(rows) > _MOST_ROWS:
        # By the groups' hashes, a sample holds whole groups. Of a few large groups, it must hold some of each.
        hashes = hashes if len(np.unique(hashes)) * _MOST_ROWS > 50 * len(rows) else rows.keys
        rows = rows.take(hashes * np.uint32(0x9E3779B1) < 2**32 * _MOST_ROWS / len(rows))
    if rows.cells.get_column(splitter.column).drop_nulls().n_unique() <= _FOLDS:
        return []
    probe = Probe(rows, splitter.column, isinstance(splitter, TimeSplitter))
    random_folds = by_hash(rows.keys, _FOLDS, None)
    at_random = probe.squared_errors(random_folds)
    errors = probe.squared_errors(splitter.split(rows, _FOLDS).folds)
    scored = ~np.isnan(errors)
    if not at_random[scored].mean() > 0:
        return []
    paired, error, random_error = errors[scored] - at_random[scored], errors[scored].mean(), at_random.mean()
    # Earlier folds have fewer rows to train on, which by itself costs a few percent.
    size = at_random[scored].mean() * (1 if scored.all() or error > (1 + _MATTERS) * random_error else 3)
    matters = _is_clear(paired.mean(), paired.var() / len(paired), size)
    if not scored.all():
        # Later rows may also be harder, or easier, than those that a random split would score.
        noise = errors[scored].var() / scored.sum() + at_random.var() / len(at_random)
        matters |= _is_clear(abs(error - random_error), noise, 3 * random_error)
    if precedence == TIME and not matters:
        share, variance = probe.drift(random_folds)
        # Columns that go together make the test surer than it should be, so the bar is higher.
        matters = _is_clear(share, 3 * variance, 0.5)
    return [ProbedSplit(splitter, math.sqrt(error), math.sqrt(random_error), matters, precedence)]


def _is_clear(difference: float, variance: float, size: float) -> bool:
    return bool(difference > max(_MATTERS * size, _SURE * math.sqrt(variance)))
