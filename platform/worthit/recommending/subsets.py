"""One point of a learning curve."""

import numpy as np

from worthit.recommending.contracts import Recommender
from worthit.recommending.fitting import Groundwork
from worthit.recommending.problem import Problem
from worthit.recommending.training import Training


def subset_losses(problem: Problem, recommender: Recommender, rows: int, seed: int) -> tuple[float, float]:
    """The training and validation loss with this many of the training ratings. One seed's subsets are nested."""
    kept = np.zeros(len(problem.train), bool)
    kept[np.random.default_rng(seed).permutation(len(kept))[:rows]] = True
    groundwork = Groundwork(problem.train.take(kept), problem.items, lists=False)
    predictor = groundwork.train(recommender, Training(seed)).trained.predictor
    train, validation = groundwork.probe(groundwork.given), groundwork.probe(problem.validation)
    assert train
    assert validation
    return train.loss(predictor), validation.loss(predictor)
