"""One HTML file that needs no server or network."""

import base64
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from worthit.findings import Finding
from worthit.reporting.curves import CurvesFigure
from worthit.reporting.formatting import Table
from worthit.reporting.pages import render

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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

    Findings that have an action join `next_steps`.
    """

    title: str
    summary: str = ""
    next_steps: list[Finding] = field(default_factory=list)
    origin: Origin | None = None
    sections: list[dict[str, Any]] = field(default_factory=list)
    plots: dict[str, bytes] = field(default_factory=dict)

    def add_table(self, heading: str, table: Table, note: str = "") -> None:
        self.sections.append({"heading": heading, "table": table, "note": note})

    def add_figure(self, name: str, figure: "Figure | CurvesFigure | bytes", caption: str = "") -> None:
        """Adds curves, which are interactive, or a figure or a PNG. Each is also kept as by `add_plot`."""
        from worthit.reporting.figures import panels_of

        self.add_plot(name, figure)
        if isinstance(figure, CurvesFigure):
            self.sections.append({"title": figure.title, "curves": figure.to_json(), "note": caption})
            return
        panels = [] if isinstance(figure, bytes) else panels_of(figure)
        images = [(_data_uri(png), _width_of(png)) for png in panels or [self.plots[name]]]
        self.sections.append({"images": images, "name": name, "note": caption})

    def add_plot(self, name: str, figure: "Figure | CurvesFigure | bytes") -> None:
        """A picture that the page does not show. A flow stores it in MLflow, as `plots/<name>.png`."""
        from worthit.reporting.figures import to_png

        self.plots[name] = figure if isinstance(figure, bytes) else to_png(figure)

    def add_gallery(self, heading: str, pictures: Iterable[tuple[bytes | None, str]], note: str = "") -> None:
        """Adds small PNG or JPEG pictures, each with a caption. With None for a picture, only the caption shows."""
        cards = [(picture and _data_uri(picture), caption) for picture, caption in pictures]
        self.sections.append({"heading": heading, "gallery": cards, "note": note})

    def add_findings(self, findings: Iterable[Finding], heading: str = "Findings") -> None:
        listed = list(findings)
        steps = self.next_steps + [one for one in listed if one.action and one not in self.next_steps]
        # An action such as "To use it anyway, ..." is only an offer, and follows those that are called for.
        self.next_steps = sorted(steps, key=lambda one: one.action.startswith("To "))
        if others := [one for one in listed if not one.action]:
            self.sections.append({"heading": heading, "findings": others})

    def add_text(self, heading: str, text: str) -> None:
        self.sections.append({"heading": heading, "note": text})

    def add_facts(self, heading: str, facts: Mapping[str, object]) -> None:
        shown = {name: value for name, value in facts.items() if value is not None}
        self.sections.append({"heading": heading, "facts": shown})

    def html(self) -> str:
        return render("report.html", any("curves" in section for section in self.sections), report=self)


def _data_uri(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _width_of(png: bytes) -> int:
    return int(struct.unpack_from(">I", png, 16)[0])
