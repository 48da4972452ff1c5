"""On MovieLens 1M: the time to each peer's RMSE, and the time for everyone's top 10."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from harness import best_seconds, parser, print_header, print_row
from recommender_peers import cmfrec_als, cornac_mf, implicit_model, myfm_gibbs, public_split, surprise_svd
from threadpoolctl import threadpool_limits

from worthit import registry
from worthit.recommending import Factors, Training, TrainingSet, fit_recommender, top_by_factors

SWEEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 50, 100)
PEERS = {
    "surprise": {"SVD, defaults": surprise_svd},
    "cornac": {
        "MF k=10, 10 epochs": partial(cornac_mf, k=10, max_iter=10, learning_rate=0.02, lambda_reg=0.03),
        "MF k=16, 15 epochs": partial(cornac_mf, k=16, max_iter=15, learning_rate=0.02, lambda_reg=0.04),
        "MF k=32, 20 epochs": partial(cornac_mf, k=32, max_iter=20, learning_rate=0.01, lambda_reg=0.03),
    },
    "cmfrec": {
        "k=32, 10 sweeps": cmfrec_als,
        "k=16, 5 sweeps": partial(cmfrec_als, k=16, niter=5),
    },
    "myfm": {"rank 16, 100 draws": myfm_gibbs},
}


def time_to_rmse(train, test, peers):
    """The default run passes through the same models as a shorter one, so the shorter one is what is timed."""
    data = TrainingSet(train)

    @cache
    def rmse_after(sweeps):
        model = data.train(
            registry.create("recommender", f"bayesian:epochs={sweeps}"), Training(), likely=False
        )
        predictions = model.predict(test.frame())["prediction"].to_numpy()
        return np.sqrt(np.mean((predictions - test.values) ** 2))

    def fit(sweeps):
        # A fresh copy, so that standardising and grouping the ratings are timed too.
        registry.create("recommender", f"bayesian:epochs={sweeps}").fit(
            TrainingSet(replace(train)).ratings, Training()
        )

    print_header("peer", "its RMSE", "its seconds", "worthit's sweeps", "RMSE", "seconds", "times faster")
    for library in peers:
        for setting, peer in PEERS[library].items():
            seconds, rmse = min(peer(train, test) for _ in range(3 if library in ("cornac", "cmfrec") else 1))
            sweeps = next((sweeps for sweeps in SWEEPS if rmse_after(sweeps) <= rmse), SWEEPS[-1])
            (ours,) = best_seconds(partial(fit, sweeps))
            cells = (
                f"{rmse:.4f}",
                f"{seconds:.2f}",
                sweeps,
                f"{rmse_after(sweeps):.4f}",
                f"{ours:.3f}",
                f"{seconds / ours:.1f}",
            )
            print_row(f"{library}: {setting}", *cells)


def time_for_lists(train):
    """Both rank the same factors, and leave out what was seen."""
    with threadpool_limits(1, "blas"):
        peer, seen = implicit_model(train)
    factors = Factors.ridge(peer.user_factors, peer.item_factors, np.zeros(train.n_items, np.float32), 1.0)
    users, model = np.arange(train.n_users), fit_recommender(train)
    theirs = partial(peer.recommend, users, seen, N=10)
    ours = partial(top_by_factors, factors, users, train.by_user, 10)
    assert (theirs()[0] == ours()[0]).mean() > 0.999
    with threadpool_limits(1, "blas"):
        (single,) = best_seconds(theirs, repeats=5)
    (threaded,) = best_seconds(theirs, repeats=5)
    print_header("top 10 for all users", "seconds", "times faster than implicit")
    print_row("implicit", f"{min(single, threaded):.4f}", 1)
    calls = {
        "worthit, from the same factors": ours,
        "worthit, by rating, as a table of ids": partial(model.top, by="rating"),
        "worthit, default ranker, as a table of ids": model.top,
    }
    for name, call in calls.items():
        (seconds,) = best_seconds(call, repeats=10)
        print_row(name, f"{seconds:.4f}", f"{min(single, threaded) / seconds:.1f}")
    print(
        f"\nThe whole default fit takes {best_seconds(partial(fit_recommender, train), repeats=1)[0]:.2f} s."
    )


def main():
    options = parser(__doc__)
    options.add_argument("--peers", nargs="*", default=[*PEERS, "implicit"], choices=[*PEERS, "implicit"])
    arguments = options.parse_args()
    train, test = public_split(arguments.data, "ml-1m")
    if peers := [peer for peer in arguments.peers if peer in PEERS]:
        time_to_rmse(train, test, peers)
    if "implicit" in arguments.peers:
        time_for_lists(train)


if __name__ == "__main__":
    main()
