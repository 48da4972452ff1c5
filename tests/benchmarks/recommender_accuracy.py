"""RMSE and NDCG@10 of the default recommender on the public sets, beside popularity and the peers."""

import numpy as np
import polars as pl
from harness import parser, print_header, print_row
from recommender_peers import implicit_lists, public_split, rating_peers
from scipy.io import loadmat
from scipy.optimize import approx_fprime

from worthit import registry
from worthit.recommending import evaluate, fit_recommender
from worthit.training import ArraySource, Batch, Objective

LIKED = {"ml-100k": 4, "ml-1m": 4, "movietweetings": 8}


def ndcg(lists, test, liked):
    """Stated plainly, and so also a check on worthit's own figure."""
    relevant = test.frame().filter(pl.col("rating") >= liked).group_by("user").agg("item")
    discounts = 1 / np.log2(np.arange(2, 12))
    return np.mean(
        [
            sum(gain for item, gain in zip(lists.get(user, ()), discounts, strict=False) if item in items)
            / discounts[: len(items)].sum()
            for user, items in relevant.rows()
        ]
    )


def lists_of(model, users, by):
    return dict(model.top(users, by=by).group_by("user").agg("item").rows())


def course_costs(data):
    """J on the first 4 users, 5 films and 3 features of Andrew Ng's exercise, at λ = 0 and 1.5."""
    given = {
        key: value
        for file in sorted((data / "ratings/coursera-ex8").glob("*.mat"))
        for key, value in loadmat(file).items()
    }
    rated = given["R"][:5, :4].T > 0
    batch = Batch(np.argwhere(rated) + np.array([0, 4]), given["Y"][:5, :4].T[rated].astype(float))
    parameters = np.vstack([given["Theta"][:4, :3], given["X"][:5, :3]]).ravel()
    for reg in (0, 1.5):
        objective = Objective(registry.create("model", f"factorization:rank=3:reg={reg}"), ArraySource(batch))
        cost, gradient = objective(parameters)
        gap = np.abs(gradient - approx_fprime(parameters, lambda point, f=objective: f(point)[0])).max()
        print(
            f"The course's J at λ = {reg}: {cost * len(batch):.6f}; gradient within {gap:.0e} of differences."
        )
    print()


def main():
    options = parser(__doc__)
    options.add_argument("--peers", nargs="*", default=[], choices=[*rating_peers(), "implicit"])
    options.add_argument(
        "--sets", nargs="*", default=["u1", "u2", "u3", "u4", "u5", "ml-1m", "movietweetings"]
    )
    arguments = options.parse_args()
    course_costs(arguments.data)
    rmse_peers = {name: peer for name, peer in rating_peers().items() if name in arguments.peers}
    with_implicit = "implicit" in arguments.peers
    titles = [f"{name} RMSE" for name in ("worthit", *rmse_peers)]
    print_header("set", *titles, "NDCG", "by rating", "popularity", *["implicit"] * with_implicit)
    folds = []
    for name in arguments.sets:
        train, test = public_split(arguments.data, name)
        liked = LIKED.get(name, LIKED["ml-100k"])
        model = fit_recommender(train)
        row = [evaluate(model, test).metrics["rmse"], *(peer(train, test)[1] for peer in rmse_peers.values())]
        row += [
            ndcg(lists_of(model, test.user_ids, by), test, liked) for by in ("likely", "rating", "popularity")
        ]
        row += [ndcg(implicit_lists(train), test, liked)] if with_implicit else []
        print_row(name, *(f"{value:.4f}" for value in row))
        folds += [row] if name.startswith("u") else []
    if len(folds) > 1:
        print_row("ml-100k, mean", *(f"{value:.4f}" for value in np.mean(folds, axis=0)))


if __name__ == "__main__":
    main()
