"""From the SPECs that a user gives to the trials that are run."""

from dataclasses import replace
from typing import Any

from worthit import registry
from worthit.errors import InputError
from worthit.experiments import Trial
from worthit.recommending.contracts import Recommender
from worthit.recommending.fitting import chosen_recommender
from worthit.recommending.ratings import Ratings


def plan_trials(recommenders: Any, optimizers: Any, epochs: int | None, ratings: Ratings) -> list[Trial]:
    """Every recommender of these SPECs or instances. Optimizers and epochs go to those that have such an option."""
    plugins = [chosen_recommender(one, ratings) for one in registry.gather("recommender", recommenders)]
    given: dict[str, list[Any]] = {
        "optimizer": list(map(registry.spec_of, registry.gather("optimizer", optimizers))),
        "epochs": [epochs] * bool(epochs),
    }
    for option, values in given.items():
        takers = [plugin for plugin in plugins if hasattr(plugin, option)]
        if values and not takers:
            names = " or ".join(dict.fromkeys(plugin.name for plugin in plugins))
            raise InputError(
                f"--{option} means nothing to {names}. It is for --recommender joint, among others."
            )
        if len(plugins) + len(takers) * (len(values) - 1) > registry.MAX_TRIALS:
            raise InputError(f"These make more than {registry.MAX_TRIALS:,} trials, which is the limit.")
        plugins = [
            registry.create("recommender", replace(plugin, **changes), ranges=True)
            for plugin in plugins
            for changes in ([{option: value} for value in values] if values and plugin in takers else [{}])
        ]
    return list(map(_trial_of, dict.fromkeys(plugins)))


def _trial_of(recommender: Recommender) -> Trial:
    optimizer = getattr(recommender, "optimizer", None)
    return Trial.of(
        registry.spec_of(recommender),
        recommender=recommender,
        optimizer=registry.create("optimizer", optimizer, ranges=True) if optimizer else None,
    )
