"""The contract of a `check` plugin, and the function that runs them."""

import json
from collections.abc import Iterable
from typing import Any, ClassVar, Protocol

from worthit import registry
from worthit.errors import unknown
from worthit.findings import Finding
from worthit.storage import to_jsonable

EVIDENCE_KINDS = ("trial", "sweep", "learning-curve", "ceiling", "stream")


class Check(Protocol):
    """A `check` plugin: `reads` names one of `EVIDENCE_KINDS`, and `check` is given evidence of that kind."""

    name: ClassVar[str]
    reads: ClassVar[str]

    def check(self, evidence: Any, /) -> Iterable[Finding]: ...


def run_checks(kind: str, evidence: object) -> list[Finding]:
    """The findings of every check that reads this kind of evidence. One that throws becomes a finding itself."""
    if kind not in EVIDENCE_KINDS:
        raise unknown("kind of evidence", kind, EVIDENCE_KINDS)
    findings = []
    for plugin in registry.available("check"):
        try:
            findings += _findings_of(plugin.cls(), kind, evidence)
        except (Exception, SystemExit) as error:
            findings.append(
                Finding(
                    "check-failed",
                    f"The check {plugin.name!r} of {plugin.package} failed: {type(error).__name__}: {error}",
                    f"Run `worthit plugins check {plugin.name}`, or switch it off with "
                    f"WORTHIT_DISABLE_PLUGINS={plugin.name}.",
                    {"check": plugin.name},
                )
            )
    return findings


def _findings_of(check: Check, kind: str, evidence: object) -> list[Finding]:
    if check.reads not in EVIDENCE_KINDS:
        raise unknown("kind of evidence", check.reads, EVIDENCE_KINDS)
    if check.reads != kind:
        return []
    findings = list(check.check(evidence) or ())
    for finding in findings:
        if not isinstance(finding, Finding):
            raise TypeError(f"it returned {finding!r}, which is not a worthit.Finding")
        # What cannot be written down would fail the run later, when its result is stored.
        json.dumps(to_jsonable(finding))
    return findings
