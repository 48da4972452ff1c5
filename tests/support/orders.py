"""A made-up shop's order lines."""

import numpy as np
import polars as pl

_KINDS, _BASKET = 8, 4


def generate_orders(customers: int, items: int, lines: int, days: int = 360, seed: int = 0) -> pl.DataFrame:
    """About this many order lines, in order of time: customer, item, quantity and time.

    Each customer leans to one kind of item and buys a few favourites again and again. Items go in and out of season.
    """
    rng = np.random.default_rng(seed)
    kind, leaning = np.arange(items) % _KINDS, rng.integers(_KINDS, size=customers)
    activity = rng.lognormal(0, 0.7, customers)
    who = rng.choice(customers, lines // _BASKET, p=activity / activity.sum())
    day = np.sort(rng.uniform(0, days, len(who)))
    season = 1.5 * np.cos(2 * np.pi * (day[:, None] / 365 - rng.random(items)))
    favourite = rng.random((customers, items)) < 6 / items
    appeal = season + 2.0 * (kind == leaning[who, None]) + 3.0 * favourite[who] + rng.normal(0, 0.5, items)
    baskets = np.argsort(-appeal - rng.gumbel(size=appeal.shape))[:, :_BASKET]
    return pl.DataFrame(
        {
            "customer": np.repeat(who + 1, _BASKET),
            "item": baskets.ravel() + 1,
            "quantity": rng.geometric(0.4, baskets.size),
            "time": np.repeat(1_700_000_000 + (day * 86_400).astype(int), _BASKET),
        }
    )
