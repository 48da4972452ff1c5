"""What every check has to do."""

import copy
import re
from numbers import Real
from typing import Any

from worthit.analysis import EVIDENCE_KINDS, VERDICTS, Check
from worthit.findings import Finding
from worthit.testing.evidence import examples_of
from worthit.testing.kit import NotApplicableError, require


def reads_a_known_kind_of_evidence(check: Check) -> None:
    kind = getattr(check, "reads", None)
    require(kind in EVIDENCE_KINDS, f"reads must be one of {', '.join(EVIDENCE_KINDS)}, but is {kind!r}")


def copes_with_any_evidence(check: Check) -> None:
    for label, evidence in _examples(check).items():
        try:
            _findings(check, evidence)
        except Exception as error:
            require(False, f"it threw on {label}: {type(error).__name__}: {error}")


def findings_are_well_formed(check: Check) -> None:
    for evidence in _examples(check).values():
        for finding in _findings(check, evidence):
            require(isinstance(finding, Finding), f"{finding!r} is not a worthit.Finding")
            require(
                re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", finding.code),
                f"the code {finding.code!r} must be lower-case words joined by hyphens, the same on every run",
            )
            require(finding.message.strip(), f"{finding.code} has no message")
            for key, value in finding.evidence.items():
                require(isinstance(value, Real | str), f"the evidence {key!r} must be a number or text")


def same_evidence_gives_the_same_findings(check: Check) -> None:
    for label, evidence in _examples(check).items():
        first, second = (repr(_findings(check, copy.deepcopy(evidence))) for _ in range(2))
        require(first == second, f"two readings of {label} differ")


def leaves_the_evidence_as_it_is(check: Check) -> None:
    for label, evidence in _examples(check).items():
        before = repr(evidence)
        _findings(check, evidence)
        require(repr(evidence) == before, f"it changed {label}, which other checks read too")


def never_calls_a_worse_run_converged(check: Check) -> None:
    if getattr(check, "reads", None) != "trial":
        raise NotApplicableError("it does not read trials")
    for label, trial in _examples(check).items():
        verdicts = [finding.code for finding in _findings(check, trial) if finding.code in VERDICTS]
        require(len(verdicts) <= 1, f"it gave {label} several verdicts: {', '.join(verdicts)}")
        if not trial.history.train_loss[-1] <= trial.history.train_loss[0]:
            require(verdicts != ["converged"], f"it called {label} converged")


def _examples(check: Check) -> dict[str, Any]:
    if getattr(check, "reads", None) not in EVIDENCE_KINDS:
        raise NotApplicableError("it reads no known kind of evidence")
    return examples_of(check.reads)


def _findings(check: Check, evidence: object) -> list[Finding]:
    return list(check.check(evidence) or ())
