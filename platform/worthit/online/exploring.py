"""Shows other candidates than the favourite now and then, and judges a policy by the log of what was shown."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from worthit.data import as_numbers, as_text, find_column, open_table
from worthit.errors import InputError
from worthit.online.labels import flag_of

Candidate = TypeVar("Candidate")
Policy = Callable[[dict[str, Any]], Any]

# Of a 90% interval.
_DEVIATIONS = 1.6448536269514722


@dataclass(frozen=True)
class Choice(Generic[Candidate]):
    """What to show. Log the `probability` with which it was chosen beside it. `score` is the model's prediction."""

    candidate: Candidate
    probability: float
    score: float


@dataclass(frozen=True)
class ClickRate:
    """A policy's click rate, its 90% interval, and how many events shown by the policy itself would tell as much."""

    value: float
    low: float
    high: float
    effective_events: float


def epsilon_greedy(ranked: Sequence[tuple[Candidate, float]], explore: float, seed: Any) -> Choice[Candidate]:
    """A share `explore` of the choices is spread evenly over all candidates, and the rest over those that lead."""
    if not 0 <= explore <= 1:
        raise InputError(f"explore is a share from 0 to 1, but got {explore!r}.")
    if not ranked:
        raise InputError("There are no candidates to choose from.")
    leads = np.array([score == ranked[0][1] for _, score in ranked])
    chances = explore / len(ranked) + (1 - explore) * leads / leads.sum()
    index = np.random.default_rng(seed).choice(len(ranked), p=chances)
    return Choice(ranked[index][0], float(chances[index]), ranked[index][1])


def estimate_click_rate(
    policy: Policy,
    log: Any,
    *,
    target: str = "click",
    column: str = "item",
    probability: str = "probability",
    read: Any = None,
) -> ClickRate:
    """The click rate that a policy would have had on a log: a file, folder, glob or data frame.

    `policy(context)` is given a row's other cells. It returns the value of `column` that it would show, or a mapping
    from such values to their probabilities. Each click is weighed by the policy's probability over the logged one.
    """
    table = open_table(log, read)
    names = [
        find_column(table.columns, name, what)
        for name, what in (
            (target, "target column"),
            (column, "item column"),
            (probability, "probability column"),
        )
    ]
    sums = np.zeros(4)
    for block in table.blocks():
        clicks, shown, logged = (block.frame.get_column(name) for name in names)
        chances, clicked = as_numbers(logged).to_numpy(), np.array([*map(flag_of, as_text(clicks))], float)
        for row in np.flatnonzero(~((chances > 0) & (chances <= 1)) | np.isnan(clicked))[:1].tolist():
            raise InputError(
                f"Line {block.lines[row]:,} of {table.name} has "
                f"{names[0]} {clicks[row]!r} and {names[2]} {logged[row]!r}. "
                "Each row needs a click of 0 or 1, and a probability above 0 and at most 1."
            )
        contexts = (
            {key: row[key] for key in row if key not in names} for row in block.frame.iter_rows(named=True)
        )
        weights = np.array(list(map(_chance_of, map(policy, contexts), shown))) / chances
        sums += [weights.sum(), weights @ clicked, weights @ weights, weights**2 @ clicked]
    if not sums[0]:
        raise InputError(f"The policy never shows what {table.name} shows, so the log says nothing of it.")
    return _interval(*sums.tolist())


def _chance_of(answer: Mapping[Hashable, float] | Hashable, shown: Any) -> float:
    """A file has "7" where a policy has 7."""
    chances = answer if isinstance(answer, Mapping) else {answer: 1.0}
    return sum(chance for item, chance in chances.items() if str(item).casefold() == str(shown).casefold())


def _interval(weights: float, clicks: float, squares: float, clicked_squares: float) -> ClickRate:
    """Self-normalised importance sampling, with Wilson's interval, which holds with few clicks too."""
    rate = clicks / weights
    variance = (clicked_squares * (1 - 2 * rate) + rate**2 * squares) / weights**2
    count = min(weights**2 / squares, rate * (1 - rate) / variance if variance > 0 else np.inf)
    pull = _DEVIATIONS**2 / count
    middle = (rate + pull / 2) / (1 + pull)
    half = (pull * (rate * (1 - rate) + pull / 4)) ** 0.5 / (1 + pull)
    return ClickRate(rate, max(0.0, middle - half), min(1.0, middle + half), count)
