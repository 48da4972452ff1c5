import numpy as np
import pytest
from scipy import stats

from worthit.ceiling import change


def gain(fixed, count):
    """When `fixed` of `count` wrong answers become right."""
    ones = np.ones(count)
    return change(np.c_[0 * ones, ones], np.c_[np.arange(count) < fixed, ones], can_fall=False)


def test_right_or_wrong_scores_give_about_jeffreys_interval():
    assert gain(7, 40)[1:] == pytest.approx(stats.beta(7.5, 33.5).interval(0.9), abs=0.02)


@pytest.mark.parametrize("count", [40, 100, 400])
def test_coverage_of_gains_is_90_percent(count):
    """Exact: every possible number of fixed examples, weighted by its binomial probability."""
    intervals = [gain(k, count) for k in range(count // 2)]
    coverage = [
        stats.binom(count, truth)
        .pmf([k for k, (_, low, high) in enumerate(intervals) if low <= truth <= high])
        .sum()
        for truth in np.linspace(0.01, 0.25, 25)
    ]
    assert np.mean(coverage) == pytest.approx(0.9, abs=0.03)
    assert min(coverage) > 0.8


@pytest.mark.parametrize("count", [15, 80])
def test_coverage_of_pooled_scores_with_uneven_examples(count):
    random = np.random.default_rng(0)

    def images(count):
        words = random.geometric(0.2, count)
        before = random.binomial(words, random.beta(3, 2, count))
        after = before + random.binomial(words - before, random.beta(1, 2, count))
        return change(np.c_[before, words], np.c_[after, words])

    truth = 0.4 / 3
    intervals = [images(count) for _ in range(250)]
    assert np.mean([low <= truth <= high for _, low, high in intervals]) == pytest.approx(0.9, abs=0.05)


def test_seeing_no_change_is_not_certainty():
    value, low, high = change(np.ones((50, 2)), np.ones((50, 2)))
    assert low < 0 == value < high
