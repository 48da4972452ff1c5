from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest

from worthit import registry
from worthit.recommending import Factors, Recommender
from worthit.scaffold.examples.recommender import MyPlugin
from worthit.testing import checks_for, parametrize_with_checks

BUILT_IN = [plugin.name for plugin in registry.available("recommender") if plugin.package == "worthit"]


@parametrize_with_checks("recommender", *BUILT_IN, MyPlugin)
def test_built_ins_and_the_scaffold_conform(plugin, check):
    check(plugin)


def altered(**methods):
    return lambda factors, ratings: type("Altered", (Factors,), methods)(**factors.arrays())


def scribbling(factors, ratings):
    ratings.values[0] += 1
    return factors


def unseeded(factors, ratings):
    return replace(factors, offsets=factors.offsets + np.random.default_rng().normal(0, 0.01))


@pytest.mark.parametrize(
    ("caught_by", "spoil"),
    [
        (
            "predicts_one_finite_rating_a_pair",
            altered(predict=lambda self, users, items: np.zeros((len(users), 1))),
        ),
        ("beats_the_mean_rating", lambda factors, ratings: replace(factors, offsets=factors.offsets + 3.5)),
        ("same_seed_gives_the_same_model", unseeded),
        ("leaves_the_ratings_as_they_are", scribbling),
        (
            "is_the_same_after_saving",
            altered(arrays=lambda self: Factors.arrays(self) | {"offsets": 0 * self.offsets}),
        ),
        ("folds_in_new_users", altered(fold_in=lambda self, ratings: self)),
        ("copes_with_very_few_ratings", lambda factors, ratings: factors if ratings.values[5] else None),
        ("lists_from_a_log", lambda factors, ratings: factors if 1 / float(np.ptp(ratings.values)) else None),
    ],
)
def test_a_wrong_recommender_is_caught(caught_by, spoil):
    @dataclass(frozen=True)
    class Wrong(Recommender):
        name: ClassVar[str] = "wrong"
        needs_ratings = False

        def fit(self, ratings, training):
            return spoil(MyPlugin().fit(ratings, training), ratings)

        def restore(self, arrays):
            return Factors(**arrays)

    check = next(check for check in checks_for("recommender") if check.__name__ == caught_by)
    with pytest.raises((AssertionError, IndexError, ZeroDivisionError)):
        check(Wrong())
