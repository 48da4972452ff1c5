"""A backtest on a real shop's order lines: what `fit` reports, and what its model then gets in the next 30 days."""

from datetime import timedelta

import numpy as np
import polars as pl
from harness import parser, print_header, print_row

from worthit.experiments import TrialContext
from worthit.recommending import RatingsTask, load_problem, plan_trials

MONTH = timedelta(days=30)


def ndcg(model, bought, repeats):
    """Stated plainly, and so also a check on worthit's own figure."""
    lists = dict(model.top(bought["user"], repeats=repeats).group_by("user").agg("item").rows())
    discounts = 1 / np.log2(np.arange(2, 12))
    return np.mean(
        [
            np.isin(lists[user], items) @ discounts / discounts[: len(items)].sum()
            for user, items in bought.group_by("user").agg("item").rows()
        ]
    )


def purchases(lines):
    sold = lines.filter(pl.col("Quantity").cast(int) > 0)
    return sold.select(user="CustomerID", item="StockCode").drop_nulls().unique()


def main():
    options = parser(__doc__)
    options.add_argument("--months", type=int, nargs="*", default=[3, 2, 1], help="counted back from the end")
    arguments = options.parse_args()
    lines = pl.read_csv(arguments.data / "ratings/online_retail/purchases.csv.gz", infer_schema=False)
    times = lines["InvoiceDate"].str.to_datetime()
    print_header("month from", "recommender", "new items", "reported", "with repeats", "reported")
    for months in arguments.months:
        cut = times.max() - months * MONTH
        past = lines.filter(times <= cut)
        before = purchases(past)
        bought = purchases(lines.filter((times > cut) & (times <= cut + MONTH))).join(before, "user", "semi")
        new = bought.join(before, ["user", "item"], "anti")
        task = RatingsTask(load_problem(past))
        for trial in plan_trials(["neighbours", "best-sellers", "buy-again"], None, None, task.problem.whole):
            result = task.fit(trial, TrialContext())
            model, reported = task.model(trial, result, TrialContext()), result.metrics
            figures = (
                ndcg(model, new, False),
                reported["ndcg"],
                ndcg(model, bought, True),
                reported["ndcg_repeats"],
            )
            print_row(cut.date(), trial.name, *(f"{figure:.3f}" for figure in figures))


if __name__ == "__main__":
    main()
