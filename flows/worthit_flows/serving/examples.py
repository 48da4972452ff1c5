"""Requests that the served model accepts, for the OpenAPI page."""

from typing import Any

_CELLS = {"number": 1, "date": "2025-01-31", "text": "some words", "vector": [0.0]}


def example_requests(model: Any) -> dict[str, dict[str, Any]]:
    """One for each path that this kind of model has."""
    if model.kind == "recommender":
        user, item = model.trained.ids[0], model.catalogue.ids[0]
        rating = {"/predict": {"rows": [{"user": user, "item": item}]}} if model.scale else {}
        return rating | {"/top": {"users": [user], "n": 10}}
    if model.kind == "online":
        event = {name: "a" for name in model.columns if name != model.fit.settings.target} or {"item": "a"}
        *shared, column = sorted(event, key=lambda name: name == "item")
        return {
            "/predict": {"rows": [event]},
            "/rank": {"context": dict.fromkeys(shared, "a"), "candidates": ["a", "b"], "column": column},
            "/feedback": {"event": event, "label": (model.classes or [1])[-1]},
        }
    if model.kind == "ocr":
        return {"/predict": {"rows": [{"image": "the file's bytes in Base64"}]}}
    row = {name: _CELLS.get(kind) for name, kind in model.features.inputs.items()}
    for group in model.features.groups:
        if row.get(group.column, "") is None:
            row[group.column] = group.values[-1]
    return {"/predict": {"rows": [row]}}
