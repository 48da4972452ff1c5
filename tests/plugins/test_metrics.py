import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from worthit import InputError
from worthit.experiments import choose_metric


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.booleans())
def test_every_metric_is_scikit_learns(seed, weighted):
    random = np.random.default_rng(seed)
    weights = random.uniform(0.1, 3, 200) if weighted else None
    counts, expected = random.poisson(3, 200).astype(float), random.uniform(0.5, 6, 200)
    # Rounded, so that scores are tied.
    two, chance = random.integers(2, size=200), random.uniform(0.06, 0.94, 200).round(1)
    three, chances = random.integers(3, size=200), random.dirichlet([1, 1, 1], 200)
    numbers, binary = ("regression", counts, expected), ("binary", two, np.c_[1 - chance, chance])
    shared = {"sample_weight": weights}
    wrong = metrics.confusion_matrix(two, chance > 0.25, normalize="all", **shared)
    for spec, (task, truth, predicted), peer in [
        ("rmse", numbers, metrics.root_mean_squared_error(counts, expected, **shared)),
        ("mae", numbers, metrics.mean_absolute_error(counts, expected, **shared)),
        ("poisson", numbers, metrics.mean_poisson_deviance(counts, expected, **shared)),
        ("pinball:quantile=0.9", numbers, metrics.mean_pinball_loss(counts, expected, alpha=0.9, **shared)),
        ("log-loss", binary, metrics.log_loss(two, chance, **shared)),
        ("auc", binary, metrics.roc_auc_score(two, chance, **shared)),
        ("pr-auc", binary, metrics.average_precision_score(two, chance, **shared)),
        ("pr-auc:positive=No", binary, metrics.average_precision_score(1 - two, 1 - chance, **shared)),
        ("f1", binary, metrics.f1_score(two, chance > 0.5, **shared)),
        ("cost:false_negative=3", binary, wrong[0, 1] + 3 * wrong[1, 0]),
        (
            "accuracy",
            ("multiclass", three, chances),
            metrics.accuracy_score(three, chances.argmax(1), **shared),
        ),
        (
            "f1",
            ("multiclass", three, chances),
            metrics.f1_score(three, chances.argmax(1), average="macro", **shared),
        ),
    ]:
        metric = choose_metric(spec, task, truth, ("no", "yes"))
        assert metric.score(truth, predicted, weights) == pytest.approx(peer), spec


@pytest.mark.parametrize(
    ("spec", "task", "said"),
    [
        ("auc", "regression", "scores two classes, but this task has numbers. Choose from: mae"),
        ("auc", "multiclass", "more than two classes"),
        ("rmse", "binary", "scores numbers"),
        ("poisson", "regression", "goes down to -1"),
        ("f1:positive=maybe", "binary", "one of no, yes"),
        ("rsme", "regression", "Did you mean 'rmse'"),
    ],
)
def test_a_metric_that_does_not_fit_is_refused(spec, task, said):
    with pytest.raises(InputError, match=said):
        choose_metric(spec, task, np.array([-1.0, 1]), ("no", "yes"))
