"""What Prefect's UI shows of a run: its log lines, and an artifact with the ranking, the findings and the links."""

import re
from dataclasses import replace

from worthit import tracking
from worthit.reporting import Table, to_markdown
from worthit.workspace import redact
from worthit_flows.runtime.addresses import served_at
from worthit_flows.runtime.failures import describe, show_cause
from worthit_flows.runtime.logs import log
from worthit_flows.runtime.results import FlowResult
from worthit_flows.runtime.session import Session

_MOST_ROWS = 50


def show_start(session: Session) -> None:
    given = ", ".join(f"{key}={value}" for key, value in session.options.items() if value is not None)
    log.info(
        "Running %s with %s. Its run in MLflow is %s.", session.flow, given or "no options", session.run.id
    )


def show_result(session: Session, result: FlowResult) -> None:
    for finding in session.findings:
        log.warning("%s [%s]", finding, finding.code)
    sentences = [str(one) for one in (result.summary(), result.registration) if one]
    for sentence in sentences:
        log.info("%s", sentence)
    _publish(session, sentences, result.table())


def show_failure(session: Session | None, error: BaseException) -> None:
    from prefect.context import FlowRunContext

    log.error("%s", describe(error), exc_info=error if isinstance(error, Exception) else None)
    if not isinstance(error, Exception):
        return
    context = FlowRunContext.get()
    if context.flow_run.run_count > (context.flow_run.empirical_policy.retries or 0):
        show_cause(context.client, context.flow_run, describe(error))
    if session:
        _publish(session, [f"The run failed. {describe(error)}"], None)


def _publish(session: Session, sentences: list[str], table: Table | None) -> None:
    from prefect.artifacts import create_markdown_artifact

    findings = "\n".join(f"- {_escaped(finding)} `{finding.code}`" for finding in session.findings)
    parts = [
        *map(_escaped, sentences),
        _links(session),
        _table(table) if table else "",
        findings and f"### Findings\n{findings}",
    ]
    # Under one key, Prefect shows the runs of a name as the versions of one artifact.
    key = re.sub(r"[^a-z0-9]+", "-", f"{session.flow} {session.name or ''}".lower()).strip("-")
    create_markdown_artifact("\n\n".join(filter(None, parts)), key)


def _links(session: Session) -> str:
    served = served_at(session.workspace)
    running = tracking.configured_ui() or (served and served.mlflow)
    server = running or f"http://127.0.0.1:{tracking.USUAL_UI_PORT}"
    page = tracking.run_page(server, session.run.experiment_id, session.run.id)
    log.info("MLflow: %s", page, extra={"is_public": True})
    links = f"[Run in MLflow]({page})"
    if session.report:
        # A browser follows no link from a web page to a file. The report is named after the run that holds it.
        report = tracking.run_page(server, session.run.experiment_id, session.report.stem, "report.html")
        log.info("Report: %s", session.report)
        links = f"[Report]({report}) · {links}"
    note = "" if running else " (start `worthit ui` first)"
    return (
        links
        + note
        + (f"\n\nThe report is also the file {_escaped(session.report)}" if session.report else "")
    )


def _table(table: Table) -> str:
    lines = redact(to_markdown(replace(table, rows=table.rows[:_MOST_ROWS]))).rstrip()
    more = len(table.rows) - _MOST_ROWS
    return f"{lines}\n\nThe report has {more:,} more rows." if more > 0 else lines


def _escaped(text: object) -> str:
    """Users' text stays text, on one line."""
    (escaped,) = tracking.description_tag([" ".join(str(text).split())]).values()
    return escaped
