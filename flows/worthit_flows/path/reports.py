"""The report that every flow writes, and what a ranking of trials adds to it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from worthit import experiments
from worthit.reporting import Report, Table, add_convergence_plots
from worthit_flows.path.search_plots import add_search_plots
from worthit_flows.path.selection import Result, Selection
from worthit_flows.runtime import FlowResult, current, progress, task


@contextmanager
def reporting(title: str, result: FlowResult, heading: str = "Result", note: str = "") -> Iterator[Report]:
    """A page with the result's summary, table and findings. The block adds its own sections, and it is published."""
    session = current()
    session.note(result.findings)
    with progress("Writing the report"):
        page = Report(title, result.summary())
        if table := result.table():
            page.add_table(heading, table, note)
        page.add_findings(session.findings)
        yield page
        session.publish(page)


@task
def report(
    title: str,
    result: Result,
    selection: Selection,
    note: str = "",
    add_sections: Callable[[Report], None] = lambda page: None,
    same_objective: bool = False,
    plots_histories: bool = True,
) -> Result:
    """Draws the curves and writes the report. If no trial succeeded, the flow fails after that."""
    entries = selection.ranking.entries
    with reporting(title, result, "Ranking" if len(entries) > 1 else "Result", note) as page:
        histories = {entry.trial.name: entry.result.history for entry in selection.drawn if entry.result}
        drawn = {name: history for name, history in histories.items() if len(history.examples) > 1}
        add_search_plots(page, selection.searches, selection.learning.metric)
        add_convergence_plots(page, drawn if plots_histories else {}, same_objective=same_objective)
        add_sections(page)
        if selection.chosen is None:
            page.summary += f" {experiments.failure_of(selection.ranking)}"
            page.usual_step = "Mend that, and run it again."
        if len(entries) > 1:
            advice = [[run.name, run.error or " ".join(map(str, run.findings))] for run in result.runs]
            page.add_table("Each trial", Table(["trial", "evidence and next step"], advice))
    if selection.chosen is None:
        raise experiments.failure_of(selection.ranking)
    return result
