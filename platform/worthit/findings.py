"""What a run has to tell its user."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Finding:
    """One observation: a stable code, a sentence, the numbers behind it, and what to do next."""

    code: str
    message: str
    action: str = ""
    evidence: Mapping[str, float | str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.message} {self.action}".strip()
