"""How close the default `train` ends to an exact solver on the same features, and to the course's own θ."""

import os
import tempfile

import harness
import numpy as np
from harness import print_header, print_row
from sklearn.linear_model import LogisticRegression, Ridge

from worthit.analysis import mean_loss
from worthit.data import load_dataset
from worthit_flows import train

TABLES = {
    "california_housing/housing.csv": "median_house_value",
    "titanic/train.csv": "Survived",
    "adult/adult.data": "15",
    "a9a/a9a": "label",
    "wine_quality/winequality-red.csv": "quality",
    "sms_spam/SMSSpamCollection": "1",
    "coursera/ex1data1.txt": "2",
    "coursera/ex1data2.txt": "3",
    "coursera/ex2data1.txt": "3",
    "coursera/ex2data2.txt": "3",
}
COURSE = {
    "coursera/ex1data1.txt": ("linear", [-3.895781, 1.193034]),
    "coursera/ex1data2.txt": ("linear", [89597.9095, 139.210674, -8738.019112]),
    "coursera/ex2data1.txt": ("logistic", [-25.161334, 0.206232, 0.201472]),
}


def exact_loss(dataset):
    """The training loss at the optimum of the same objective, by scikit-learn."""
    rows = dataset.train.batch
    if not dataset.classes:
        predictions = Ridge(alpha=1, tol=1e-12).fit(rows.X, rows.y).predict(rows.X)
    else:
        peer = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=1000)
        predictions = peer.fit(rows.X.astype(float), rows.y).predict_proba(rows.X)
    return mean_loss(rows, predictions) * dataset.train.loss_scale


def main():
    folder = harness.parser(__doc__).parse_args().data / "tabular"
    with tempfile.TemporaryDirectory() as os.environ["WORTHIT_HOME"]:
        print_header("table", "verdict", "training loss", "exact", "difference (at most 0.1%)")
        for name, target in TABLES.items():
            best = train(folder / name, target).runs[0]
            ours, exact = best.metrics["train_loss"], exact_loss(load_dataset(folder / name, target))
            print_row(name, best.verdict, f"{ours:.7g}", f"{exact:.7g}", f"{ours / exact - 1:+.5%}")
        print()
        print_header("table", "θ with no penalty", "largest relative error")
        for name, (model, listed) in COURSE.items():
            theta = list(
                train(folder / name, TABLES[name], model=f"{model}:l2=0", validation=0).coefficients.values()
            )
            print_row(name, np.round(theta, 6).tolist(), f"{np.abs(np.divide(theta, listed) - 1).max():.1e}")


if __name__ == "__main__":
    main()
