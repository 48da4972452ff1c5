"""A ceiling analysis as a table, MLflow metrics, a waterfall chart, galleries and a report."""

import io
from typing import Any

import numpy as np
from PIL import Image

from worthit.ceiling.results import Analysis, Fix
from worthit.reporting import COLOURS, GREY, Axis, Bar, BarChart, Report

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


def waterfall(analysis: Analysis) -> BarChart:
    """The score as it is, then each stage's gain on top of the last, with its interval."""
    bars, lowest = [Bar("as it is", analysis.baseline, f"{analysis.baseline:.1%}", GREY)], analysis.baseline
    for row in analysis.stages:
        start, colour = row.score - row.gain, COLOURS[1] if row.name in analysis.work_on else COLOURS[0]
        text = f"{100 * row.gain:+.1f} points, to {row.score:.1%}"
        interval = (start + row.low, start + row.high)
        bars.append(Bar(row.name.replace("+", " + "), row.score, text, colour, interval, start))
        lowest = min(lowest, start + row.low)
    # The gains are what matters, and on an axis from 0 those of a good pipeline would be slivers.
    x = Axis(
        "score", max(lowest - max((1 - lowest) / 3, 0.01), 0), max(1, *(bar.end for bar in bars)), unit="%"
    )
    return BarChart("What each stage would gain if it were perfect", x, bars)


def galleries_of(analysis: Analysis) -> dict[str, list[Card]]:
    """For each stage whose oracle fixed any, two cards for each example: before and after."""
    return {
        name: [card for fix in fixes for card in _cards(fix)]
        for name, fixes in analysis.galleries.items()
        if fixes
    }


def add_sections(report: Report, analysis: Analysis, galleries: dict[str, list[Card]]) -> None:
    report.add_figure(
        "waterfall", waterfall(analysis), "Whiskers are paired 90% intervals; orange is where to work."
    )
    for row in analysis.stages:
        if cards := galleries.get(row.name):
            note = f"It improved {row.fixed:,} of {analysis.examples:,} examples; those that gained most come first."
            report.add_gallery(f"Fixed by a perfect {row.name}", cards, note)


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
