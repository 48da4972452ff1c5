"""One problem of a benchmark: a model on data, or a user's own experiment."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from worthit import analysis, registry, training
from worthit.errors import InputError

# By default a run sees about this many examples, within the bounds on its epochs.
_EXAMPLES, _FEWEST_EPOCHS, _MOST_EPOCHS = 2_000_000, 10, 100


@dataclass(frozen=True)
class ProblemName:
    """Stands for a problem in a trial, which must stay small."""

    version: ClassVar[None] = None
    options: ClassVar[dict[str, Any]] = {}
    name: str


@dataclass(frozen=True, eq=False)
class Problem:
    """`loss` is "training", "validation", or a name that the `experiment` logs."""

    name: str
    model: Any = None
    train: training.Source | None = None
    validation: training.Source | None = None
    experiment: Any = None
    epochs: int | None = None
    loss: str = "training"
    target_loss: float | None = None
    sources: dict[str, str] = field(default_factory=dict)

    def losses_in(self, history: training.History) -> list[float]:
        """A model's training loss includes its penalty, since that is what an optimizer is asked to lower."""
        return history.objective if self.loss == "training" and self.train else history.validation_loss

    @property
    def guessing_loss(self) -> float | None:
        """Of ignoring the features, where that has a meaning."""
        if not (self.train and self.model.tasks) or self.model.raw_target:
            return None
        rows = (self.validation or self.train).sample()
        return analysis.guessing_loss(self.train.sample(), rows, self.train.n_classes) * self.train.loss_scale


def table_problem(name: str, data: Any, target: Any, model: Any = None, **options: Any) -> Problem:
    """The options are a Problem's own, and `drop` and `read`."""
    from worthit import data as datasets
    from worthit import tables

    if options.get("loss", "training") not in ("training", "validation"):
        raise InputError(f'loss must be "training" or "validation", but is {options["loss"]!r}.')
    chosen = model and registry.create("model", model)
    if chosen and not isinstance(chosen, training.Model):
        raise InputError(f"The model {chosen.name} trains itself, so it cannot tell optimizers apart.")
    dataset = datasets.load_dataset(
        data,
        target,
        drop=options.pop("drop", ()),
        read=options.pop("read", None),
        validation=0.2 if options.get("loss") == "validation" else 0,
        task=tables.task_of([chosen]) if chosen else None,
    )
    chosen = chosen or registry.create("model", training.default_model(len(dataset.classes)))
    if dataset.task not in chosen.tasks:
        raise InputError(f"The model {chosen.name} is not for {dataset.task} tasks, and this is one.")
    problem = Problem(
        name, chosen, dataset.train, dataset.validation, sources=dict(dataset.sources), **options
    )
    epochs = min(max(_EXAMPLES // dataset.train.n_rows, _FEWEST_EPOCHS), _MOST_EPOCHS)
    return replace(problem, epochs=problem.epochs or epochs)


def experiment_problem(name: str, experiment: Any, **options: Any) -> Problem:
    chosen = registry.create("experiment", experiment)
    if "optimizer" not in registry.options_of(chosen):
        raise InputError(
            f"The experiment {chosen.name} needs an option `optimizer: str`, which is given a SPEC."
        )
    return Problem(name, experiment=chosen, **{"loss": "validation_loss", **options})
