"""The errors that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class WorthitError(Exception):
    """A failure whose message says all there is to say. Commands print it and exit with 1."""


class InputError(WorthitError, ValueError):
    """A file, name or option that cannot be used. Commands print it and exit with 2; nothing retries it."""


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest valid ones first."""
    by_folded = {choice.casefold(): choice for choice in valid}
    nearest = [by_folded[match] for match in get_close_matches(name.casefold(), by_folded, n=3, cutoff=0.5)]
    choices = list(by_folded.values())
    listed = ", ".join(choices[:30]) + (f" and {len(choices) - 30} more" if len(choices) > 30 else "")
    suggestion = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
    valid_ones = f"Choose from: {listed}." if choices else "There are none."
    return InputError(f"Unknown {what} {name!r}.{suggestion} {valid_ones}")


def missing_extra(feature: str, extra: str) -> InputError:
    """The error for a feature whose optional dependencies are not installed."""
    from importlib.metadata import requires

    # Its packages are named, since there may be no checkout, and on a package index the name worthit is not ours.
    listed = (line.partition(";") for line in requires("worthit") or ())
    packages = [
        f'"{package.strip()}"'
        for package, _, marker in listed
        if extra in marker.replace("'", '"').split('"')
    ]
    wanted = " ".join(packages) or f'".[{extra}]"'
    return InputError(f"{feature} needs the [{extra}] extra. Run: pip install {wanted}")
