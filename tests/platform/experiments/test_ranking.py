import numpy as np
import pytest
from scipy import stats

from worthit import InputError, registry
from worthit.experiments import (
    Estimate,
    HeldOut,
    LabelledPredictions,
    Ranking,
    Trial,
    TrialResult,
    estimate,
    evaluate,
    findings_of,
    score,
)
from worthit.findings import Finding
from worthit.training import History


def metric(name):
    return registry.create("metric", name)


def add(ranking, name, seconds, *outcomes):
    """Each outcome is one seed's predictions, or its own score."""
    results = [
        TrialResult(
            History(), "converged", (Finding("converged", ""),), {"seconds": seconds} | own, predictions
        )
        for one in outcomes
        for own, predictions in [({}, one) if np.ndim(one) else ({ranking.metric.name: one}, None)]
    ]
    return ranking.add(Trial.of(name), results)


def test_the_interval_of_a_mean_is_students():
    errors = np.random.default_rng(0).uniform(9, 11, 40)
    rows = HeldOut(np.zeros(40), errors)
    found = estimate(metric("mae"), score(metric("mae"), rows, errors), rows)
    expected = stats.t.interval(0.9, 39, errors.mean(), stats.sem(errors))
    assert (found.low, found.high) == pytest.approx(expected, rel=2e-4)


def test_the_interval_of_an_auc_holds_the_truth_nine_times_in_ten():
    held = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        truth = random.integers(2, size=300)
        chance = stats.norm.cdf(random.normal(truth))
        rows = HeldOut(truth, chance)
        found = estimate(metric("auc"), score(metric("auc"), rows, np.c_[1 - chance, chance]), rows)
        held += found.low < stats.norm.cdf(0.5**0.5) < found.high
    assert 83 <= held <= 96


def test_copies_of_a_unit_do_not_narrow_its_interval():
    errors = np.random.default_rng(0).exponential(size=50)
    once, often = HeldOut(np.zeros(50), errors), HeldOut(np.zeros(500), errors, units=np.arange(500) // 10)
    first = estimate(metric("mae"), score(metric("mae"), once, errors), once)
    second = estimate(metric("mae"), score(metric("mae"), often, errors.repeat(10)), often)
    assert (second.low, second.high) == pytest.approx((first.low, first.high))


def test_a_perfect_score_on_few_rows_promises_less():
    rows = HeldOut(np.arange(20) % 2, np.zeros(20))
    found = estimate(metric("accuracy"), score(metric("accuracy"), rows, np.eye(2)[rows.truth]), rows)
    assert (found.low, found.high) == pytest.approx((0.1 ** (1 / 20), 1), abs=0.01)


def test_stretches_that_differ_widen_the_interval_and_are_a_finding():
    folds, noise = np.arange(5000) // 1000, np.random.default_rng(0).normal(size=5000)
    outcomes = []
    for sizes in (np.ones(5), np.array([1, 2, 1.2, 0.6, 1.8])):
        ranking = Ranking(
            metric("rmse"), HeldOut(np.zeros(5000), noise, None, np.arange(5000), folds, ordered=True)
        )
        found = ranking.estimate(entry := add(ranking, "one", 1, noise * sizes[folds]))
        outcomes.append(
            (found.high / found.low, [finding.code for finding in findings_of(ranking, entry)][1:])
        )
    assert outcomes == [(pytest.approx(1.1, abs=0.08), []), (pytest.approx(7, abs=2), ["shifts-over-time"])]


def test_the_faster_of_tied_trials_comes_first_and_a_worse_one_does_not():
    random = np.random.default_rng(0)
    truth, *noise = random.normal(size=(4, 5000))
    ranking = Ranking(metric("rmse"), HeldOut(truth, 0 * truth))
    slow, quick = (
        add(ranking, "slow", 9, truth + noise[0]),
        add(ranking, "quick", 2, truth + 1.005 * noise[0][::-1]),
    )
    poor = add(ranking, "poor", 1, truth + 1.1 * noise[2])
    failed = ranking.add(Trial.of("failed"), [ValueError("no")])
    lost = add(ranking, "lost", 0, truth * np.nan)
    assert (ranking.tied, ranking.entries) == ([slow, quick], [quick, slow, poor, lost, failed])
    assert [entry.status for entry in (poor, lost, failed)] == ["completed", "diverged", "failed"]


def test_the_winner_of_many_guesses_is_promised_no_more_than_chance():
    promised, apparent = [], []
    for seed in range(8):
        random = np.random.default_rng(seed)
        ranking = Ranking(metric("accuracy"), HeldOut(random.integers(2, size=200), np.zeros(200)))
        for number in range(60):
            add(ranking, str(number), 1, random.dirichlet([1, 1], 200))
        promised.append(ranking.estimate(ranking.best).value)
        apparent.append(ranking.best.score.value)
    assert np.mean(apparent) > 0.57
    assert np.mean(promised) == pytest.approx(0.5, abs=0.02)


def test_seeds_make_one_row_whose_interval_is_over_them():
    ranking = Ranking(metric("mae"))
    entry = add(ranking, "seeded", 1, 100.0, 101.0, 102.0, 105.0)
    found = ranking.estimate(entry)
    expected = stats.t.interval(0.9, 3, 102, stats.sem([100, 101, 102, 105]))
    assert (found.value, (found.low, found.high)) == (102, pytest.approx(expected, rel=1e-3))


def test_one_new_row_is_scored_and_proves_no_shortfall():
    rows = HeldOut(np.zeros(1), np.zeros(1))
    labelled = LabelledPredictions("regression", rows, np.full(1, 3.0), {})
    found, count, findings = evaluate(metric("rmse"), labelled, None, Estimate("rmse", 1, 0.9, 1.1))
    assert (found.value, count, findings) == (3, 1, [])


def test_a_metric_without_a_value_says_so():
    chances = np.full((30, 2), 0.5)
    rows = HeldOut(np.zeros(30), chances, classes=("no", "yes"))
    assert "one class" in str(add(Ranking(metric("auc"), rows), "a", 1, chances).result.findings[0])
    with pytest.raises(InputError, match="one class"):
        evaluate(metric("auc"), LabelledPredictions("binary", rows, chances, {}), None, None)


def test_a_baseline_neither_takes_nor_causes_the_correction_for_having_been_picked():
    random = np.random.default_rng(0)
    ranking = Ranking(metric("rmse"), HeldOut(np.zeros(60), np.ones(60)))
    entries = [add(ranking, name, 1, random.normal(size=60)) for name in "abcd"]
    winner = min(entries, key=ranking.loss)
    assert ranking.estimate(winner).value > winner.score.value
    ranking = Ranking(ranking.metric, ranking.held_out, entries, {entry.trial for entry in entries[1:]})
    assert [ranking.estimate(entry).value for entry in entries] == [entry.score.value for entry in entries]
