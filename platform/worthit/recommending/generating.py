"""Made-up ratings, for demonstrations, tests and benchmarks."""

import numpy as np
import polars as pl

GENRES = ("Action", "Comedy", "Crime", "Documentary", "Drama", "Horror", "Romance", "Science fiction")
_NOISE = 0.6
_SECONDS_IN_A_YEAR = 365 * 86_400


def generate_ratings(
    users: int, items: int, ratings: int, seed: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """About this many ratings from 1 to 5, and the items' titles and genres.

    A few items and users account for most ratings. Each user leans to one genre, both in what they pick and in how
    they rate it, and has further preferences that no genre explains.
    """
    rng = np.random.default_rng(seed)
    genre, leaning = np.arange(items) % len(GENRES), rng.integers(len(GENRES), size=users)
    item_factors = rng.normal(0, 0.5, (items, 4)).astype(np.float32)
    user_factors = rng.normal(0, 0.9, (users, 4)).astype(np.float32)
    quality, generosity = rng.normal(3.2, 0.45, items), rng.normal(0, 0.4, users)
    activity = rng.lognormal(0, 0.9, users)
    counts = np.clip(np.round(activity * ratings / activity.sum()), 1, max(items // 2, 1)).astype(int)
    popularity = -1.3 * np.log(np.arange(items) + 10 + items / 400)
    frames = []
    for group in np.array_split(np.arange(users), 1 + ratings // 500_000):
        who, what = _picks(group, counts[group], leaning, genre, popularity, rng)
        mean = quality[what] + generosity[who] + 0.6 * (genre[what] == leaning[who])
        mean += np.einsum("ij,ij->i", user_factors[who], item_factors[what]) * 0.7
        stars = np.clip(np.round(rng.normal(mean, _NOISE)), 1, 5).astype(np.int8)
        times = 1_700_000_000 + rng.integers(_SECONDS_IN_A_YEAR, size=len(who))
        frames.append(pl.DataFrame({"user": who + 1, "item": what + 1, "rating": stars, "time": times}))
    numbers = np.arange(1, items + 1)
    titles = [f"Made-up film {number}" for number in numbers]
    return pl.concat(frames), pl.DataFrame(
        {"item": numbers, "title": titles, "genre": np.array(GENRES)[genre]}
    )


def _picks(
    users: np.ndarray,
    counts: np.ndarray,
    leaning: np.ndarray,
    genre: np.ndarray,
    popularity: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """`counts` distinct items for each user. Draws are repeated for the pairs that came twice."""
    items = len(genre)
    odds = np.exp(popularity + 1.8 * (genre == np.arange(len(GENRES))[:, None]))
    # Genre g's cumulative chances run from g to g + 1, so one search serves every user.
    chances = np.cumsum(odds / odds.sum(axis=1, keepdims=True))
    pairs, lacking = np.empty(0, np.int64), counts
    for _ in range(30):
        who = np.repeat(users, lacking)
        what = np.searchsorted(chances, leaning[who] + rng.random(len(who))) % items
        pairs = pl.Series(np.concatenate([pairs, who * items + what])).unique().sort().to_numpy()
        lacking = counts - np.bincount(pairs // items - users[0], minlength=len(users))
        if lacking.sum() <= 0.001 * counts.sum():
            break
    return np.divmod(pairs, items)
