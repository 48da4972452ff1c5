"""Each experiment's latest answer, champion, scores and next run, on one page."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from worthit import tracking
from worthit.errors import WorthitError
from worthit.reporting import render
from worthit.workspace import LOOPBACK, Workspace, network_address
from worthit_flows.runtime import Unchanged, clear_failures, served_at
from worthit_flows.runtime.addresses import flow_run_page, prefect_ui
from worthit_flows.scheduling.overview import current_overview

_ANSWERS_SHOWN = 10


@dataclass
class Card:
    """One experiment. `answers` are its latest finished runs, each with the link to its report or else its run."""

    name: str
    last: "tracking.RunSummary | None" = None
    answers: "list[tuple[tracking.RunSummary, str]]" = field(default_factory=list)
    champion: int | None = None
    next_run: datetime | None = None
    links: dict[str, str] = field(default_factory=dict)


def report_file(workspace: Workspace, run_id: str) -> Path:
    return workspace.root / "reports" / f"{run_id}.html"


def front_page(store: "tracking.Store", mlflow_url: str, report_url: str, host: str | None = None) -> str:
    """`report_url` has braces for a run's id. `host` is the name by which the reader reached this machine."""
    workspace, prefect = store.workspace, prefect_ui(store.workspace)
    if prefect and host and (own := urlsplit(prefect).hostname or "") in (LOOPBACK, network_address()):
        prefect = prefect.replace(own, f"[{host}]" if ":" in host else host, 1)
    champions = {model.name: model.champion for model in tracking.ModelRegistry(store).models()}
    cards: dict[str, Card] = {}
    for last, answers in tracking.latest_answers(store, _ANSWERS_SHOWN, Unchanged(earlier={}).summary()):
        card = Card(last.name or last.flow, last, champion=champions.get(last.name or ""))
        for run in answers:
            if report_file(workspace, run.run_id).is_file():
                card.links.setdefault("Report", link := report_url.format(run.run_id))
            else:
                link = tracking.run_page(mlflow_url, run.experiment_id, run.run_id)
            card.answers.append((run, link))
        shown = answers[0] if answers else last
        card.links["Run in MLflow"] = tracking.run_page(mlflow_url, last.experiment_id, shown.run_id)
        card.links["All runs"] = tracking.runs_page(mlflow_url, last.experiment_id)
        if card.champion:
            card.links["Model"] = tracking.model_page(mlflow_url, card.name)
        if prefect and last.flow_run_id:
            card.links["Logs in Prefect"] = flow_run_page(prefect, last.flow_run_id)
        cards.setdefault(card.name, card)
    trouble = _add_schedules(workspace, cards)
    return render(
        "front.html",
        # What is served or scheduled comes before what was only tried.
        cards=sorted(cards.values(), key=lambda card: not (card.champion or card.next_run)),
        mlflow=tracking.front_page(mlflow_url),
        prefect=prefect,
        trouble=trouble,
        workspace=str(workspace.root),
        now=datetime.now().astimezone(),
    )


def _add_schedules(workspace: Workspace, cards: dict[str, Card]) -> str:
    """Gives the reason if Prefect cannot be asked, since the rest of the page is still worth having."""
    if not served_at(workspace):
        return ""
    try:
        with clear_failures():
            deployments = current_overview(workspace).experiments
    except WorthitError as error:
        return f"The next runs are not known. {error}"
    for deployment in deployments:
        name = deployment.deployment.partition("/")[2]
        card = cards.setdefault(name, Card(name))
        card.next_run = min(filter(None, [card.next_run, *deployment.next_runs]), default=None)
    return ""
