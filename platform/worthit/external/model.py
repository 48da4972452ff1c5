"""Turns `package.Estimator:option=value` into something that a trial can train."""

import importlib
import inspect
import sys
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from pickle import PicklingError
from typing import Any

from worthit import registry
from worthit.errors import InputError, unknown
from worthit.external.importing import imported, literal
from worthit.external.rounds import has_stages


@dataclass(frozen=True)
class ExternalModel:
    """An estimator class, or an unfitted instance such as a Pipeline, with options as they were typed.

    An `instance` was given as an object rather than by import path, and `digest` tells it from others of its class.
    """

    name: str
    given: tuple[tuple[str, str], ...] = ()
    instance: Any = field(default=None, compare=False)
    digest: str = ""
    patience: int | None = None

    @classmethod
    def of(cls, estimator: Any) -> "ExternalModel":
        """From an estimator object or class. The object itself is never fitted."""
        import joblib
        from sklearn.base import clone

        estimator = estimator() if isinstance(estimator, type) else clone(estimator)
        kind = type(estimator)
        defaults = {name: one.default for name, one in inspect.signature(kind).parameters.items()}
        given = tuple(
            (option, str(value))
            for option, value in estimator.get_params(deep=False).items()
            if isinstance(value, int | float | str)
            and value != defaults.get(option)
            and literal(str(value)) == value
        )
        module = ".".join(takewhile(lambda part: not part.startswith("_"), kind.__module__.split(".")))
        module = module if hasattr(sys.modules.get(module), kind.__name__) else kind.__module__
        try:
            digest = joblib.hash(estimator)
        except PicklingError:
            # A class or function of a script or notebook cannot be told from yesterday's.
            digest = uuid.uuid4().hex
        return cls(f"{module}.{kind.__name__}", given, estimator, digest[:8])

    @property
    def options(self) -> dict[str, Any]:
        return {option: self._stand_ins.get(option, literal(text)) for option, text in self.given}

    def warm_up(self) -> None:
        importlib.import_module("worthit.external.training")
        self.build()

    def with_options(self, options: Mapping[str, Any]) -> "ExternalModel":
        given = tuple((option, str(options.get(option, text))) for option, text in self.given)
        return replace(self, given=given)

    @cached_property
    def _stand_ins(self) -> dict[str, Any]:
        """A range of whole numbers, such as C=1..100, is one of all numbers if the default is a float."""
        spans = {option: span for option, text in self.given if (span := registry.Range.parse(text))}
        if not spans:
            return {}
        bare = ExternalModel(self.name, tuple(one for one in self.given if one[0] not in spans))
        defaults, stand_ins = bare.build().get_params(), {}
        for option, span in spans.items():
            default = defaults.get(option)
            whole = span.whole and not (isinstance(default, float) and bare._takes(option, float(span.high)))
            stand_ins[option] = replace(span, whole=whole).standing_at(default)
        return stand_ins

    def _takes(self, option: str, value: float) -> bool:
        try:
            ExternalModel(self.name, (*self.given, (option, str(value)))).build()
        except InputError:
            return False
        return True

    @property
    def spec(self) -> str:
        return registry.format_spec(self.name, dict(self.given))

    @property
    def package(self) -> str:
        return self.name.partition(".")[0]

    @property
    def version(self) -> str:
        return str(getattr(importlib.import_module(self.package), "__version__", ""))

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        estimator = self.build()
        kind = estimator_tags(estimator).estimator_type
        return (
            "classification" if kind == "classifier" or hasattr(estimator, "predict_proba") else "regression"
        )

    @property
    def budget(self) -> tuple[str, int] | None:
        """The option that limits the rounds of training, and its value."""
        return budget_of(self.build())

    @property
    def learns(self) -> str | None:
        """The metric that its options make it minimise, where that is not the squared error or the log-loss."""
        estimator = self.build()
        estimator = estimator[-1] if hasattr(estimator, "steps") else estimator
        options = estimator.get_params()
        loss = str(
            options.get("objective")
            or options.get("loss")
            or options.get("criterion")
            or type(estimator).__name__
        ).lower()
        if "quantile" in loss:
            return f"pinball:quantile={options.get('quantile') or options.get('alpha') or 0.9}"
        if loss in ("mae", "l1", "regression_l1") or "absolute" in loss:
            return "mae"
        return "poisson" if "poisson" in loss else None

    @property
    def class_weight(self) -> Any:
        """The class weights that its options ask for, under any library's name for them, or None."""
        for option, value in self.build().get_params().items():
            name = option.rpartition("__")[2]
            if name in ("class_weight", "class_weights") and value is not None:
                return "balanced" if value == "balanced_subsample" else value
            if name in ("is_unbalance", "auto_class_weights") and value in (True, "Balanced"):
                return "balanced"
            if name == "scale_pos_weight" and value not in (None, 1):
                return [1.0, value]
        return None

    def build(self, seed: int | None = None) -> Any:
        """A new estimator. Every `random_state` in it that was left open is given the seed."""
        from sklearn.base import clone

        found = self.instance
        if found is None:
            found = imported(self.name, "estimator", is_estimator, "fit, predict, get_params and set_params")
        options = self.options
        own = {option: value for option, value in options.items() if "__" not in option}
        _check_option_names(self.name, found, own)
        try:
            estimator = found(**own) if isinstance(found, type) else clone(found).set_params(**own)
            estimator.set_params(**{option: options[option] for option in options if option not in own})
            if hasattr(estimator, "_parameter_constraints"):
                estimator._validate_params()
        except (TypeError, ValueError) as error:
            raise InputError(f"Cannot make {self.spec}: {error}") from error
        open_seeds = [
            option
            for option, value in estimator.get_params().items()
            if option.rpartition("__")[2] == "random_state" and value is None
        ]
        return estimator.set_params(**dict.fromkeys(open_seeds, seed))


