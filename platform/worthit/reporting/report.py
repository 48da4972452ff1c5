"""One HTML file that needs no server, script or network."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2

from worthit.findings import Finding
from worthit.reporting.formatting import Table, number
from worthit.workspace import redact

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Report:
    """A title, a sentence that gives the answer, and sections in the order in which they are added."""

    title: str
    summary: str = ""
    sections: list[dict[str, Any]] = field(default_factory=list)
    plots: dict[str, bytes] = field(default_factory=dict)

    def add_table(self, heading: str, table: Table, note: str = "") -> None:
        self.sections.append({"heading": heading, "table": table, "note": note})

    def add_figure(self, name: str, figure: "Figure | bytes", caption: str = "") -> None:
        """Adds a figure or a PNG. A flow also stores it in MLflow, as `plots/<name>.png`."""
        from worthit.reporting.figures import to_png

        self.plots[name] = figure if isinstance(figure, bytes) else to_png(figure)
        self.sections.append({"image": _data_uri(self.plots[name]), "name": name, "note": caption})

    def add_gallery(self, heading: str, pictures: Iterable[tuple[bytes | None, str]], note: str = "") -> None:
        """Adds small PNG or JPEG pictures, each with a caption. With None for a picture, only the caption shows."""
        cards = [(picture and _data_uri(picture), caption) for picture, caption in pictures]
        self.sections.append({"heading": heading, "gallery": cards, "note": note})

    def add_findings(self, findings: Iterable[Finding], heading: str = "Findings") -> None:
        if listed := list(findings):
            self.sections.append({"heading": heading, "findings": listed})

    def add_text(self, heading: str, text: str) -> None:
        self.sections.append({"heading": heading, "note": text})

    def add_facts(self, heading: str, facts: Mapping[str, object]) -> None:
        shown = {name: value for name, value in facts.items() if value is not None}
        self.sections.append({"heading": heading, "facts": shown})

    def html(self) -> str:
        return _template().render(report=self)


def _data_uri(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("worthit.reporting"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = lambda value: redact(number(value))
    environment.tests["numeric_in"] = lambda column, table: table.is_numeric(column)
    return environment.get_template("report.html")
