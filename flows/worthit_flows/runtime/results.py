"""What a flow returns."""

import html
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from worthit import reporting
from worthit.findings import Finding
from worthit.reporting import Table
from worthit.storage import to_jsonable

if TYPE_CHECKING:
    from worthit.tracking import Registration


@dataclass(kw_only=True)
class FlowResult:
    """Subclass it with a flow's own fields; these are filled in when the flow ends.

    Every field is a key of the command's JSON, except those declared with `repr=False`.
    """

    flow_run_id: str = ""
    run_id: str = ""
    report: Path | None = None
    findings: list[Finding] = field(default_factory=list)
    registration: "Registration | None" = None

    def summary(self) -> str:
        """The answer in a sentence, for the terminal, `worthit runs` and Prefect."""
        return ""

    def table(self) -> Table | None:
        """What the terminal shows above the summary."""
        return None

    def screen(self) -> Iterable[tuple[str, bool]]:
        """Lines for the terminal, in place of the table, summary and findings, and whether each is bold."""
        return ()

    def _repr_html_(self) -> str:
        """A notebook shows the report, with its tables and plots."""
        if self.report and self.report.is_file():
            page = self.report.read_text(encoding="utf-8")
        else:
            short = reporting.Report(type(self).__name__, self.summary())
            if table := self.table():
                short.add_table("Result", table)
            short.add_findings(self.findings)
            page = short.html()
        # In a frame, the page's styles and script stay out of the notebook's.
        style = "width: 100%; height: 44rem; border: 0; resize: vertical"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'

    def to_json(self) -> dict[str, Any]:
        """A finding's `message` is all that the terminal shows of it, the action included."""
        findings = [{**to_jsonable(finding), "message": str(finding)} for finding in self.findings]
        return {"summary": self.summary(), **to_jsonable(self), "findings": findings}


@dataclass(kw_only=True)
class Unchanged(FlowResult):
    """Returned in place of a new result when nothing has changed. `earlier` is the JSON of the run that stands."""

    earlier: dict[str, Any]

    def summary(self) -> str:
        return "Data, options and plugin code are unchanged since the last run, so its result stands."

    def to_json(self) -> dict[str, Any]:
        own = {key: value for key, value in super().to_json().items() if key != "earlier"}
        return {**self.earlier, **own, "unchanged": True}
