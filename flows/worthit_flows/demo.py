"""The steps of `worthit demo`.

A step writes its files into the folder that it is given, and returns the arguments of one command. Its docstring
is the heading that the user sees.
"""

from pathlib import Path


def compare_optimizers(folder: Path) -> list[object]:
    """Which optimizer should I use? (569 real biopsies: Wolberg, Street and Mangasarian, shipped with scikit-learn)"""
    from sklearn.datasets import load_breast_cancer

    biopsies = load_breast_cancer(as_frame=True)
    biopsies.data.assign(diagnosis=biopsies.target_names[biopsies.target]).to_csv(
        folder / "biopsies.csv", index=False
    )
    biopsies.data.iloc[[0, 19, 40]].to_csv(folder / "new_biopsies.csv", index=False)
    optimizers = ["batch", "sgd", "minibatch:batch_size=10,100", "lbfgs"]
    sweep = [word for spec in optimizers for word in ("--optimizer", spec)]
    return ["compare", folder / "biopsies.csv", "--target", "diagnosis", *sweep, "--name", "demo-biopsies"]


def predict(folder: Path) -> list[object]:
    """What does the best model say of three rows?"""
    return ["predict", "demo-biopsies", folder / "new_biopsies.csv"]


def learning_curve(folder: Path) -> list[object]:
    """Would more biopsies be worth collecting, at 40 each?"""
    return ["learning-curve", folder / "biopsies.csv", "--target", "diagnosis", "--cost-per-example", 40]


STEPS = [
    compare_optimizers,
    predict,
    learning_curve,
]
