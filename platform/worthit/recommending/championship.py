"""The losses by which a new version of a recommender is compared with the champion."""

import numpy as np

from worthit.recommending.evaluating import evaluate, has_seen
from worthit.recommending.knowledge import HeldOut
from worthit.recommending.model import RecommenderModel
from worthit.recommending.problem import Problem
from worthit.recommending.splitting import pair_keys
from worthit.tracking import Contest


def contest(
    model: RecommenderModel,
    champion: RecommenderModel | None,
    popular: HeldOut | None,
    problem: Problem,
    top: int,
) -> Contest:
    """On the held-out pairs that the champion never saw, or that its own twin had held out too.

    The trivial baseline is the mean rating, or for a log the answers of the `popular` recommender.
    """
    pairs = problem.validation
    if pairs is None or model.held_out is None or popular is None:
        return Contest(np.empty(0), np.empty(0))
    keys = pair_keys(pairs)

    def losses(answers: np.ndarray) -> np.ndarray:
        return (answers - pairs.values) ** 2 / 2 if pairs.rated else 1 - answers

    ours = losses(_looked_up(model.held_out, keys))
    trivial = losses(
        np.full(len(pairs), problem.train.values.mean()) if pairs.rated else _looked_up(popular, keys)
    )
    usable = ~np.isnan(ours)
    if champion is None:
        return Contest(ours[usable], trivial[usable])
    if (champion.scale is None) != (model.scale is None):
        obstacle = "of it and the champion, one learned from ratings and the other from a log without any"
        return Contest(ours[usable], trivial[usable], obstacle=obstacle)
    seen = has_seen(champion, pairs)
    answers = np.full(len(pairs), np.nan) if seen.all() else evaluate(champion, pairs, top).answers
    stored = _looked_up(champion.held_out, keys) if champion.held_out else np.nan
    theirs = losses(np.where(seen, stored, answers))
    shared = usable & ~np.isnan(theirs)
    if shared.sum() < 2:
        obstacle = "the champion has learned from all the held-out pairs, so they cannot judge it"
        return Contest(ours[usable], trivial[usable], obstacle=obstacle)
    return Contest(ours[shared], trivial[shared], theirs[shared])


def _looked_up(held_out: HeldOut, keys: np.ndarray) -> np.ndarray:
    nearest = np.minimum(np.searchsorted(held_out.keys, keys), len(held_out.keys) - 1)
    return np.where(held_out.keys[nearest] == keys, held_out.answers[nearest], np.nan)
