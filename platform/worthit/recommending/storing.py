"""A recommender as JSON and plain arrays."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from worthit import registry
from worthit.recommending.factors import Factors
from worthit.recommending.parts import Catalogue, ModelParts, RatingScale, UserGroup
from worthit.recommending.predictor import ItemWeights
from worthit.recommending.rows import Rows
from worthit.storage import load_folder, save_folder

FORMAT = "recommender"
VERSION = 2
# The stored name of each array of the item weights. Version 1 has only the first.
_WEIGHTS = {"base": "base_scores", "strangers": "strangers", "trend": "trend", "repeat": "repeat"}


def save(model: ModelParts, folder: Path) -> None:
    catalogue, weights = model.catalogue, model.weights
    user_groups = {name: group for name in ("trained", "folded") if (group := getattr(model, name))}
    groups = {
        "items": {"means": catalogue.means, "shares": catalogue.shares}
        | {stored: getattr(weights, name) for name, stored in _WEIGHTS.items()},
        "neighbours": vars(weights.neighbours),
        "activity": {name: users.activity for name, users in user_groups.items()},
    }
    for name, users in user_groups.items():
        groups[f"{name}_seen"] = vars(users.seen)
        groups[f"{name}_predictor"] = users.predictor.arrays()
        groups[f"{name}_content"] = users.content.arrays()
    content = {
        "spec": model.spec,
        "ranking": model.ranking,
        "scale": model.scale and asdict(model.scale),
        "columns": model.columns,
        "weights": {"own_weight": weights.own_weight, "now": weights.now}
        | ({"half_life": weights.half_life} if weights.half_life < np.inf else {}),
        # Plain factors load without the plugin that made them.
        "factors": type(model.trained.predictor) is Factors,
        "users": {name: users.ids.to_list() for name, users in user_groups.items()},
        "items": catalogue.ids.to_list(),
        "titles": None if catalogue.titles is None else catalogue.titles.to_list(),
    }
    arrays = {
        f"{group}.{name}": array
        for group, members in groups.items()
        for name, array in members.items()
        if array is not None
    }
    save_folder(folder, FORMAT, VERSION, content, arrays)


def load(folder: Path) -> dict[str, Any]:
    """The fields of the model."""
    content, arrays = load_folder(folder, FORMAT, VERSION)

    def group(name: str) -> dict[str, Any]:
        return {key.partition(".")[2]: array for key, array in arrays.items() if key.startswith(f"{name}.")}

    def user_group(name: str) -> UserGroup:
        learned = group(f"{name}_predictor")
        return UserGroup(
            pl.Series(content["users"][name], dtype=pl.String),
            Rows(**group(f"{name}_seen")),
            Factors(**learned)
            if content["factors"]
            else registry.create("recommender", content["spec"]).restore(learned),
            Factors(**group(f"{name}_content")),
            arrays.get(f"activity.{name}"),
        )

    titles = content["titles"] and pl.Series(content["titles"], dtype=pl.String)
    items = {"strangers": arrays["items.shares"], **group("items")}
    scores: dict[str, Any] = {name: items.get(stored) for name, stored in _WEIGHTS.items()}
    return {
        "spec": content["spec"],
        "ranking": content["ranking"],
        "scale": content["scale"] and RatingScale(**content["scale"]),
        "columns": tuple(content["columns"]),
        "catalogue": Catalogue(pl.Series(content["items"]), titles, items["means"], items["shares"]),
        "weights": ItemWeights(Rows(**group("neighbours")), **scores, **content.get("weights", {})),
        **{name: user_group(name) for name in content["users"]},
    }
