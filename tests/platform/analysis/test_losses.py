import numpy as np
import pytest

from worthit import registry
from worthit.analysis import guesses
from worthit.experiments import Challenger, HeldOut
from worthit.training import Batch


def test_guessing_gives_the_shares_of_the_classes():
    assert guesses(Batch(None, np.array([0, 1, 1, 1])), 1, 2)[0] == pytest.approx([0.25, 0.75])


def test_classes_that_training_lacks_do_not_let_a_useless_model_beat_guessing():
    train, held_out = np.repeat([0, 1], 400), np.array([0, 1] * 95 + [*range(2, 12)])
    useless = np.broadcast_to([0.4995] * 2 + [0.0001] * 10, (200, 12))
    rows = HeldOut(held_out, guesses(Batch(None, train), 200, 12), classes=tuple("abcdefghijkl"))
    assert not Challenger(registry.create("metric", "log-loss"), rows, useless).decide().promote
