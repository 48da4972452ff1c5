"""From a request to what the model says. The models read the cells, exactly as they read a file's."""

import base64
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from worthit import online, recommending
from worthit.data import flat_record, past_limit
from worthit.errors import InputError
from worthit.findings import Finding
from worthit_flows.serving.bodies import MAX_ROWS, PredictRequest, RankRequest, Row, TopRequest

# Each candidate is joined with the context.
_MAX_RANKED_BYTES = 2**24


def predict(model: Any, request: PredictRequest) -> dict[str, Any]:
    options = {} if request.interval is None else {"interval": request.interval}
    if options and "interval" not in getattr(model, "serving_parameters", ()):
        raise InputError("interval: only a table model of numbers, trained with held-out rows, gives one.")
    with _field("rows"):
        rows = [flat_record(row) for row in request.rows]
        if model.kind == "recommender":
            batches = [_ratings(model, rows)]
        elif model.kind == "ocr":
            batches = [_texts(model, rows)]
        elif not any(rows):
            raise InputError("no row has a column.")
        else:
            batches = list(model.predict_file(rows, request.read or None, **options))
        findings = [batch for batch in batches if isinstance(batch, Finding)]
        # Such a row is refused when it comes alone, and must not pass among others.
        for odd in (finding.evidence for finding in findings if finding.code == "odd-cells"):
            raise InputError(
                f"{odd['place']} has no number or date in column {odd['column']!r}, as training had. "
                "Send a missing value as null."
            )
    frames = (batch for batch in batches if isinstance(batch, pl.DataFrame))
    return {"predictions": [row for frame in frames for row in frame.to_dicts()], "findings": findings}


def top(model: Any, request: TopRequest) -> dict[str, Any]:
    listed = len(request.users) * min(request.n, len(model.catalogue.ids))
    if listed > MAX_ROWS:
        raise past_limit("users, n: the answer", listed, MAX_ROWS, "items", "Ask for fewer at a time.")
    if request.history or request.ratings:
        if len(request.users) > 1:
            raise InputError("history: it is one user's, but there are several users.")
        if len(request.ratings) != (needed := len(request.history) if model.scale else 0):
            raise InputError(
                f"ratings: this model needs {needed} for that history, but got {len(request.ratings)}."
            )
        with _field("history"):
            users = request.users * len(request.history)
            model = model.fold_in(recommending.Ratings.of(users, request.history, request.ratings or None))
    with _field(", ".join(name for name in ("by", "only") if getattr(request, name) is not None) or "users"):
        lists = model.top(**request.model_dump(exclude={"history", "ratings"}))
    return {"items": lists.to_dicts()}


def rank(model: Any, request: RankRequest) -> dict[str, Any]:
    size = len(msgspec.json.encode([request.context, request.column])) * len(request.candidates)
    if size > _MAX_RANKED_BYTES:
        raise past_limit("context: times the candidates, it", size, _MAX_RANKED_BYTES, "bytes", "Shorten it.")
    with _field("context, candidates, label"):
        ranked = model.rank(request.context, request.candidates, label=request.label, column=request.column)
    return {
        "ranking": [{"candidate": candidate, "score": score} for candidate, score in ranked],
        "choice": None if request.explore is None else online.epsilon_greedy(ranked, request.explore, None),
    }


def _ratings(model: Any, rows: list[Row]) -> pl.DataFrame:
    """Under the names `user` and `item`, or those of the training data."""
    ids: dict[str, list[Any]] = {"user": [], "item": []}
    for number, row in enumerate(rows, 1):
        for role, trained in zip(ids, model.columns, strict=False):
            cell = row.get(role, row.get(trained))
            if type(cell) not in (str, int, float) or cell == "":
                raise InputError(f"row {number} needs a text or a number as its {role!r}.")
            ids[role].append(cell)
    return model.rate(*ids.values())


def _texts(model: Any, rows: list[Row]) -> pl.DataFrame:
    """A request brings its images along. With a path, it could have any picture on this machine read out."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"image {number}") for number in range(1, len(rows) + 1)]
        for number, (row, path) in enumerate(zip(rows, paths, strict=True), 1):
            try:
                path.write_bytes(base64.b64decode(row["image"]))
            except (KeyError, TypeError, ValueError):
                raise InputError(f"row {number} needs an 'image': the file's bytes in Base64.") from None
        texts = model.predict(pl.DataFrame({"path": list(map(str, paths))}))
    for path, error in zip(paths, texts["error"], strict=True):
        if error:
            raise InputError(error.replace(str(path), path.name))
    return texts.select("text")


@contextmanager
def _field(name: str) -> Iterator[None]:
    """The models' own messages know nothing of a request's fields."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
