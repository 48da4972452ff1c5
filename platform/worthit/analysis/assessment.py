"""From a learning curve's measurements to its verdict, forecasts, the rows needed, and findings."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Literal

from worthit.analysis.checking import run_checks
from worthit.analysis.curve import CurvePoint, Level, Measurement, curve_points
from worthit.analysis.forecasting import Forecast, Forecaster
from worthit.errors import InputError
from worthit.findings import Finding

DataVerdict = Literal["more-data-helps", "more-data-wont-help", "cannot-tell"]

MULTIPLES = (2, 4, 10)
# More data helps when ten times as much lowers the loss by this share.
WORTHWHILE_GAIN = 0.02
_SURE = 0.75
# A loss that needs more than this multiple of today's rows is out of reach.
FARTHEST = 1000
_MOST_ROWS = 10**15
# Below this share of the trivial model's loss, what is left is rounding.
_PERFECT = 1e-6


@dataclass(frozen=True)
class Question:
    """What the user asks of a curve. Making one checks it, so make it before any training."""

    forecast: Sequence[int] = ()
    wanted_loss: float | None = None
    cost_per_example: float | None = None

    def __post_init__(self) -> None:
        for rows in self.forecast:
            if not (isinstance(rows, Real) and 1 <= float(rows) <= _MOST_ROWS and rows == int(rows)):
                raise InputError(f"forecast takes whole numbers of rows from 1 to 1e15, but got {rows!r}.")
        for name in ("wanted_loss", "cost_per_example"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) < math.inf):
                raise InputError(
                    f"{name.replace('_', '-')} must be a number of at least 0, but got {value!r}."
                )

    def require_within(self, smallest: int) -> None:
        """Refuses a forecast for fewer rows than the curve starts at."""
        if min(self.forecast, default=smallest) < smallest:
            raise InputError(
                f"Cannot forecast {min(self.forecast):,.0f} rows: the curve starts at {smallest:,}."
            )


@dataclass(frozen=True)
class Need:
    """The training rows that a wanted loss takes. A count of None is more than `FARTHEST` times today's.

    `unlikely` means that only the optimistic end of the interval gets there.
    """

    loss: float
    status: Literal["reached", "reachable", "unlikely", "out-of-reach"]
    rows: int | None
    low: int | None
    high: int | None
    price: float | None


@dataclass(frozen=True)
class CurveEvidence:
    """What a `learning-curve` check reads. `rows` are those of the final model, even if the curve is `sampled`."""

    verdict: DataVerdict
    dominant: Literal["bias", "variance"]
    rows: int
    points: list[CurvePoint]
    forecast: list[Forecast]
    wanted: Need | None
    # The probability that ten times the rows lower the loss by `WORTHWHILE_GAIN`.
    chance: float
    # The validation loss of a model that ignores the features, if known.
    baseline_loss: float | None
    # The word for what is counted: rows, ratings, images.
    unit: str
    forecaster: Forecaster = field(repr=False, compare=False)
    sampled: bool

    @property
    def is_perfect(self) -> bool:
        return _is_perfect(self.points[-1], self.baseline_loss)


@dataclass(frozen=True)
class Assessment(CurveEvidence):
    """The evidence, with what the checks found in it."""

    findings: list[Finding]


def assess_curve(
    measurements: Iterable[Measurement],
    question: Question | None = None,
    *,
    rows: int | None = None,
    baseline_loss: float | None = None,
    unit: str = "rows",
    level: Level | None = None,
    sampled: bool = True,
) -> Assessment:
    """Answers whether more data is worth it.

    Give `rows` when there are more than the curve was measured on: because it is `sampled`, or else because the
    final model also learns from the validation rows.
    """
    question = question or Question()
    points = curve_points(measurements, level)
    forecaster = Forecaster(points, level)
    at_hand = max(rows or 0, points[-1].rows)
    sampled = sampled and at_hand > points[-1].rows

    def price(size: int | None) -> float | None:
        if size is None or question.cost_per_example is None:
            return None
        return question.cost_per_example * max(size - at_hand, 0)

    sizes = [int(size) for size in question.forecast]
    if not sizes:
        sizes = [at_hand] * sampled + [at_hand * multiple for multiple in MULTIPLES]
    question.require_within(points[0].rows)
    perfect = _is_perfect(points[-1], baseline_loss)
    chance = 0.0 if perfect else forecaster.chance_of_gain(WORTHWHILE_GAIN, at_hand, at_hand * MULTIPLES[-1])
    verdict = _verdict(chance, forecaster.is_rising and not perfect)
    wanted = None if question.wanted_loss is None else _need(forecaster, question.wanted_loss, at_hand)
    evidence = CurveEvidence(
        verdict=verdict,
        dominant="variance" if _variance_dominates(points[-1], verdict) and not perfect else "bias",
        rows=at_hand,
        points=points,
        forecast=[replace(forecaster.at(size), price=price(size)) for size in dict.fromkeys(sizes)],
        wanted=wanted and replace(wanted, price=price(wanted.rows)),
        chance=chance,
        baseline_loss=baseline_loss,
        unit=unit,
        forecaster=forecaster,
        sampled=sampled,
    )
    return Assessment(**vars(evidence), findings=run_checks("learning-curve", evidence))


def _is_perfect(last: CurvePoint, baseline_loss: float | None) -> bool:
    return last.validation_loss <= _PERFECT * (baseline_loss or 0)


def _verdict(chance: float, is_rising: bool) -> DataVerdict:
    if is_rising or 1 - _SURE < chance < _SURE:
        return "cannot-tell"
    return "more-data-helps" if chance >= _SURE else "more-data-wont-help"


def _variance_dominates(last: CurvePoint, verdict: DataVerdict) -> bool:
    """A gap alone may be the luck of the validation rows, so a narrow one counts only on a falling curve."""
    if math.isnan(last.gap):
        return verdict == "more-data-helps"
    return last.gap > {"more-data-helps": 0.05, "cannot-tell": 0.15, "more-data-wont-help": 0.3}[verdict]


def _need(forecaster: Forecaster, wanted: float, at_hand: int) -> Need:
    smallest = forecaster.points[0].rows
    steps = math.ceil(math.log(FARTHEST * at_hand / smallest, 1.02))
    sizes = sorted({at_hand, *(_rounded(smallest * 1.02**step) for step in range(1, steps + 1))})
    forecasts = [forecaster.at(size) for size in sizes]

    def first(loss_of: Callable[[Forecast], float]) -> int | None:
        return next((forecast.rows for forecast in forecasts if loss_of(forecast) <= wanted), None)

    rows, low, high = first(lambda f: f.loss), first(lambda f: f.low), first(lambda f: f.high)
    if low is not None and (rows is None or rows > at_hand):
        low = max(low, at_hand)
    if rows is not None:
        return Need(wanted, "reached" if rows <= at_hand else "reachable", rows, low, high, None)
    return Need(wanted, "out-of-reach" if low is None else "unlikely", None, low, None, None)


def _rounded(rows: float) -> int:
    """Three significant digits, since a forecast has no more."""
    return math.ceil(float(f"{rows:.3g}"))