def expand_models(specs: str | Iterable[str]) -> list[Any]:
    """Like `registry.expand("model", specs)`, but a name with a dot in it is an estimator's import path."""
    models: dict[Any, None] = {}
    for spec in [specs] if isinstance(specs, str) else specs:
        name, points = registry.parse_spec(spec)
        if "." not in name:
            models |= dict.fromkeys(registry.expand("model", spec))
            continue
        for point in points:
            model = ExternalModel(name, tuple(point.items()))
            for option, span in registry.ranges_in(model.options).items():
                # Both ends must be valid, and the range is spelled as trials' names expect it.
                for share in (0, 1):
                    model.with_options({option: span.at(share)}).build()
                model = model.with_options({option: span})
            model.build()
            models[model] = None
    if len(models) > registry.MAX_TRIALS:
        raise InputError(f"These models make more than {registry.MAX_TRIALS:,} trials, which is the limit.")
    return list(models)


def estimator_tags(estimator: Any) -> Any:
    """scikit-learn's tags; its defaults for an estimator that declares none."""
    from sklearn.base import BaseEstimator
    from sklearn.utils import get_tags

    return get_tags(estimator if hasattr(estimator, "__sklearn_tags__") else BaseEstimator())


def budget_of(estimator: Any) -> tuple[str, int] | None:
    """See `ExternalModel.budget`. A forest's `n_estimators` is no such limit, but boosting's is."""
    options = estimator.get_params()
    for option in ("max_iter", "n_estimators") if has_stages(estimator) else ("max_iter",):
        if isinstance(options.get(option), int) and options[option] > 0:
            return option, options[option]
    return None


def is_estimator(candidate: object) -> bool:
    return all(hasattr(candidate, method) for method in ("fit", "predict", "get_params", "set_params"))


def _check_option_names(path: str, found: Any, options: Iterable[str]) -> None:
    parameters = inspect.signature(found if isinstance(found, type) else type(found)).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for option in options:
        if option not in parameters:
            raise unknown(f"{path} option", option, parameters)
