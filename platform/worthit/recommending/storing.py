"""A recommender as JSON and plain arrays."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from worthit import registry
from worthit.recommending.factors import Factors
from worthit.recommending.knowledge import Audience, Catalogue, HeldOut, Scale
from worthit.recommending.rows import Rows
from worthit.storage import load_folder, save_folder

if TYPE_CHECKING:
    from worthit.recommending.model import RecommenderModel

FORMAT = "recommender"
VERSION = 1


def save(model: "RecommenderModel", folder: Path) -> None:
    catalogue = model.catalogue
    audiences = {name: group for name in ("trained", "folded") if (group := getattr(model, name))}
    groups = {
        "items": {"means": catalogue.means, "shares": catalogue.shares, "base_scores": catalogue.base_scores},
        "neighbours": _arrays(catalogue.neighbours),
        "held_out": _arrays(model.held_out) if model.held_out else {},
    }
    for name, audience in audiences.items():
        groups[f"{name}_seen"] = _arrays(audience.seen)
        groups[f"{name}_predictor"] = audience.predictor.arrays()
        groups[f"{name}_content"] = audience.content.arrays()
    content = {
        "spec": model.spec,
        "ranking": model.ranking,
        "scale": model.scale and asdict(model.scale),
        "columns": model.columns,
        # Plain factors load without the plugin that made them.
        "factors": type(model.trained.predictor) is Factors,
        "users": {name: audience.ids.to_list() for name, audience in audiences.items()},
        "items": catalogue.ids.to_list(),
        "titles": None if catalogue.titles is None else catalogue.titles.to_list(),
    }
    arrays = {
        f"{group}.{name}": array for group, members in groups.items() for name, array in members.items()
    }
    save_folder(folder, FORMAT, VERSION, content, arrays)


def load(folder: Path) -> dict[str, Any]:
    """The fields of the model."""
    content, arrays = load_folder(folder, FORMAT, VERSION)

    def group(name: str) -> dict[str, Any]:
        return {key.partition(".")[2]: array for key, array in arrays.items() if key.startswith(f"{name}.")}

    def audience(name: str) -> Audience:
        learned = group(f"{name}_predictor")
        return Audience(
            pl.Series(content["users"][name], dtype=pl.String),
            Rows(**group(f"{name}_seen")),
            Factors(**learned)
            if content["factors"]
            else registry.create("recommender", content["spec"]).restore(learned),
            Factors(**group(f"{name}_content")),
        )

    titles = content["titles"] and pl.Series(content["titles"], dtype=pl.String)
    neighbours = Rows(**group("neighbours"))
    return {
        "spec": content["spec"],
        "ranking": content["ranking"],
        "scale": content["scale"] and Scale(**content["scale"]),
        "columns": tuple(content["columns"]),
        "catalogue": Catalogue(pl.Series(content["items"]), titles, neighbours=neighbours, **group("items")),
        "held_out": HeldOut(**group("held_out")) if group("held_out") else None,
        **{name: audience(name) for name in content["users"]},
    }


def _arrays(holder: Any) -> dict[str, np.ndarray]:
    return {field.name: getattr(holder, field.name) for field in fields(holder)}
