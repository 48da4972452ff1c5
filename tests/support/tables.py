"""Trains on a table as the flows do, without Prefect or MLflow."""

from worthit import registry, tables
from worthit.data import load_dataset
from worthit.experiments import TrialContext


def learned(data, model, *, metric=None, transform=None, patience=None, context=None, **options):
    """The task, the trial's result and the model that would be stored. The target is `y`."""
    options = {"validation": "auto", **options}
    models, dataset = tables.models_of(model), load_dataset(data, "y", **options)
    [trial] = tables.plan_trials(
        models,
        tables.optimizers_of("auto"),
        dataset,
        metric=metric and registry.create("metric", metric),
        patience=patience,
        transforms=tables.transforms_of(transform),
    )
    task, context = tables.TableTask(dataset, metric), context or TrialContext()
    result = task.fit(trial, context)
    return task, result, task.model(trial, result, context)


def stored(model, folder):
    model.save(folder)
    return tables.TableModel.load(folder)
