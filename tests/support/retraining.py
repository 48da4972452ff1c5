"""Nightly retrains of a recommender, judged as the flows judge them but without Prefect or MLflow."""

import numpy as np
import polars as pl

from worthit.experiments import Challenger, TrialContext
from worthit.recommending import RatingsTask, load_problem, plan_trials

RATING, USER, ITEM = pl.col("rating"), pl.col("user"), pl.col("item")


def relabelled(frame, column):
    ids = frame[column].unique().sort()
    return frame.with_columns(pl.col(column).replace_strict(ids, ids.shuffle(0)))


def latest(frame, change, share=0.1):
    """Spoils only the last rows."""
    count = int(share * frame.height)
    return pl.concat([frame.head(-count), change(frame.tail(count))], how="vertical_relaxed")


# Each takes a frame of user, item, time and perhaps rating, in order of time.
SPOILED_IDS = {
    "truncated": lambda frame: frame.head(frame.height // 2),
    "shuffled users": lambda frame: frame.with_columns(USER.shuffle(0)),
    "shuffled items": lambda frame: frame.with_columns(ITEM.shuffle(0)),
    "renumbered users": lambda frame: relabelled(frame, "user"),
    "renumbered items": lambda frame: relabelled(frame, "item"),
    "swapped columns": lambda frame: frame.with_columns(user=ITEM, item=USER),
}
SPOILED_RATINGS = {
    "shuffled ratings": lambda frame: frame.with_columns(RATING.shuffle(0)),
    "reversed ratings": lambda frame: frame.with_columns(rating=RATING.min() + RATING.max() - RATING),
    "another scale": lambda frame: frame.with_columns(RATING * 2),
    "no ratings": lambda frame: frame.drop("rating"),
    "latest shuffled": lambda frame: latest(frame, SPOILED_RATINGS["shuffled ratings"]),
    "latest reversed": lambda frame: latest(frame, SPOILED_RATINGS["reversed ratings"]),
    "latest on another scale": lambda frame: latest(frame, SPOILED_RATINGS["another scale"]),
}


class Retrain:
    """One night's model, with the reference that would be stored beside it."""

    def __init__(self, frame, recommender=None, split="auto", metric=None):
        self.task = task = RatingsTask(load_problem(frame, split=split), metric)
        usual = recommender or ("als:epochs=5" if task.problem.whole.rated else "neighbours")
        [trial] = plan_trials(usual, None, None, task.problem.whole)
        result = task.fit(trial, TrialContext())
        self.model = task.model(trial, result, TrialContext())
        self.challenger = Challenger(
            task.metric, task.held_out, np.asarray(result.predictions), task.setup(trial)
        )
        self.reference = self.challenger.reference(task.known_rows(), None)

    def against(self, model, reference=None):
        challenge = self.task.challenge(model, reference, self.challenger.predictions)
        return self.challenger.decide(challenge, reference)
