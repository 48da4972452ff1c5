"""A learning curve: losses over growing subsets, each size measured several times. It knows nothing of tables."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, stdev

from worthit.errors import InputError, WorthitError

SIZES = 7
GROWTH = 1.6
FEWEST_SIZES = 3
FEWEST_ROWS = 8


@dataclass(frozen=True)
class Measurement:
    """One model, trained on `rows` rows. The subsets of one repeat should be nested and share validation rows.

    A loss is any measure that is at least 0 and better when lower. NaN stands for one that was not measured.
    """

    rows: int
    repeat: int
    train_loss: float
    validation_loss: float


@dataclass(frozen=True)
class Level:
    """The validation loss at the largest size over all the folds. `margin` is half its 90% interval, as a share."""

    loss: float
    margin: float


@dataclass(frozen=True)
class CurvePoint:
    """The mean losses at one size, and their standard deviations over the repeats."""

    rows: int
    train_loss: float
    validation_loss: float
    train_spread: float
    validation_spread: float
    by_repeat: dict[int, float] = field(repr=False)

    @property
    def gap(self) -> float:
        """The share of the validation loss that the training loss lacks. NaN without a training loss."""
        return 1 - self.train_loss / self.validation_loss if self.validation_loss > 0 else 0.0


def subset_sizes(rows: int, count: int = SIZES, fewest: int = FEWEST_ROWS) -> list[int]:
    """Sizes that grow by one factor, up to all of the rows."""
    sizes = [size for size in (round(rows / GROWTH**step) for step in range(count)) if size >= fewest]
    if len(sizes) < FEWEST_SIZES:
        needed = math.ceil(fewest * GROWTH ** (FEWEST_SIZES - 1))
        raise InputError(f"A learning curve needs at least {needed:,} training rows, but there are {rows:,}.")
    return sizes[::-1]


def curve_points(measurements: Iterable[Measurement], level: Level | None = None) -> list[CurvePoint]:
    """One point a size, smallest first. Measurements without a finite validation loss are left out.

    The repeats give the curve's shape. It is scaled to end at the `level`, which rests on more rows than they may.
    """
    by_size = defaultdict(list)
    for measurement in measurements:
        if math.isfinite(measurement.validation_loss):
            by_size[measurement.rows].append(measurement)
    if len(by_size) < FEWEST_SIZES:
        raise WorthitError(
            f"A learning curve needs {FEWEST_SIZES} sizes that trained, but got {len(by_size)}."
        )
    last = fmean(measurement.validation_loss for measurement in by_size[max(by_size)])
    scale = level.loss / last if level and last > 0 else 1.0
    return [_point(rows, by_size[rows], scale) for rows in sorted(by_size)]


def _point(rows: int, measurements: list[Measurement], scale: float) -> CurvePoint:
    train = [float(measurement.train_loss) for measurement in measurements]
    validation = {one.repeat: scale * float(one.validation_loss) for one in measurements}
    losses = list(validation.values())
    return CurvePoint(rows, fmean(train), fmean(losses), _spread(train), _spread(losses), validation)


def _spread(losses: list[float]) -> float:
    return stdev(losses) if len(losses) > 1 and all(map(math.isfinite, losses)) else 0.0
