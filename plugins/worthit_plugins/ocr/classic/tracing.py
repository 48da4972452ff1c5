"""Replaces the detector's lines by their glyphs wherever the print is clean, and adds the print that it missed."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from worthit.ocr import Word
from worthit_plugins.ocr.classic.frames import Frame
from worthit_plugins.ocr.classic.glyphs import Glyphs, glyphs_along, stray_marks

_MOST_STRAYS = 200
_STRAY_CONFIDENCE = 0.5


class _Coverage:
    """A small map of the image that holds, wherever a traced line lies, that line's height."""

    def __init__(self, level: np.ndarray, scale: np.ndarray) -> None:
        self._scale = scale
        self._edges = cv2.morphologyEx(level, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
        self._heights = np.zeros(level.shape, np.float32)

    def add(self, frame: Frame) -> None:
        side = 0.3 * frame.height / frame.width
        outline = np.array(frame.part(-side, -0.2, 1 + side, 1.2).word().outline) * self._scale
        cv2.fillConvexPoly(self._heights, outline.astype(np.int32), frame.height)

    def share(self, frame: Frame, size_ratio: float) -> float:
        """The share of the edges in a frame that lie in traced lines that are at most `size_ratio` times as high."""
        small = Frame(frame.origin * self._scale, frame.along * self._scale, frame.down * self._scale)
        heights, edges = (small.view(each, 64, 24) for each in (self._heights, self._edges))
        covered = (heights > 0) & (heights < size_ratio * frame.height)
        return float(np.average(covered, weights=edges + 1.0 / 8))


def traced(grey: np.ndarray, lines: Sequence[Word], level: np.ndarray) -> list[Word]:
    """A line of clean print carries its `Glyphs`. `level` is the picture at the size at which strays are sought."""
    zoom = np.divide(grey.shape, level.shape)[::-1]
    coverage, found = _Coverage(level, 1 / zoom), []

    def keep(glyphs: Glyphs, confidence: float) -> None:
        coverage.add(glyphs.frame)
        found.append(replace(glyphs.frame.word(confidence), extra=glyphs))

    tried = [(line, glyphs_along(grey, Frame.of(line))) for line in lines]
    clean = [(line, glyphs) for line, glyphs in tried if glyphs]
    for line, glyphs in sorted(clean, key=lambda pair: -pair[1].frame.width * pair[1].frame.height):
        if coverage.share(glyphs.frame, 2) < 0.8:
            keep(glyphs, line.confidence)
    others = [line for line, glyphs in tried if not glyphs]
    for box in (stray_marks(level) * np.tile(zoom, 2))[:_MOST_STRAYS]:
        mark = Frame.of(Word(tuple(box)))
        stray = coverage.share(mark, np.inf) < 0.5 and glyphs_along(grey, mark)
        if stray and coverage.share(stray.frame, np.inf) < 0.8:
            keep(stray, _STRAY_CONFIDENCE)
    return found + [line for line in others if not found or coverage.share(Frame.of(line), 2) < 0.8]
