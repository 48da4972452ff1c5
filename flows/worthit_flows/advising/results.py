"""The answer of `advise`: on the screen, in MLflow and in the report."""

import shutil
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from worthit import advice, analysis, experiments
from worthit.findings import Finding
from worthit.reporting import Report, Table
from worthit_flows.runtime import FlowResult, current, progress, task

_WIDEST = 120
_TO_DO = "first", "worthwhile", "uncertain"
_STATUS_WORDS = {
    "first": "settle this first",
    "worthwhile": "worth doing",
    "uncertain": "may be worth doing",
    "not-worthwhile": "not worth doing",
    "unsized": "cannot be sized",
    "not-measured": "not measured",
}


@dataclass(kw_only=True)
class Advised(FlowResult):
    """`estimate` is the score of `setup`, and every gain is a share of `loss`."""

    setup: str
    estimate: "experiments.Estimate"
    loss: str
    actions: list["advice.NextAction"]
    split: dict[str, Any] | None = None
    # Today's score, as a sentence.
    today: str = field(default="", repr=False)

    def summary(self) -> str:
        if faults := self._with("first"):
            return f"{self.today} It cannot be trusted: {faults[0].evidence}"
        if best := self._with("worthwhile"):
            return f"{self.today} Do {best[0].code} next: its gain is {best[0].interval} of {self.loss}."
        if best := self._with("uncertain"):
            return f"{self.today} {best[0].code} may gain most, but that is uncertain: {best[0].interval}."
        measured = " that was measured" * bool(self._with("not-measured"))
        return f"{self.today} No action{measured} is worth doing."

    def table(self) -> Table:
        rows = [
            [one.code, str(one.interval or ""), _STATUS_WORDS[one.status], one.evidence]
            for one in self.actions
        ]
        return Table(["action", "gain (90% interval)", "verdict", "evidence"], rows)

    def screen(self) -> Iterator[tuple[str, bool]]:
        yield self.today, True
        groups = {
            "Settle this first, since it voids the score and all that follows:": self._with("first"),
            f"Worth doing, by gain as a share of {self.loss} (90% interval). Gains overlap:": self._with(
                "worthwhile", "uncertain"
            ),
            "Not worth doing:": self._with("not-worthwhile"),
            "Not measured:": self._with("not-measured"),
            "What is left:": self._with("unsized"),
        }
        width = max((len(one.code) for one in self.actions), default=0) + 4
        for heading, actions in groups.items():
            if actions:
                yield f"\n{heading}", True
            for action in actions:
                yield from ((line, False) for line in _lines(action, width, action is actions[-1]))
        yield "", False
        # A leak has been told already.
        for finding in self.findings:
            if not (finding.code == "target-leak" and self._with("first")):
                yield f"- {finding} [{finding.code}]", False

    def _with(self, *statuses: str) -> list["advice.NextAction"]:
        return [action for action in self.actions if action.status in statuses]


def _lines(action: "advice.NextAction", indent: int, is_last: bool) -> list[str]:
    """A command is never wrapped, so that it can be pasted."""
    is_todo, gain = action.status in _TO_DO, action.interval
    text = action.evidence
    if gain and gain.value:
        text = f"{gain}{', uncertain' * (action.status == 'uncertain')}. {text}"
    elif gain and gain.high >= analysis.WORTHWHILE_GAIN:
        text = f"At most {gain.high:.0%}. {text}"
    if is_todo and action.first:
        text += f" {action.first}:"
    width = max(min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST), indent + 30)
    head = f"  {action.code}".ljust(indent)
    lines = textwrap.wrap(
        text,
        width,
        initial_indent=head,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    has_command = is_todo or (action.status == "not-measured" and is_last and "budget" in action.evidence)
    return lines + [f"{' ' * indent}$ {action.command}"] * has_command


@task
def record_advice(
    title: str, result: Advised, add_sections: Callable[[Report], None] = lambda page: None
) -> Advised:
    """Logs every gain as a metric, and writes the report."""
    session = current()
    numbers = {f"estimate/{end}": getattr(result.estimate, end) for end in ("value", "low", "high")}
    for action in result.actions:
        numbers |= {f"gain/{action.code}": action.gain}
        numbers |= {f"gain_{end}/{action.code}": getattr(action, end) for end in ("low", "high")}
    tags = {
        "worthit.metric": result.estimate.metric,
        "worthit.next": result.actions and result.actions[0].code,
    }
    session.run.log(metrics=numbers, tags=tags)
    with progress("Writing the report"):
        steps = [
            Finding(one.code, one.evidence, f"{one.first or 'Run'}: {one.command}")
            for one in result.actions
            if one.status in _TO_DO
        ]
        page = Report(title, result.summary(), steps)
        if any(action.interval for action in result.actions):
            note = "Whiskers are 90% intervals. Each gain is against today's setup, so they overlap and do not add up."
            page.add_figure("gains", advice.gains_figure(result.actions, result.loss), note)
        page.add_findings(session.findings)
        for action in result.actions:
            gain = f"{action.interval}, " if action.interval else ""
            is_todo = action.status not in ("not-worthwhile", "unsized")
            facts = {
                "evidence": action.evidence,
                action.first or "command": action.command if is_todo else None,
            }
            page.add_facts(f"{action.code}: {gain}{_STATUS_WORDS[action.status]}", facts)
            _add_plot(page, action)
        add_sections(page)
        session.publish(page)
    return result


def _add_plot(page: Report, action: "advice.NextAction") -> None:
    try:
        if action.plot:
            page.add_figure(action.code, action.plot())
    except Exception as error:
        page.add_text("No plot", f"The plot of {action.code} failed: {type(error).__name__}: {error}")
