import numpy as np
import pytest

from worthit import registry
from worthit.experiments import HeldOut, UsualLoss, gain_of


def test_intervals_hold_the_true_share_of_the_squared_error():
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        signal, noise = rng.normal(size=(2, 500))
        rows = HeldOut(0.4 * signal + noise, np.zeros(500))
        gain = gain_of(UsualLoss(), rows, np.zeros(500), 0.4 * signal)
        held.append(gain.low < 0.16 / 1.16 < gain.high)
    assert 0.87 < np.mean(held) < 0.99


def test_a_gain_in_auc_is_a_share_of_what_it_lacks_and_harm_is_negative():
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 1000)
    weak, strong = (1 / (1 + np.exp(-size * truth - rng.normal(size=1000))) for size in (1, 2))
    sides = [np.c_[1 - one, one] for one in (weak, strong)]
    auc = registry.create("metric", "auc").prepare(truth, ("0", "1"))
    rows = HeldOut(truth, sides[0], classes=("0", "1"))
    lacking = [1 - roc_auc_score(truth, one) for one in (weak, strong)]
    assert gain_of(auc, rows, *sides).value == pytest.approx(1 - lacking[1] / lacking[0])
    assert gain_of(auc, rows, *sides[::-1]).high < 0
