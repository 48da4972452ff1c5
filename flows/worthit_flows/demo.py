"""The steps of `worthit demo`.

A step writes its files into the folder that it is given, and returns the arguments of one command. Its docstring
is the heading that the user sees.
"""

from pathlib import Path


def advise(folder: Path) -> list[object]:
    """What is worth doing next? (569 real biopsies: Wolberg, Street and Mangasarian, shipped with scikit-learn)"""
    prices = ["--cost-per-example", 40, "--point-worth", 2000]
    return ["advise", _write_biopsies(folder), "--target", "diagnosis", *prices, "--budget", "5s"]


def compare_optimizers(folder: Path) -> list[object]:
    """Which optimizer should I use?"""
    optimizers = ["batch", "sgd", "minibatch:batch_size=10,100", "lbfgs"]
    sweep = [word for spec in optimizers for word in ("--optimizer", spec)]
    return ["compare", _write_biopsies(folder), "--target", "diagnosis", *sweep, "--name", "demo-biopsies"]


def predict(folder: Path) -> list[object]:
    """What does the best model say of three rows?"""
    return ["predict", "demo-biopsies", folder / "new_biopsies.csv"]


def compare_recommenders(folder: Path) -> list[object]:
    """Which recommender is best? (20,000 generated ratings of made-up films)"""
    from worthit.recommending import generate_ratings

    ratings, films = folder / "generated-ratings.csv", folder / "generated-films.csv"
    for frame, file in zip(generate_ratings(600, 300, 20_000), (ratings, films), strict=True):
        frame.write_csv(file)
    sweep = [word for name in ("bayesian", "als", "content") for word in ("--recommender", name)]
    return ["recommender", "compare", ratings, "--items", films, *sweep, "--name", "demo-films"]


def recommend(folder: Path) -> list[object]:
    """What should generated user 1 watch next?"""
    return ["recommender", "top", "demo-films", "--user", 1, "-n", 3]


def find_the_weakest_stage(folder: Path) -> list[object]:
    """Which stage of photo OCR deserves the work? (12 generated scenes, not real photos)"""
    from worthit import registry
    from worthit_flows.ocr_learning.pictures import write_rendered

    scenes = folder / "generated-scenes"
    write_rendered(registry.create("pipeline", "classic"), "scenes", 12, None, 0, scenes)
    return ["ceiling", scenes, "--pipeline", "classic"]


def learn_from_a_stream(folder: Path) -> list[object]:
    """Does a model that learns event by event follow a change in preferences? (30,000 generated clicks)"""
    from worthit.online import generate_clicks

    generate_clicks(30_000).write_csv(clicks := folder / "generated-clicks.csv")
    return ["online", clicks, "--target", "click", "--cross", "city*item", "--name", "demo-clicks"]


def _write_biopsies(folder: Path) -> Path:
    from sklearn.datasets import load_breast_cancer

    biopsies, file = load_breast_cancer(as_frame=True), folder / "biopsies.csv"
    biopsies.data.assign(diagnosis=biopsies.target_names[biopsies.target]).to_csv(file, index=False)
    biopsies.data.iloc[[0, 19, 40]].to_csv(folder / "new_biopsies.csv", index=False)
    return file


STEPS = [
    advise,
    compare_optimizers,
    predict,
    compare_recommenders,
    recommend,
    learn_from_a_stream,
    find_the_weakest_stage,
]
