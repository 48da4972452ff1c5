"""Which ratings are held out."""

import numpy as np

from worthit.data.hashing import hash_texts, mix
from worthit.errors import InputError, unknown
from worthit.recommending.ratings import Ratings


def held_out(ratings: Ratings, fraction: float, split: str = "random", seed: int = 0) -> np.ndarray:
    """True for the latest ratings, or for a random share in which a pair stays as the data grows."""
    if split == "random":
        return chance(ratings, seed) < fraction
    if split != "time":
        raise unknown("split", split, ("random", "time"))
    if ratings.times is None or np.isnan(ratings.times).all():
        raise InputError(
            "A split by time needs a time column, but none could be read. Name it with --time-column; for dates "
            "such as 01/02/2024, also set --read dates=dmy or mdy."
        )
    # Ratings of one moment stay together, and those without a time are trained on.
    cut = np.nanquantile(ratings.times, 1 - fraction, method="higher")
    return ratings.times > cut if cut == np.nanmin(ratings.times) else ratings.times >= cut


def chance(ratings: Ratings, seed: int) -> np.ndarray:
    """A number from 0 to 1 for each entry, which depends only on its two ids and the seed."""
    salt = mix(np.array([seed + 1], np.uint64))
    return (mix(pair_keys(ratings) ^ salt) >> np.uint64(40)).astype(np.float32) / 2**24


def pair_keys(ratings: Ratings) -> np.ndarray:
    """A 64-bit hash of each entry's user and item."""
    users, items = hash_texts(ratings.user_ids), hash_texts(ratings.item_ids)
    return mix(users)[ratings.users] ^ items[ratings.items]
