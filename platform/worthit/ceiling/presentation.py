"""A ceiling analysis as a table, MLflow metrics, a waterfall chart, galleries and a report."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from worthit.ceiling.results import Analysis, Fix
from worthit.reporting import COLOURS, WIDTH, Report, new_figure, plain

Card = tuple[bytes | None, str]

_LONGEST_TEXT = 400


def metrics_of(analysis: Analysis) -> dict[str, float]:
    """Keyed by stage name, so that two analyses line up in MLflow. It lists keys in order, so the gains come first."""
    metrics = {"ceiling/baseline": analysis.baseline, "examples": analysis.examples}
    for row in analysis.stages:
        name = row.name.replace("+", " and ")
        metrics |= {f"ceiling/{key}/{name}": getattr(row, key) for key in ("score", "gain", "low", "high")}
    metrics |= {f"stage/seconds/{name}": seconds for name, seconds in analysis.seconds.items()}
    metrics |= {f"stage/failures/{name}": 0 for name in analysis.seconds}
    metrics |= {f"stage/failures/{each.name}": each.count for each in analysis.failures}
    return metrics | {f"stage/bypass/{each.name}": each.change for each in analysis.bypasses}


def waterfall(analysis: Analysis) -> Figure:
    """The score as it is, then each stage's gain on top of the last, with its interval."""
    rows = analysis.stages
    size = max(WIDTH, 0.95 * len(rows) + 1.5), 4.2
    figure, axes = new_figure("What each stage would gain if it were perfect", "", "Score", size)
    axes.bar(0, analysis.baseline, 0.6, color="#9aa3ab")
    _label(axes, 0, analysis.baseline, f"{analysis.baseline:.1%}")
    for place, row in enumerate(rows, 1):
        start = row.score - row.gain
        colour = COLOURS[1] if row.name in analysis.work_on else COLOURS[0]
        axes.plot([place - 1.3, place + 0.3], [start, start], color="#56606a", linewidth=0.7)
        axes.bar(place, row.gain, 0.6, bottom=start, color=colour)
        spread = [[row.gain - row.low], [row.high - row.gain]]
        axes.errorbar(place, row.score, spread, color="#222222", capsize=4, linewidth=1.2)
        _label(axes, place, max(start + row.high, start), f"{100 * row.gain:+.1f}\n{row.score:.1%}")
    names = [textwrap.fill(plain(row.name, 36).replace("+", " + "), 11) for row in rows]
    axes.set_xticks(range(len(rows) + 1), ["as it is", *names])
    # The gains are what matters, and on an axis from 0 those of a good pipeline would be slivers.
    top = max(1, *(row.score - row.gain + row.high for row in rows))
    lowest = min(analysis.baseline, *(row.score - row.gain + row.low for row in rows))
    bottom = max(lowest - max((top - lowest) / 3, 0.01), 0)
    axes.set_yticks(
        [tick for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(bottom, 1) if tick <= 1.0001]
    )
    axes.set_ylim(bottom, top + 0.15 * (top - bottom))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(visible=False, axis="x")
    return figure


def galleries_of(analysis: Analysis) -> dict[str, list[Card]]:
    """For each stage whose oracle fixed any, two cards for each example: before and after."""
    return {
        name: [card for fix in fixes for card in _cards(fix)]
        for name, fixes in analysis.galleries.items()
        if fixes
    }


def report_of(analysis: Analysis, title: str, galleries: dict[str, list[Card]]) -> Report:
    report = Report(title, analysis.summary())
    note = "Each row makes one more stage perfect. Its gain is the most that work on that stage can give."
    report.add_table("The cumulative table", analysis.table(), note)
    report.add_figure(
        "waterfall", waterfall(analysis), "Whiskers are paired 90% intervals; orange is where to work."
    )
    report.add_findings(analysis.findings)
    for row in analysis.stages:
        if cards := galleries.get(row.name):
            note = f"It improved {row.fixed:,} of {analysis.examples:,} examples; those that gained most come first."
            report.add_gallery(f"Fixed by a perfect {row.name}", cards, note)
    return report


def _label(axes: Any, x: float, y: float, text: str) -> None:
    axes.annotate(text, (x, y), xytext=(0, 4), textcoords="offset points", ha="center", fontsize=9.5)


def _cards(fix: Fix) -> list[Card]:
    return [
        _card(fix.before, f"{fix.example}\nBefore, {fix.score_before:.0%}"),
        _card(fix.after, f"{fix.example}\nAfter, {fix.score_after:.0%}"),
    ]


def _card(shown: Any, caption: str) -> Card:
    if isinstance(shown, np.ndarray) and shown.dtype == np.uint8 and shown.shape[2:] == (3,):
        picture, file = Image.fromarray(shown), io.BytesIO()
        picture.thumbnail((800, 800))
        picture.save(file, "JPEG", quality=88)
        return file.getvalue(), caption
    text = str(shown)
    return None, f"{caption}: {text[:_LONGEST_TEXT]}{'…' * (len(text) > _LONGEST_TEXT)}"
