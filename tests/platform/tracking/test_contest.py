import numpy as np
import pytest

from worthit.tracking import Contest, decide


def losses(error, seed, rows=2000):
    """Squared errors of a model whose own error has this size, on a noisy target."""
    noise = np.random.default_rng(0).normal(size=rows)
    return (noise + error * np.random.default_rng(seed).normal(size=rows)) ** 2 / 2


BASELINE = losses(2, 1)


def test_a_better_or_identical_model_wins():
    assert decide(Contest(losses(0.1, 2), BASELINE, losses(0.5, 3))).promote
    assert decide(Contest(losses(0.1, 2), BASELINE, losses(0.1, 2))).promote


def test_a_worse_model_loses_and_the_numbers_say_why():
    decision = decide(Contest(losses(0.5, 2), BASELINE, losses(0.1, 3)))
    assert not decision.promote
    assert "worse than the champion" in decision.reason
    assert decision.numbers["champion_loss"] == pytest.approx(losses(0.1, 3).mean())


def test_a_useless_model_loses_even_to_a_worse_champion():
    decision = decide(Contest(BASELINE * 0.9999, BASELINE, losses(5, 3)))
    assert not decision.promote
    assert "trivial baseline" in decision.reason


def test_chance_seldom_decides():
    equals = [decide(Contest(losses(0.1, seed), BASELINE, losses(0.1, seed + 500))) for seed in range(2, 202)]
    useless = [
        decide(Contest(losses(2, seed), losses(2, seed + 500), BASELINE * 9)) for seed in range(2, 202)
    ]
    assert np.mean([decision.promote for decision in equals]) > 0.9
    assert np.mean([decision.promote for decision in useless]) < 0.05


def test_few_rows_do_not_excuse_a_much_worse_model():
    assert not decide(
        Contest(np.array([1.0, 3, 0.1]), np.array([90.0, 91, 92]), np.array([1.5, 0.5, 1]))
    ).promote


@pytest.mark.parametrize(
    "contest",
    [
        Contest(np.zeros(0), np.zeros(0)),
        Contest(np.full(2000, np.nan), BASELINE, BASELINE),
        Contest(np.full(2000, np.inf), BASELINE, BASELINE),
        Contest(losses(0.1, 2), BASELINE, None, "a column is gone"),
    ],
)
def test_without_evidence_the_champion_stays(contest):
    decision = decide(contest)
    assert not decision.promote
    assert contest.obstacle in decision.reason
