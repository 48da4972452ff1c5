import logging
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

from worthit import option, registry
from worthit.experiments import Searcher, Tried

# Proposing takes longer with each trial that is read, so a long search reads its best and its latest.
_BEST, _LATEST = 25, 100


@dataclass(frozen=True, kw_only=True)
class Optuna(Searcher):
    """Optuna's tree-structured Parzen estimator: it tries next where good trials are dense and poor ones sparse."""

    name: ClassVar[str] = "optuna"

    random_trials: int = option(
        6, "How many trials are drawn at random before it learns from them.", at_least=1
    )

    def propose(
        self, space: Mapping[str, registry.Range], tried: Sequence[Tried], seed: int
    ) -> Mapping[str, float]:
        import optuna
        from optuna.distributions import FloatDistribution, IntDistribution

        distributions: dict[str, Any] = {
            key: IntDistribution(int(span.low), int(span.high), span.log)
            if span.whole
            else FloatDistribution(span.low, span.high, span.log)
            for key, span in space.items()
        }
        is_random = len(tried) < self.random_trials
        order = sorted(range(len(tried)), key=lambda index: _rank(tried[index]))
        read = [] if is_random else sorted({*order[:_BEST], *range(len(tried))[-_LATEST:]})
        own_seed = (seed * 1009 + len(tried)) % 2**32
        with _quietly():
            sampler = optuna.samplers.TPESampler(n_startup_trials=1, multivariate=True, seed=own_seed)
            study = optuna.create_study(sampler=sampler)
            study.add_trials(_as_trial(tried[index], distributions) for index in read)
            return dict(study.ask(distributions).params)


def _rank(one: Tried) -> float:
    return math.inf if one.loss is None else one.loss


def _as_trial(one: Tried, distributions: dict[str, Any]) -> Any:
    """One that failed or is still running counts as the worst, so that the next is sought elsewhere."""
    from optuna.trial import TrialState, create_trial

    common: dict[str, Any] = {"params": dict(one.values), "distributions": distributions}
    if math.isfinite(_rank(one)):
        return create_trial(value=one.loss, **common)
    last = {len(one.losses): one.losses[-1]} if one.stopped and one.losses else {}
    return create_trial(state=TrialState.PRUNED, intermediate_values=last, **common)


@contextmanager
def _quietly() -> Iterator[None]:
    # Optuna announces each new study. Changing its verbosity would take longer than the proposal.
    logger = logging.getLogger("optuna.storages._in_memory")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.disabled = was_disabled
