"""What a model that races candidates has to do."""

from worthit.experiments import choose_metric
from worthit.experiments.trial import Trial
from worthit.tables import Portfolio
from worthit.tables.portfolio import entrants
from worthit.testing.kit import require
from worthit.testing.table_rows import example_rows


def every_candidate_can_be_made(portfolio: Portfolio) -> None:
    for task in portfolio.tasks:
        rows = example_rows(task)
        metric = choose_metric(None, task, rows.y, ["a", "b", "c"][: rows.n_classes])
        trials = [trial for trial, _ in entrants(Trial.of("race", model=portfolio), rows, 1.0, task, metric)]
        require(
            not any(isinstance(trial["model"], Portfolio) for trial in trials), "a race cannot be a candidate"
        )
