"""What checks that read `stream` are given."""

from collections.abc import Sequence
from dataclasses import dataclass

from worthit.online.windows import Window


@dataclass(frozen=True)
class StreamEvidence:
    """The windows of this call, after the last few of earlier calls. `new_from` events were learned before it."""

    classifying: bool
    windows: Sequence[Window]
    new_from: int = 0
