"""A stored recommender's predictions for ratings, or a log, that came after it was trained."""

from typing import Any

from worthit.errors import InputError
from worthit.experiments import LabelledPredictions, Reference
from worthit.recommending.columns import NONE, Columns, described
from worthit.recommending.evaluating import RATINGS, Scorer, metric_for, subject_of
from worthit.recommending.model import RecommenderModel
from worthit.recommending.reading import open_ratings, read_columns


def predict_labelled(
    model: RecommenderModel, source: Any, read: Any, reference: Reference | None, metric: Any
) -> LabelledPredictions:
    """Lists are as long, and items as liked, as when the model made its promise. The data may include its own."""
    table, found = open_ratings(source, Columns(rating=None if model.scale else NONE), read, model.columns)
    if model.scale and "rating" not in found:
        raise InputError(f"{table.name} has no rating column to score against; it has {described(found)}.")
    file, details = read_columns(table, found), reference.details if reference else {}
    test, every = file.ratings, file.ratings.occasions
    subject = subject_of(metric_for(metric, test))
    users, items = model.numbers_of(test)
    if (items < 0).all():
        raise InputError(f"The model knows no item of {table.name}, whose columns are {described(found)}.")
    seen = model.trained.seen.find(users, items) >= 0
    is_new = ~seen[every.entries]
    if every.times is not None and model.weights.now:
        is_new |= every.times > model.weights.now
    if subject != RATINGS:
        if not is_new.any():
            raise InputError(
                f"The model has learned from every row of {table.name}. Its lists need later rows to be scored."
            )
        test = test.take_occasions(is_new)
    scorer = Scorer(model, test, details.get("top", 10), details.get("liked"))
    scorer.require(subject)
    return LabelledPredictions(
        "regression" if subject == RATINGS else "ranking",
        scorer.held_out(subject, model),
        scorer.predict(subject, model),
        {table.name: table.fingerprint()},
        file.findings,
        seen=seen if subject == RATINGS else None,
    )
