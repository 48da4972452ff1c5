"""An experiment for worthit: any training code, which logs its curve to the trial."""

import random

import worthit
from worthit.experiments import TrialHandle

WORTHIT_API = 1


@worthit.experiment(name="my-plugin")
def fit_a_line(trial: TrialHandle, lr: float = 0.1, epochs: int = 20) -> None:
    """Fits the slope of a line by gradient descent."""
    chance = random.Random(trial.seed)
    points = [(x := chance.gauss(0, 1), 3 * x + chance.gauss(0, 1)) for _ in range(200)]
    train, validation, slope = points[:150], points[150:], 0.0
    for epoch in range(epochs):
        slope -= lr * sum((slope * x - y) * x for x, y in train) / len(train)
        trial.log(epoch, validation_loss=sum((slope * x - y) ** 2 for x, y in validation) / len(validation))
        if trial.should_stop:
            break


@worthit.hookimpl
def register_experiments() -> list[type]:
    return [fit_a_line]
