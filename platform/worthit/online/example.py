"""A generated stream, for the demo and the manual."""

import numpy as np
import polars as pl


def generate_clicks(events: int, seed: int = 0) -> pl.DataFrame:
    """Each city has a favourite item, and dear things are clicked less. After two thirds, the favourites change."""
    random = np.random.default_rng(seed)
    city, item = random.integers(4, size=(2, events))
    price = random.lognormal(2, 0.4, events).round(2)
    favourite = (city + (3 * np.arange(events) >= 2 * events)) % 4
    odds = 3.5 * (item == favourite) - 0.15 * price - 0.8
    return pl.DataFrame(
        {
            "city": np.array(["Lima", "Oslo", "Pune", "Kobe"])[city],
            "item": np.array(["tea", "jam", "oil", "rice"])[item],
            "price": price,
            "click": (random.random(events) < 1 / (1 + np.exp(-odds))).astype(int),
        }
    )
