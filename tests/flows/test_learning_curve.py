from pathlib import Path

import numpy as np
import polars as pl
import pytest

import worthit_flows
from worthit import InputError, WorthitError, tables


def noisy_plane(rows, features):
    """The noise has a variance of 1, so no model gets below a loss of 0.5."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    y = X @ rng.normal(size=features) + rng.normal(size=rows)
    return pl.DataFrame({f"x{index}": column for index, column in enumerate(X.T)} | {"y": y})


def test_a_wide_table_is_worth_growing_and_everything_is_recorded(cli, mlflow_client):
    noisy_plane(250, 40).write_csv("wide.csv")
    asked = ["--forecast", "2e3", "--wanted-loss", 0.58, "--cost-per-example", 3, "--repeats", 3]
    result = cli("learning-curve", "wide.csv", "--target", "y", *asked, "--json").json

    assert (result["verdict"], result["dominant"]) == ("more-data-helps", "variance")
    [forecast], last = result["forecast"], result["points"][-1]
    assert forecast["rows"] == 2000
    assert forecast["low"] < (1 + 40 / 1959) / 2 < forecast["high"]
    assert last["train_loss"] < forecast["loss"] < last["validation_loss"]
    assert result["wanted"]["price"] == 3 * (result["wanted"]["rows"] - 250) > 0
    assert last["validation_loss"] == pytest.approx(result["estimate"]["value"] ** 2 / 2)

    for side in ("train", "validation"):
        logged = mlflow_client.get_metric_history(result["run_id"], f"{side}/loss")
        assert {metric.step: metric.value for metric in logged} == {
            point["rows"]: point[f"{side}_loss"] for point in result["points"]
        }
    assert mlflow_client.get_run(result["run_id"]).data.tags["worthit.verdict"] == "more-data-helps"
    report = Path(result["report"]).read_text()
    assert 'class="curves"' in report
    assert "More data helps" in report


def test_a_sample_of_a_long_table_says_that_more_will_not_help(workspace):
    result = worthit_flows.learning_curve(
        noisy_plane(20_000, 2), "y", sample=2000, wanted_loss=0.3, repeats=3
    )
    assert (result.verdict, result.dominant, result.wanted.status) == (
        "more-data-wont-help",
        "bias",
        "out-of-reach",
    )
    assert result.points[-1].rows < 2000
    assert result.forecast[0].rows == pytest.approx(20_000, rel=0.05)
    assert "curve-from-sample" in [finding.code for finding in result.findings]


def test_an_outside_estimator_is_curved_registered_and_predicts(cli):
    rows = noisy_plane(150, 2).with_columns(
        y=pl.when(pl.col("y") > 0).then(pl.lit("up")).otherwise(pl.lit("down"))
    )
    rows.write_csv("signs.csv")
    model = "sklearn.neighbors.KNeighborsClassifier:n_neighbors=15"
    printed = cli(
        "learning-curve", "signs.csv", "--target", "y", "--model", model, "--repeats", 1, "--name", "signs"
    ).stdout
    assert "forecast" in printed
    # The smallest subsets have fewer rows than neighbours.
    assert "[subsets-failed]" in printed
    cli("predict", "signs", "signs.csv", "--output", "predicted.csv")
    assert (pl.read_csv("predicted.csv")["prediction"] == rows["y"]).mean() > 0.7


def test_an_interrupted_curve_goes_on_with_the_subsets_that_are_left(workspace, monkeypatch):
    subset_losses, trained = tables.subset_losses, []

    def interrupting(*arguments):
        trained.append(arguments[-2:])
        if len(trained) == 3:
            raise KeyboardInterrupt
        return subset_losses(*arguments)

    monkeypatch.setattr(tables, "subset_losses", interrupting)
    with pytest.raises(KeyboardInterrupt):
        worthit_flows.learning_curve(noisy_plane(150, 2), "y", repeats=1)
    result = worthit_flows.learning_curve(noisy_plane(150, 2), "y", repeats=1)
    assert len(trained) == len(result.points) + 1 == len(set(trained)) + 1
    assert "resumed" in [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    ("rows", "options", "error", "message"),
    [
        (15, {}, InputError, "at least 21 training rows"),
        (200, {"optimizer": "sgd:lr=0.1,0.2"}, InputError, "use compare"),
        (200, {"forecast": [2]}, InputError, "the curve starts at"),
        (200, {"optimizer": "batch:lr=50"}, WorthitError, "Try --optimizer batch:lr="),
    ],
)
def test_a_curve_that_cannot_be_drawn_says_why(workspace, rows, options, error, message):
    with pytest.raises(error, match=message):
        worthit_flows.learning_curve(noisy_plane(rows, 2), "y", **options)
