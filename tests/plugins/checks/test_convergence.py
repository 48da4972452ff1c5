import math
import re

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from worthit import analysis, registry
from worthit.training import ArraySource, Batch, History, fit

rng = np.random.default_rng(0)
X = rng.normal(size=(2000, 8))
X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
y = X @ rng.normal(size=8) + rng.normal(size=2000)
y = (y - y.mean()) / y.std()
SOURCE = ArraySource(Batch(X, y))
LINEAR = registry.create("model", "linear")


def objective(weights, intercept):
    return (np.sum((X @ weights + intercept - y) ** 2) + weights @ weights) / 2 / len(y)


exact = Ridge(1.0).fit(X, y)
OPTIMUM = objective(exact.coef_, exact.intercept_)


def judged(spec, epochs, source=SOURCE, probe=True):
    """The verdict's finding, and the share of the way to the optimum that is truly left."""
    optimizer = registry.create("optimizer", spec)
    fitted = fit(LINEAR, optimizer, source, epochs=epochs)
    known = {"train": source, "parameters": fitted.parameters} if probe else {}
    [finding] = analysis.judge(fitted.history, optimizer, LINEAR, **known).findings
    with np.errstate(all="ignore"):
        return finding, (objective(fitted.parameters[:-1], fitted.parameters[-1]) - OPTIMUM) / (0.5 - OPTIMUM)


@pytest.mark.parametrize("probe", [True, False])
@pytest.mark.parametrize(
    ("spec", "epochs", "verdict"),
    [
        ("auto", None, "converged"),
        ("sgd", 30, "converged"),
        ("sgd:lr=0.00003", 5, "improving"),
        ("sgd:lr=0.00003:schedule=linear", 5, "improving"),
        ("batch", 3, "improving"),
        ("sgd:lr=0.05", 10, "noisy"),
        ("sgd:lr=1e-8", 5, "stalled"),
        ("sgd:lr=3", 5, "diverged"),
        ("batch:lr=5", 50, "diverged"),
    ],
)
def test_verdicts(spec, epochs, verdict, probe):
    assert judged(spec, epochs, probe=probe)[0].code == verdict


def test_the_share_left_is_the_true_one():
    finding, gap = judged("sgd:lr=0.0001", 5)
    assert finding.evidence["share_left"] == pytest.approx(gap, rel=1e-3)


@pytest.mark.parametrize(
    "spec", ["sgd:lr=3", "sgd:lr=0.05", "sgd:c1=1e-6:c2=100", "minibatch:batch_size=50:lr=1e-7", "batch:lr=5"]
)
def test_pasting_the_advice_rescues_the_run(spec):
    finding, _ = judged(spec, 20)
    pasted = dict(re.findall(r"--(optimizer|epochs) (\S*\w)", finding.action))
    assert pasted["optimizer"].partition(":")[0] == spec.partition(":")[0]
    after, gap = judged(pasted["optimizer"], int(pasted.get("epochs", 20)))
    assert after.code == "converged"
    assert gap <= 0.01


def test_a_streamed_run_that_is_stuck_is_not_taken_for_converged():
    class Streamed(ArraySource):
        in_memory = False

        def chunks(self, seed, epoch, start=0):
            return iter([self.batch.take(slice(0, 1000)), self.batch.take(slice(1000, 2000))][start:])

    stuck, gap = judged("sgd:c1=0.02:c2=1", 5, Streamed(SOURCE.batch))
    assert gap > 0.3
    assert stuck.code in ("stalled", "improving")
    assert stuck.evidence["share_left"] == pytest.approx(gap, abs=0.1)
    assert judged("sgd", 20, Streamed(SOURCE.batch))[0].code == "converged"


def test_early_stopping_is_converged_although_it_misses_the_optimum():
    wide = np.random.default_rng(1).normal(size=(400, 60))
    rows = Batch(wide, wide[:, 0] + np.random.default_rng(2).normal(size=400))
    train, validation = ArraySource(rows.take(slice(80))), ArraySource(rows.take(slice(80, 400)))
    findings = {}
    for spec in ("batch", "batch:patience=3"):
        optimizer = registry.create("optimizer", spec)
        fitted = fit(LINEAR, optimizer, train, validation)
        findings[spec] = analysis.judge(
            fitted.history, optimizer, LINEAR, train=train, parameters=fitted.parameters
        ).findings
    assert [finding.code for finding in findings["batch"]] == ["converged", "overfitting"]
    assert "--optimizer batch:patience=3" in findings["batch"][1].action
    assert findings["batch:patience=3"][0].code == "converged"
    assert "rose" not in " ".join(map(str, findings["batch:patience=3"]))


def test_a_gap_to_later_rows_is_not_called_overfitting():
    history = History([0, 1, 2], train_loss=[1.0, 0.2, 0.1], validation_loss=[1.0, 0.6, 0.5])
    for later in (False, True):
        codes = [finding.code for finding in analysis.judge(history, validates_later=later).findings]
        assert ("overfitting" in codes) != later


def test_a_model_that_generalises_is_not_said_to_overfit():
    train, validation = (ArraySource(SOURCE.batch.take(part)) for part in (slice(1500), slice(1500, 2000)))
    for spec in ("auto", "sgd", "sgd:lr=0.05"):
        history = fit(LINEAR, spec, train, validation, epochs=20).history
        assert "overfitting" not in [finding.code for finding in analysis.judge(history).findings]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.floats(0, 1e6) | st.sampled_from([math.nan, math.inf]), min_size=1, max_size=30),
    st.floats(1e-3, 10),
)
def test_any_curve_gets_a_verdict_and_a_worse_one_is_never_converged(later, start):
    losses = [start, *later]
    judgement = analysis.judge(History(examples=list(range(len(losses))), train_loss=losses))
    assert [finding.code for finding in judgement.findings] == [judgement.verdict]
    assert judgement.verdict == "converged" or judgement.findings[0].action
    if not losses[-1] <= start * (1 + 1e-6):
        assert judgement.verdict in ("noisy", "diverged")


def test_wide_sparse_data_is_advised_a_longer_run_at_the_full_step():
    random = np.random.default_rng(3)
    words = scipy.sparse.csr_matrix(random.random((1500, 2000)) < 0.7 / np.arange(1, 2001), dtype=float)
    source = ArraySource(Batch(words, random.normal(size=1500)))
    optimizer = registry.create("optimizer", "batch:lr=1e-6")
    fitted = fit(LINEAR, optimizer, source, epochs=10)
    [advice] = analysis.judge(
        fitted.history, optimizer, LINEAR, train=source, parameters=fitted.parameters
    ).findings
    after = fit(LINEAR, advice.evidence["try"], source, epochs=advice.evidence["try_epochs"])
    assert advice.code == "stalled"
    assert (
        analysis.judge(after.history, None, LINEAR, train=source, parameters=after.parameters).verdict
        == "converged"
    )


def test_a_run_that_overfits_is_not_told_to_train_longer():
    train = [1 / (1 + point) ** 0.3 for point in range(20)]
    validation = [loss + 0.03 * point for point, loss in enumerate(train)]
    findings = analysis.judge(History(list(range(20)), train_loss=train, validation_loss=validation)).findings
    assert [finding.code for finding in findings] == ["improving", "overfitting"]
    assert "would not help" in findings[0].action
