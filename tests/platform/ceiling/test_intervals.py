import numpy as np
import pytest
from scipy import stats

from worthit.ceiling.intervals import contributions, paired_interval


def test_right_or_wrong_scores_give_jeffreys_interval():
    interval = paired_interval(np.arange(100) < 17.0, unseen=(0, 1))
    assert (interval.low, interval.high) == pytest.approx(stats.beta(17.5, 83.5).interval(0.9), abs=0.005)


@pytest.mark.parametrize("count", [40, 100, 400])
def test_coverage_of_gains_is_90_percent(count):
    """Exact: every possible number of fixed examples, weighted by its binomial probability."""
    intervals = [paired_interval(np.arange(count) < k, unseen=(0, 1)) for k in range(count // 2)]
    coverage = [
        stats.binom(count, gain)
        .pmf([k for k, each in enumerate(intervals) if each.low <= gain <= each.high])
        .sum()
        for gain in np.linspace(0.01, 0.25, 25)
    ]
    assert np.mean(coverage) == pytest.approx(0.9, abs=0.02)
    assert min(coverage) > 0.8


@pytest.mark.parametrize("count", [15, 80])
def test_coverage_of_pooled_scores_with_uneven_examples(count):
    random = np.random.default_rng(0)

    def images(count):
        words = random.geometric(0.2, count)
        before = random.binomial(words, random.beta(3, 2, count))
        after = before + random.binomial(words - before, random.beta(1, 2, count))
        return contributions(np.c_[after, words]) - contributions(np.c_[before, words])

    truth = 0.4 / 3
    intervals = [paired_interval(images(count), seed) for seed in range(250)]
    assert np.mean([each.low <= truth <= each.high for each in intervals]) == pytest.approx(0.9, abs=0.05)


def test_seeing_no_change_is_not_certainty():
    interval = paired_interval(np.zeros(50))
    assert interval.low < 0 == interval.value < interval.high
