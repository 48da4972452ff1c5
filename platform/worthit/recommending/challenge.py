"""Whether new ratings are sound, judged by the champion, which keeps every pair that it learned from."""

import math

import numpy as np

from worthit.experiments import HeldOut, Reference, soundness
from worthit.recommending.evaluating import predicted
from worthit.recommending.model import RecommenderModel
from worthit.recommending.ratings import Ratings, positions
from worthit.recommending.rows import Rows
from worthit.reporting import number

_MOST_PAIRS, _MOST_COMPARED, _FEWEST_PAIRS = 500_000, 4000, 30
# In standard errors, as in the shared tests of soundness.
_SURE = 3.5
_CLEAR_AFFINITY = 0.05
# The correlation that is allowed for between the pairs of one user.
_ALIKE = 0.1


def data_fault(champion: RecommenderModel, reference: Reference | None, ratings: Ratings) -> str:
    """The cause of a hold, or nothing. Growth, a rolling window and a file of wholly new rows are sound."""
    count, seen = len(ratings), champion.trained.seen
    if count > _MOST_PAIRS:
        ratings = ratings.take(np.arange(count) % -(-count // _MOST_PAIRS) == 0)
    entries = seen.find(*champion.numbers_of(ratings))
    known = entries >= 0
    new = ratings.take(~known)
    return (
        _swapped(champion, ratings, known.mean())
        or soundness.row_count(len(seen.columns), count, known.mean())
        or _shuffled_ids(champion, reference, ratings, known.sum(), new)
        or _changed_ratings(champion, seen.values[entries[known]], ratings.values[known])
        or _odd_new_ratings(champion, reference, new)
    )


def sure_affinity(model: RecommenderModel, pairs: Ratings) -> float:
    """The least that `_affinity` can be taken for."""
    value, noise = _affinity(model, pairs)
    return max(value - 2 * noise, 0.0)


def _swapped(champion: RecommenderModel, ratings: Ratings, known_share: float) -> str:
    users = positions(ratings.item_ids, champion.trained.ids)[ratings.items]
    items = positions(ratings.user_ids, champion.catalogue.ids)[ratings.users]
    share = (champion.trained.seen.find(users, items) >= 0).mean()
    if share > 0.3 and 1 - share < (1 - known_share) / 2:
        return f"the user and item columns seem swapped: read the other way round, {share:.0%} of the pairs are known"
    return ""


def _shuffled_ids(
    champion: RecommenderModel, reference: Reference | None, ratings: Ratings, known: int, new: Ratings
) -> str:
    """Users pick what goes with their history. And sound data repeats far more known pairs than chance, or none."""
    details = reference.details if reference else {}
    (value, noise), usual = _affinity(champion, new), details.get("affinity", 0.0)
    is_lost = usual > _CLEAR_AFFINITY and value < usual / 3 and usual - value > _SURE * noise
    until, times = details.get("until"), ratings.times
    is_later = until is not None and times is not None and np.mean(times > until) > 0.5
    if not is_later and value < _CLEAR_AFFINITY + 2 * noise:
        users, items = champion.numbers_of(ratings)
        by_chance = (
            champion.trained.seen.find(np.random.default_rng(0).permutation(users), items) >= 0
        ).sum()
        is_lost |= by_chance > _FEWEST_PAIRS and 0.6 < known / by_chance < 1.4
    cause = f"the items of {len(new):,} new pairs suit their users no better than other users, as if ids were shuffled"
    return cause if is_lost else ""


def _affinity(model: RecommenderModel, pairs: Ratings) -> tuple[float, float]:
    """How much more often than not a new pair's item goes better with its user's history than with another pair's.

    It is from -1 to 1, and comes with its standard error. Only known users and items count.
    """
    from scipy import sparse

    seen, n_items = model.trained.seen, model.catalogue.n_rated
    users, items = model.numbers_of(pairs)
    usable = np.flatnonzero((users >= 0) & (items >= 0) & (items < n_items) & (seen.find(users, items) < 0))
    usable = np.random.default_rng(0).permutation(usable)[:_MOST_COMPARED]
    users, items, others = users[usable], items[usable], np.roll(users[usable], 1)
    is_fair = seen.find(others, items) < 0

    def matrix(rows: Rows) -> sparse.csr_array:
        return sparse.csr_array((rows.values, rows.columns, rows.starts), shape=(len(rows), n_items))

    towards = matrix(model.weights.neighbours).T.tocsr()[items[is_fair]]
    own, other = (
        matrix(seen.take(who).ones()).multiply(towards).sum(axis=1) / np.sqrt(seen.counts[who])
        for who in (users[is_fair], others[is_fair])
    )
    signs = np.sign(own - other)[own != other]
    if not len(signs):
        return 0.0, math.inf
    # One user's pairs are alike, so a few busy users tell little.
    crowd = np.square(np.bincount(users[is_fair][own != other])).sum() / len(signs)
    return float(signs.mean()), math.sqrt((1 + _ALIKE * (crowd - 1)) / len(signs))


def _changed_ratings(champion: RecommenderModel, before: np.ndarray, ratings: np.ndarray) -> str:
    """`before` are standardised, as the champion keeps them."""
    return soundness.changed_numbers(before, champion.scale.standardised(ratings)) if champion.scale else ""


def _odd_new_ratings(champion: RecommenderModel, reference: Reference | None, new: Ratings) -> str:
    scale, before = champion.scale, len(champion.trained.seen.columns)
    if scale is None or len(new) < _FEWEST_PAIRS:
        return ""
    values, expected = new.values, predicted(champion, new)
    outside = (values < scale.low) | (values > scale.high)
    if outside.mean() > 0.1 + 20 / before or abs((values - expected).mean()) > scale.spread:
        return (
            f"{len(new):,} new ratings run from {number(values.min())} to {number(values.max())} and average "
            f"{number(values.mean())}, where the champion's run from {number(scale.low)} to {number(scale.high)} "
            f"and average {number(scale.mean)}, so the scale may have changed"
        )
    if reference and not reference.gain:
        return ""
    # Predictions that are right on average correlate with the truth as much as they vary.
    return soundness.lost_signal(HeldOut(values, expected), expected, expected, expected.std() / scale.spread)
