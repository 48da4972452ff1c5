"""What the registry says of its models, as plain records."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from worthit.errors import InputError

CHAMPION = "champion"


def check_name(name: str) -> None:
    """Refuses, before any training, a name that the registry or a `models:/` URI could not hold."""
    if not 0 < len(name) <= 200 or re.search(r"[/\\:@?#%\x00-\x1f]|^[\s.]|\s$", name):
        raise InputError(
            f"{name!r} cannot name a model. Use 1 to 200 characters, none of / \\ : @ ? # %, "
            "with no dot at the start and no space at either end."
        )


@dataclass(frozen=True)
class Registration:
    """A new version, and whether it became champion. A `doubtful` one did so only by being the first."""

    name: str
    version: int
    promoted: bool
    champion: int
    reason: str
    numbers: dict[str, float] = field(default_factory=dict)
    doubtful: bool = False
    # The champion against which it was judged.
    previous: int | None = None

    def __str__(self) -> str:
        outcome = (
            "is the champion"
            if self.promoted
            else f"is registered, but version {self.champion} stays champion"
        )
        return f"{self.name} version {self.version} {outcome}: {self.reason}."


@dataclass(frozen=True)
class Version:
    """One version of a named model."""

    name: str
    version: int
    champion: bool
    kind: str
    created: datetime
    run_id: str
    note: str


@dataclass(frozen=True)
class NamedModel:
    """A name in the registry, with the numbers of its champion and its latest version."""

    name: str
    kind: str
    champion: int | None
    latest: int | None
    updated: datetime

    @classmethod
    def of(cls, registered: Any) -> "NamedModel":
        latest = max(registered.latest_versions, key=lambda version: int(version.version), default=None)
        return cls(
            registered.name,
            latest.tags.get("worthit.kind", "") if latest else "",
            int(registered.aliases[CHAMPION]) if CHAMPION in registered.aliases else None,
            int(latest.version) if latest else None,
            datetime.fromtimestamp(registered.last_updated_timestamp / 1000, UTC),
        )
