"""Replaces the detector's lines by their glyphs wherever the print is clean, and adds the print that it missed."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from worthit.ocr import Word
from worthit_plugins.ocr.classic.frames import Frame
from worthit_plugins.ocr.classic.glyphs import Glyphs, glyphs_along, stray_marks

_MOST_STRAYS = 200
_COVERED = 0.8
_CONFIDENCE = 0.9  # That a row of glyphs on a plain ground is text.


class _Coverage:
    """A small map of the image that holds, wherever a traced line lies, that line's height."""

    def __init__(self, level: np.ndarray, scale: np.ndarray) -> None:
        self._level, self._scale = level, scale
        self._heights = np.zeros(level.shape, np.float32)

    @property
    def free(self) -> np.ndarray:
        return self._heights == 0

    def add(self, frame: Frame) -> None:
        side = 0.3 * frame.height / frame.width
        outline = np.array(frame.part(-side, -0.2, 1 + side, 1.2).word().outline) * self._scale
        cv2.fillConvexPoly(self._heights, outline.astype(np.int32), frame.height)

    def share(self, frame: Frame, size_ratio: float) -> float:
        """The share of the edges in a frame that lie in traced lines that are at most `size_ratio` times as high."""
        small = frame.scaled(*self._scale.tolist())
        heights = small.view(self._heights, 64, 24)
        covered = (heights > 0) & (heights < size_ratio * frame.height)
        if covered.all() or not covered.any():
            return float(covered.all())
        edges = cv2.morphologyEx(small.view(self._level, 64, 24), cv2.MORPH_GRADIENT, np.ones((3, 3))) + 1 / 8
        return float(edges[covered].sum() / edges.sum())


def traced(grey: np.ndarray, lines: Sequence[Word], level: np.ndarray) -> list[Word]:
    """A line of clean print carries its `Glyphs`. `level` is the picture at the size at which strays are sought."""
    zoom = np.divide(grey.shape, level.shape)[::-1]
    coverage = _Coverage(level, 1 / zoom)
    found: list[Word] = []

    def is_new(frame: Frame, size_ratio: float = np.inf) -> bool:
        return not found or coverage.share(frame, size_ratio) < _COVERED

    def keep(glyphs: Glyphs) -> None:
        coverage.add(glyphs.frame)
        found.append(replace(glyphs.frame.word(_CONFIDENCE), extra=glyphs))

    untraced = set()
    frames = {line: Frame.of(line) for line in lines}
    for line, frame in sorted(frames.items(), key=lambda pair: -pair[1].width * pair[1].height):
        if is_new(frame, 2):
            glyphs = glyphs_along(grey, frame)
            if glyphs is None:
                untraced.add(line)
            elif is_new(glyphs.frame, 2):
                keep(glyphs)
    for box in (stray_marks(level, coverage.free) * np.tile(zoom, 2))[:_MOST_STRAYS]:
        mark = Frame.of(Word(tuple(box)))
        if is_new(mark) and (stray := glyphs_along(grey, mark)) and is_new(stray.frame):
            keep(stray)
    return found + [line for line in lines if line in untraced and is_new(frames[line], 2)]
