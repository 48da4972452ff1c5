"""The public splits, and the peer libraries. Each peer returns its seconds of fitting and its test RMSE."""

import os
import time
import warnings
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from worthit.recommending import load_problem, read_ratings

THREADS = os.cpu_count()


def public_split(data, name):
    folder = data / "ratings"
    if name.startswith("u"):
        return [read_ratings(folder / "ml-100k" / f"{name}.{part}").ratings for part in ("base", "test")]
    file, share = {
        "ml-1m": ("ml-1m/ratings.csv.gz", 0.1),
        "movietweetings": ("movietweetings-100k/ratings.dat", 0.2),
    }[name]
    problem = load_problem(folder / file, validation=share, split="random")
    return problem.train, problem.validation


def rating_peers():
    return {
        "surprise": surprise_svd,
        "cornac": partial(cornac_mf, k=32, max_iter=20, learning_rate=0.01, lambda_reg=0.03),
        "cmfrec": cmfrec_als,
        "myfm": myfm_gibbs,
    }


def surprise_svd(train, test):
    import surprise

    frame = train.frame().select("user", "item", "rating").to_pandas()
    scale = train.values.min(), train.values.max()
    ready = surprise.Dataset.load_from_df(frame, surprise.Reader(rating_scale=scale)).build_full_trainset()
    model = surprise.SVD(random_state=0)
    seconds = _timed(model.fit, ready)
    return seconds, _rmse(
        [model.predict(user, item).est for user, item, *_ in test.frame().rows()], train, test
    )


def cornac_mf(train, test, **settings):
    import cornac

    ready = cornac.data.Dataset(
        train.n_users,
        train.n_items,
        {number: number for number in range(train.n_users)},
        {number: number for number in range(train.n_items)},
        (train.users.astype(np.int64), train.items.astype(np.int64), train.values),
    )
    # Given a seed, Cornac uses one thread.
    model = cornac.models.MF(num_threads=THREADS, **settings)
    seconds = _timed(model.fit, ready)
    users, items = _numbers(train, test)
    known_user, known_item = users < train.n_users, items < train.n_items
    users, items = users * known_user, items * known_item
    predictions = model.global_mean + model.u_biases[users] * known_user + model.i_biases[items] * known_item
    predictions += np.sum(model.u_factors[users] * model.i_factors[items], axis=1) * (known_user & known_item)
    return seconds, _rmse(predictions, train, test)


def cmfrec_als(train, test, **settings):
    import cmfrec

    settings = {"k": 32, "lambda_": 15.0, "niter": 10} | settings
    model = cmfrec.CMF(
        use_float=True, precompute_for_predictions=False, nthreads=THREADS, verbose=False, **settings
    )
    seconds = _timed(model.fit, sparse.coo_matrix((train.values, (train.users, train.items))))
    users, items = _numbers(train, test)
    predictions = model.predict(
        np.where(users < train.n_users, users, -1), np.where(items < train.n_items, items, -1)
    )
    return seconds, _rmse(predictions, train, test)


def myfm_gibbs(train, test, rank=16, iterations=100):
    """With what each user rated and who rated each item as features, as in myFM's own MovieLens examples."""
    import myfm

    seen = sparse.csr_matrix(
        (np.ones(len(train)), (train.users, train.items)), (train.n_users + 1, train.n_items + 1)
    )

    def side(matrix):
        scaled = sparse.diags(np.maximum(matrix.getnnz(axis=1), 1) ** -0.5) @ matrix
        return sparse.hstack([sparse.eye(matrix.shape[0]), scaled], format="csr")

    def blocks(users, items):
        return [
            myfm.RelationBlock(users.tolist(), side(seen)),
            myfm.RelationBlock(items.tolist(), side(seen.T.tocsr())),
        ]

    model = myfm.MyFMRegressor(rank=rank, random_seed=0)
    seconds = _timed(
        model.fit,
        None,
        train.values,
        X_rel=blocks(train.users, train.items),
        n_iter=iterations,
        n_kept_samples=iterations - 5,
        group_shapes=[*seen.shape, *seen.shape[::-1]],
        callback=lambda *_: (False, None),
    )
    return seconds, _rmse(model.predict(None, X_rel=blocks(*_numbers(train, test))), train, test)


def implicit_model(train, factors=32):
    """The fitted model, and the matrix of what each user has seen."""
    import implicit

    seen = sparse.csr_matrix((np.ones(len(train), np.float32), (train.users, train.items)))
    with warnings.catch_warnings(action="ignore"):
        model = implicit.als.AlternatingLeastSquares(factors, regularization=10.0, alpha=2.0, random_state=0)
    model.fit(seen, show_progress=False)
    return model, seen


def implicit_lists(train):
    model, seen = implicit_model(train, factors=16)
    items, _ = model.recommend(np.arange(train.n_users), seen, N=10)
    return dict(zip(train.user_ids, np.array(train.item_ids.to_list())[items].tolist(), strict=True))


def _numbers(train, test):
    """The test pairs by their numbers in training. An unknown id gets the number after the last."""

    def numbers(ids, known):
        return ids.replace_strict(known, pl.Series(range(len(known))), default=len(known)).to_numpy()

    return numbers(test.user_ids, train.user_ids)[test.users], numbers(test.item_ids, train.item_ids)[
        test.items
    ]


def _timed(call, *arguments, **named):
    start = time.perf_counter()
    call(*arguments, **named)
    return time.perf_counter() - start


def _rmse(predictions, train, test):
    predictions = np.clip(
        np.nan_to_num(predictions, nan=train.values.mean()), train.values.min(), train.values.max()
    )
    return float(np.sqrt(np.mean((predictions - test.values) ** 2)))
