"""Top-N lists from a registered model. It needs no Prefect, so that the command answers at once."""

from collections.abc import Iterable
from typing import Any

from worthit import recommending
from worthit.errors import InputError
from worthit.findings import Finding


def require_users(user: Any, everyone: bool, ratings: Any, rated: Iterable[str]) -> list[Any]:
    users = [user] if isinstance(user, str | int) else list(user)
    if (users and everyone) or not (users or everyone or ratings is not None):
        raise InputError("Say whose lists you want: either --user ID or --all.")
    if rated and len(users) != 1:
        raise InputError("--rated gives the ratings of one user. Name that one with --user.")
    return users


def top_lists(
    model: Any,
    *,
    user: Any,
    everyone: bool,
    n: int,
    by: str | None,
    repeats: bool,
    exclude: Any,
    only: Any,
    ratings: Any,
    rated: Iterable[str],
    read: Any,
) -> tuple[Any, list[Finding]]:
    """The lists as a data frame, and what the user should know of them."""
    users, findings = require_users(user, everyone, ratings, rated), []
    if ratings is not None:
        model = model.fold_in(ratings, read)
    if rated:
        model = model.fold_in(recommending.parse_ratings(users[0], list(rated), model.scale is not None))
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
    whose = None if everyone else users or model.folded.ids
    return model.top(whose, n, by, repeats=repeats, exclude=exclude, only=only), findings
