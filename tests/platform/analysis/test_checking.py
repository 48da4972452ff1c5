import math
import sys
from dataclasses import dataclass
from typing import ClassVar

import pytest

from worthit import Finding, InputError, analysis, registry
from worthit.training import History

FALLING = History(examples=list(range(20)), train_loss=[0.1 + 0.5**point for point in range(20)])


@pytest.fixture
def add_check():
    def add(body, kind="trial"):
        @dataclass(frozen=True)
        class Added:
            name: ClassVar[str] = "added"
            reads: ClassVar[str] = kind

            def check(self, evidence):
                return body(evidence)

        registry.register("check", Added)

    yield add
    registry.reset()


@pytest.mark.parametrize(
    "body",
    [
        lambda trial: 1 / 0,
        lambda trial: sys.exit(3),
        lambda trial: ["only text"],
        lambda trial: [Finding("odd", "Its evidence cannot be stored.", evidence={"it": object()})],
    ],
)
def test_a_broken_check_becomes_a_finding_and_the_verdict_stands(add_check, body):
    add_check(body)
    judgement = analysis.judge(FALLING)
    assert judgement.verdict == "converged"
    assert [finding.code for finding in judgement.findings] == ["converged", "check-failed"]
    assert "'added'" in judgement.findings[1].message


def test_a_check_reads_only_its_own_kind(add_check):
    add_check(lambda sweep: [Finding("seen", f"{len(sweep.points)} points")], "sweep")
    assert [finding.code for finding in analysis.judge(FALLING).findings] == ["converged"]
    assert [finding.message for finding in analysis.judge_sweep([])] == ["0 points"]


def test_the_worst_verdict_stands(add_check):
    add_check(lambda trial: [Finding("stalled", "By my measure it is stuck.")])
    judgement = analysis.judge(FALLING)
    assert (judgement.verdict, judgement.findings[0].code) == ("stalled", "stalled")


def test_a_run_that_blew_up_is_diverged_even_with_the_check_switched_off(monkeypatch):
    monkeypatch.setenv("WORTHIT_DISABLE_PLUGINS", "convergence")
    assert analysis.judge(History(examples=[0, 1], train_loss=[1.0, math.nan])).verdict == "diverged"
    assert analysis.judge(FALLING).verdict == "improving"


def test_a_mistyped_kind_is_refused():
    with pytest.raises(InputError, match="Did you mean 'stream'"):
        analysis.run_checks("streams", None)
