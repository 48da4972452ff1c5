"""How close the untuned optimizers come to an exact solver on real tables, and to certified coefficients."""

import re
import time
import warnings

import numpy as np
from advice_tables import TABLES, RealTable
from harness import parser, print_header, print_row
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from worthit import Classifier, Regressor, registry
from worthit.data import load_dataset
from worthit.training import Objective, default_model, fit

MORE_TABLES = [
    RealTable("Titanic, with text", "titanic/train.csv", "Survived"),
    RealTable("Red wine, as classes", "wine_quality/winequality-red.csv", "quality", task="classification"),
    RealTable("ex1data1", "coursera/ex1data1.txt", "2"),
    RealTable("ex1data2", "coursera/ex1data2.txt", "3"),
    RealTable("ex2data1", "coursera/ex2data1.txt", "3"),
    RealTable("ex2data2", "coursera/ex2data2.txt", "3"),
]
COURSE = {
    "ex1data1": (-3.895781, 1.193034),
    "ex1data2": (89597.9095, 139.210674, -8738.019112),
    "ex2data1": (-25.161334, 0.206232, 0.201472),
}
NIST_DEGREES = {"Norris": 1, "Pontius": 2, "Longley": 1, "Filip": 10} | {
    f"Wampler{n}": 5 for n in range(1, 6)
}


def exact_parameters(source, batch):
    X = batch.X.astype(np.float64)
    if source.n_classes:
        peer = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=1000)
    else:
        peer = Ridge(solver="lsqr" if sparse.issparse(X) else "svd", tol=1e-12)
    peer.fit(X, batch.y)
    return np.column_stack([np.atleast_2d(peer.coef_), peer.intercept_]).ravel()


def intercept_only_loss(source, batch):
    if not source.n_classes:
        return batch.y.var() / 2
    shares = np.bincount(batch.y.astype(int)) / len(batch)
    return -shares @ np.log(shares)


def real_tables(folder, optimizers):
    print(
        "Gap to scikit-learn's optimum, as a share of the way from the intercept-only model (milliseconds)\n"
    )
    print_header("Table", "Rows × features", *optimizers)
    for table in [*TABLES, *MORE_TABLES]:
        frame, target = table.frame(folder)
        source = load_dataset(frame, target, drop=table.drop, task=table.task, validation=0).train
        model = registry.create("model", default_model(source.n_classes))
        objective = Objective(model, source)
        optimum = objective(exact_parameters(source, objective.sample))[0]
        way, cells = intercept_only_loss(source, objective.sample) - optimum, []
        for optimizer in optimizers:
            fit(model, optimizer, source, epochs=1)
            started = time.process_time()
            parameters = fit(model, optimizer, source, curves=False).parameters
            cpu = (time.process_time() - started) * 1e3
            cells.append(f"{max(objective(parameters)[0] - optimum, 0) / way:.1e} ({cpu:,.0f})")
        layout = " sparse" * objective.sample.is_sparse
        print_row(table.name, f"{source.n_rows:,} × {source.n_features:,}{layout}", *cells)


def digits(found, certified):
    return f"{-np.log10(max(np.abs(found / certified - 1).max(), 1e-15)):.1f}"


def known_coefficients(folder):
    print("\nCorrect digits of the worst coefficient, with l2=0\n")
    print_header("Set", "worthit", "lstsq on scaled columns")
    for name, listed in COURSE.items():
        rows = np.loadtxt(folder / "tabular/coursera" / f"{name}.txt", delimiter=",")
        fitted = (Classifier if name.startswith("ex2") else Regressor)(l2=0).fit(rows[:, :-1], rows[:, -1])
        print_row(name, digits(np.append(fitted.intercept_, fitted.coef_), np.array(listed)), "")
    for name, degree in NIST_DEGREES.items():
        file = folder / "tabular/nist_strd" / f"{name}.dat"
        certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)", file.read_text(), re.MULTILINE), float)
        rows = np.loadtxt(file, skiprows=60)
        X, y = rows[:, 1:] ** np.arange(1, degree + 1), rows[:, 0]
        fitted, design = Regressor(l2=0).fit(X, y), np.column_stack([np.ones(len(X)), X])
        lengths = np.linalg.norm(design, axis=0)
        peer = np.linalg.lstsq(design / lengths, y)[0] / lengths
        print_row(
            name, digits(np.append(fitted.intercept_, fitted.coef_), certified), digits(peer, certified)
        )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("optimizers", nargs="*", default=["auto", "lbfgs", "sgd", "minibatch", "batch"])
    given = options.parse_args()
    warnings.simplefilter("ignore")
    real_tables(given.data, given.optimizers)
    known_coefficients(given.data)
