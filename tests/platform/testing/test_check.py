import itertools
from dataclasses import dataclass
from typing import ClassVar

import pytest

from worthit import Finding, registry
from worthit.scaffold.examples.check import MyPlugin
from worthit.testing import check_plugin, parametrize_with_checks

BUILT_IN = [plugin.name for plugin in registry.available("check") if plugin.package == "worthit"]
_counter = itertools.count()


@parametrize_with_checks("check", *BUILT_IN, MyPlugin)
def test_built_ins_and_the_scaffold_conform(plugin, check):
    check(plugin)


@pytest.mark.parametrize(
    ("caught_by", "kind", "body"),
    [
        ("reads_a_known_kind_of_evidence", "trials", lambda trial: []),
        ("copes_with_any_evidence", "trial", lambda trial: [] if trial.history.validation_loss[-1] else []),  # noqa: RUF034
        ("copes_with_any_evidence", "stream", lambda stream: [Finding("end", str(stream.windows[-1].end))]),
        ("findings_are_well_formed", "sweep", lambda sweep: [Finding("Bad Code", "Text.")]),
        (
            "findings_are_well_formed",
            "ceiling",
            lambda found: [Finding("rows", "Text.", "", {"all": found.stages})],
        ),
        ("same_evidence_gives_the_same_findings", "sweep", lambda sweep: [Finding("n", str(next(_counter)))]),
        ("leaves_the_evidence_as_it_is", "learning-curve", lambda curve: curve.points.reverse()),
        ("never_calls_a_worse_run_converged", "trial", lambda trial: [Finding("converged", "It is flat.")]),
    ],
)
def test_a_wrong_check_is_caught(caught_by, kind, body):
    @dataclass(frozen=True)
    class Wrong:
        name: ClassVar[str] = "wrong"
        reads: ClassVar[str] = kind

        def check(self, evidence):
            return body(evidence)

    assert caught_by in [
        outcome.check for outcome in check_plugin("check", Wrong) if outcome.status == "failed"
    ]
