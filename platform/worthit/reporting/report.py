"""One HTML file that needs no server or network."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from worthit.findings import Finding
from worthit.reporting.charts import BarChart, Chart
from worthit.reporting.formatting import Table
from worthit.reporting.pages import render
from worthit.reporting.pictures import DENSITY, to_png

# Curves are interactive in a report. Bytes are a PNG.
Figure = Chart | BarChart | bytes


@dataclass(frozen=True)
class Origin:
    """What a reader who did not start the run must be told. `usual_step` is the advice when nothing was found."""

    question: str
    data: str
    time: datetime
    command: str
    folder: str
    facts: Mapping[str, object]
    registered: str = ""
    usual_step: str = ""


@dataclass
class Report:
    """The question, the answer in `summary` and what to do next; then sections, in the order in which they are added.

    Findings that call for an action join `next_steps`. A `usual_step` replaces that of the origin.
    """

    title: str
    summary: str = ""
    next_steps: list[Finding] = field(default_factory=list)
    usual_step: str = ""
    origin: Origin | None = None
    sections: list[dict[str, Any]] = field(default_factory=list)
    plots: dict[str, bytes] = field(default_factory=dict)

    def add_table(self, heading: str, table: Table, note: str = "") -> None:
        self.sections.append({"heading": heading, "table": table, "note": note})

    def add_figure(self, name: str, figure: Figure, caption: str = "") -> None:
        self.add_figures({name: figure}, caption)

    def add_figures(self, figures: Mapping[str, Figure], caption: str = "", heading: str = "") -> None:
        """Side by side, where there is room. A flow also stores each in MLflow, as `plots/<name>.png`."""
        panels: list[dict[str, Any]] = []
        for name, figure in figures.items():
            png = self.plots[name] = figure if isinstance(figure, bytes) else to_png(figure)
            if isinstance(figure, Chart):
                panels.append({"title": figure.title, "curves": figure.to_json()})
            elif isinstance(figure, BarChart):
                values = "; ".join(f"{bar.label}: {bar.text}" for bar in figure.bars)
                panels.append(
                    {"image": _data_uri(png), "text": f"{figure.title}. {values}", "density": DENSITY}
                )
            else:
                panels.append({"image": _data_uri(png), "text": name, "density": 1})
        self.sections.append({"heading": heading, "panels": panels, "note": caption})

    def add_gallery(self, heading: str, pictures: Iterable[tuple[bytes | None, str]], note: str = "") -> None:
        """Adds small PNG or JPEG pictures, each with a caption. With None for a picture, only the caption shows."""
        cards = [(picture and _data_uri(picture), caption) for picture, caption in pictures]
        self.sections.append({"heading": heading, "gallery": cards, "note": note})

    def add_findings(self, findings: Iterable[Finding], heading: str = "Findings") -> None:
        listed = list(findings)
        # An action such as "To use it anyway, ..." is only an offer, and no step that is called for.
        others = [one for one in listed if not one.action or one.action.startswith("To ")]
        self.next_steps += [one for one in listed if one not in (*others, *self.next_steps)]
        if others:
            self.sections.append({"heading": heading, "findings": others})

    def add_text(self, heading: str, text: str) -> None:
        self.sections.append({"heading": heading, "note": text})

    def add_facts(self, heading: str, facts: Mapping[str, object]) -> None:
        shown = {name: value for name, value in facts.items() if value is not None}
        self.sections.append({"heading": heading, "facts": shown})

    def html(self) -> str:
        panels = [panel for section in self.sections for panel in section.get("panels", ())]
        return render("report.html", any("curves" in panel for panel in panels), report=self)


def _data_uri(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
