"""What every splitter has to do. It is tried on rows with a date `day`, a group `customer_id` and a number `size`."""

from dataclasses import replace

import numpy as np
import polars as pl

from worthit.errors import InputError
from worthit.experiments import Split, SplitInput, Splitter, make_split
from worthit.testing.kit import ConformanceError, NotApplicableError, require

_ROWS = 600


def gives_sound_folds(splitter: Splitter) -> None:
    for folds in (0, 2, 4):
        count = len(_split(splitter, folds).folds)
        require(count == folds or not folds, f"it gave {count} folds when asked for {folds}")


def holds_out_about_the_share(splitter: Splitter) -> None:
    folds = _split(splitter, 1, 0.25).folds
    require(len(folds) == 1, f"given a share it must give one fold, but gave {len(folds)}")
    require(
        0.1 < folds[0].test.mean() < 0.45,
        f"asked for 25% of the rows, it held out {folds[0].test.mean():.0%}",
    )


def same_rows_give_the_same_folds(splitter: Splitter) -> None:
    require(_same(_split(splitter, 3), _split(splitter, 3)), "two calls differ; use rows.keys or rows.seed")


def keeps_each_unit_on_one_side(splitter: Splitter) -> None:
    split = _split(splitter, 3)
    for fold in split.folds:
        train, test = split.units[fold.train], split.units[fold.test]
        require(not np.isin(test, train).any(), "rows of one unit are both trained on and scored")
        require(not split.ordered or train.max() < test.min(), "it is ordered, but trains on later rows")


def folds_do_not_follow_the_target(splitter: Splitter) -> None:
    """If they did, a row would change its fold when its label is corrected."""
    rows = _rows()
    mended = replace(rows, labels=rows.labels + (np.arange(_ROWS) % 10 == 0))
    require(_same(_split(splitter, 3), make_split(splitter, mended, 3, None)), "changing labels moved rows")


def refuses_too_few_rows_clearly(splitter: Splitter) -> None:
    try:
        split = splitter.split(_rows().take(np.arange(_ROWS) < 3), 5)
    except InputError:
        return
    require(all(fold.test.any() and fold.train.any() for fold in split.folds), "3 rows gave an empty fold")


def _split(splitter: Splitter, folds: int, share: float | None = None) -> Split:
    rows = _rows()
    if getattr(splitter, "column", None) not in (None, *rows.kinds):
        raise NotApplicableError(f"the columns here are {', '.join(rows.kinds)}; name one of them")
    try:
        return make_split(splitter, rows, folds, share)
    except InputError as error:
        raise ConformanceError(str(error)) from error


def _rows() -> SplitInput:
    rng = np.random.default_rng(0)
    cells = {
        "day": 1.7e9 + 86_400.0 * np.sort(rng.integers(0, 120, _ROWS)),
        "customer_id": [f"c{number}" for number in rng.integers(0, 100, _ROWS)],
        "size": (sizes := rng.normal(size=_ROWS)),
    }
    kinds = {"day": "date", "customer_id": "category", "size": "number"}
    keys = rng.integers(0, 2**32, _ROWS, dtype=np.uint32)
    return SplitInput(pl.DataFrame(cells), kinds, list(kinds), keys, 10 * sizes + rng.normal(size=_ROWS))


def _same(one: Split, other: Split) -> bool:
    masks = [[(fold.train, fold.test) for fold in split.folds] for split in (one, other)]
    return np.array_equal(*masks)  # type: ignore[arg-type]
