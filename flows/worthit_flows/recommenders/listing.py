"""Top-N lists from a registered model. It needs no Prefect, so that the command answers at once."""

from typing import Any

from worthit import recommending
from worthit.findings import Finding
from worthit_flows.options import ListOptions


def top_lists(model: Any, options: ListOptions) -> tuple[Any, list[Finding]]:
    """The lists as a data frame, and what the user should know of them."""
    users, exclude, findings = options.users(), options.exclude, []
    if options.ratings is not None:
        model = model.fold_in(options.ratings, options.read)
    if options.rated:
        model = model.fold_in(recommending.parse_ratings(users[0], options.rated, model.scale is not None))
    if exclude is not None:
        known = model.catalogue.ids
        exclude = recommending.read_item_ids(exclude, known)
        if len(exclude) and (recommending.positions(exclude, known) < 0).all():
            message = (
                f"Nothing was excluded: the model knows no item {exclude[0]!r}, nor any other of --exclude."
            )
            findings.append(
                Finding("nothing-excluded", message, f"Check the ids. The model's are like {known[0]!r}.")
            )
    whose = None if options.everyone else users or model.folded.ids
    lists = model.top(
        whose, options.n, options.by, repeats=options.repeats, exclude=exclude, only=options.only
    )
    return lists, findings
