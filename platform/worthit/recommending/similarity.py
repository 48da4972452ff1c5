"""The items nearest to one item."""

import numpy as np
import polars as pl

from worthit.errors import InputError
from worthit.recommending.lists import checked_length, with_labels
from worthit.recommending.parts import Catalogue, ModelParts
from worthit.recommending.ratings import positions
from worthit.recommending.rows import Rows


def similar_items(model: ModelParts, item: pl.Series, n: int) -> pl.DataFrame:
    """By ‖xᵢ − xₖ‖ between learned features; for an unrated item, between given ones; else between audiences."""
    catalogue = model.catalogue
    n = checked_length(n, len(catalogue.ids))
    number = int(positions(item, catalogue.ids)[0])
    if number < 0:
        raise InputError(f"The model knows no item {item[0]!r}. {_hint(catalogue, item[0] or '')}")
    is_rated = number < catalogue.n_rated
    vectors = model.trained.predictor.item_vectors() if is_rated else model.trained.content.features[:-1]
    if vectors is None:
        distances = _audience_distances(model.trained.seen, number, catalogue.n_rated)
    else:
        distances = np.linalg.norm(vectors - vectors[number], axis=1)
    # Of items that are equally near, the better known comes first.
    shares = np.pad(catalogue.shares, (0, len(distances) - catalogue.n_rated))
    order = np.lexsort((-shares, distances))
    nearest = order[order != number][:n]
    frame = pl.DataFrame(
        {
            "item": catalogue.ids.gather(nearest),
            "rank": np.arange(1, len(nearest) + 1),
            "distance": distances[nearest].astype(float),
        }
    )
    fallback = pl.Series([None if is_rated else "content"] * len(nearest), dtype=pl.String)
    return with_labels(frame, catalogue, nearest, fallback)


def _audience_distances(seen: Rows, item: int, n_items: int) -> np.ndarray:
    """Between the items' 0/1 columns, scaled to length 1."""
    audience = np.searchsorted(seen.starts, np.flatnonzero(seen.columns == item), "right") - 1
    shared = np.bincount(seen.take(audience).columns, minlength=n_items)
    cosines = shared / np.sqrt(np.bincount(seen.columns, minlength=n_items) * len(audience))
    return np.sqrt(np.maximum(2 - 2 * cosines, 0))


def _hint(catalogue: Catalogue, text: str) -> str:
    ids, titles = catalogue.ids, catalogue.titles
    if titles is not None and text:
        matches = titles.str.to_lowercase().str.contains(text.lower(), literal=True).arg_true()[:5]
        if len(matches):
            return f"Give its id: {', '.join(f'{ids[match]!r} is {titles[match]}' for match in matches)}."
    return f"Its ids are like {', '.join(map(repr, ids[:3]))}."
