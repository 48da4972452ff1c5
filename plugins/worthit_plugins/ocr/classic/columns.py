"""What the reader network sees along one frame, column by column."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy.special import expit

from worthit_plugins.ocr.classic import strips
from worthit_plugins.ocr.classic.frames import Frame
from worthit_plugins.ocr.synthesis.language import ALPHABET

# Neighbouring columns see the same character, so each counts as only this much of an observation.
COLUMN_WEIGHT = 0.35
# Where the reader is this sure, another look would change nothing.
SURE = 0.88

_OTHER_CASE = np.array([0] + [1 + ALPHABET.index(character.swapcase()) for character in ALPHABET])
_IS_LETTER = np.arange(strips.CLASSES) != _OTHER_CASE
_NO_SPLIT = np.zeros(1, np.float32)
_BATCH_WIDTH = 1024  # Pixels of strips in one pass.
_SECOND_LOOKS = ((0.75, 1), (1.35, 1), (1.0, -1))  # Stretch and polarity.


@dataclass(frozen=True, eq=False)
class ColumnScores:
    """The `scores` that a reader with these `parameters` gave each column of a frame.

    `traced` says that they show one word of clean print, whose place is certain.
    """

    frame: Frame
    scores: np.ndarray
    parameters: np.ndarray
    traced: bool = False

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def classes(self) -> np.ndarray:
        """The log-probability of each class."""
        logits = self.scores[:, : strips.CLASSES]
        logits = logits - logits.max(1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(1, keepdims=True))

    @cached_property
    def caseless(self) -> np.ndarray:
        """`classes`, with each letter given the probability of its two cases together."""
        probability = np.exp(self.classes)
        return np.log(probability + _IS_LETTER * probability[:, _OTHER_CASE] + 1e-12)

    @property
    def splits(self) -> np.ndarray:
        """The probability of a split."""
        return self.scores[:, strips.SPLIT]

    @cached_property
    def split_odds(self) -> np.ndarray:
        """The log-odds of a split at each edge between columns. Only its peak is rewarded, so none counts twice."""
        mass = np.convolve(self.splits, [1, 1])
        padded = np.pad(mass, 1)
        probability = mass.clip(0.003, np.where((mass >= padded[:-2]) & (mass > padded[2:]), 0.97, 0.1))
        return np.log(probability / (1 - probability))

    @cached_property
    def certainty(self) -> float:
        """How clearly characters are seen: the mean probability of the best one, over the columns with any."""
        ink = 1 - np.exp(self.classes[:, 0])
        return float(np.exp(self.caseless[:, 1:].max(1)) @ ink / (ink.sum() + 0.1))

    def between(self, start: int, end: int) -> ColumnScores:
        start, end = max(start, 0), min(end, len(self))
        frame = self.frame.part(start / len(self), 0, end / len(self), 1)
        return ColumnScores(frame, self.scores[start:end], self.parameters)

    def candidate_splits(self, least: float) -> tuple[np.ndarray, np.ndarray]:
        """The position, in columns, and the probability of each peak of the split classifier."""
        padded = np.concatenate([_NO_SPLIT, self.splits, _NO_SPLIT])
        before, here, after = padded[:-2], padded[1:-1], padded[2:]
        mass = before + here + after
        peaks = np.flatnonzero((here >= before) & (here > after) & (mass > least))
        return peaks + 0.5 + (after - before)[peaks] / mass[peaks], np.minimum(mass[peaks], 0.99)

    def runs_of_text(self) -> list[tuple[int, int]]:
        """The first column and the end of each stretch in which a character is likelier than none."""
        edges = np.flatnonzero(np.diff(self.classes[:, 0] < np.log(0.5), prepend=False, append=False))
        return [(start, end) for start, end in edges.reshape(-1, 2).tolist() if end - start > 1]

    def frame_of(self, start: float, end: float) -> Frame:
        """The tight frame of the ink between two positions."""
        inside = (
            self.scores[min(int(start), len(self) - 1) : int(end) + 1, strips.TOP :] / strips.EXTENT_SCALE
            + 0.5
        )
        tops, bottoms = np.sort(inside, axis=0).T.tolist()
        top, bottom = tops[len(inside) // 12], bottoms[-1 - len(inside) // 12]
        return self.frame.part(float(start) / len(self), top, float(end) / len(self), max(bottom, top + 0.1))

    def to_x(self, positions: np.ndarray) -> tuple[float, ...]:
        return tuple(self.frame.x_at(positions / len(self)).tolist())

    def align(self, text: str, lenience: float = 0.0) -> tuple[float, np.ndarray]:
        """The best score that `text` can have here, in either case, and the splits that give it (Viterbi).

        Any ink counts with probability `lenience` as any character, so that misread ones keep their place.
        """
        sums = self._running_sums(lenience) if lenience else self._strict_sums
        odds = self.split_odds
        # best[k][t]: k characters have been read, and the next starts at column t.
        best, entering = sums[:, 0] + odds, []
        for character in text:
            own = sums[:, strips.CLASS_OF.get(character, strips.CLASS_OF["?"])]
            entering.append(best - own)
            best = own + odds
            best[0], best[1:] = -np.inf, best[1:] + np.maximum.accumulate(entering[-1][:-1])
        best += sums[-1, 0] - sums[:, 0]
        splits = [int(best.argmax())]
        for scores in reversed(entering):
            splits.append(int(scores[: max(splits[-1], 1)].argmax()))
        return float(best.max()), np.array(splits[::-1], float)

    @cached_property
    def _strict_sums(self) -> np.ndarray:
        return self._running_sums(0.0)

    def _running_sums(self, lenience: float) -> np.ndarray:
        seen = np.exp(self.caseless)
        seen[:, 1:] += lenience * (1 - seen[:, :1]).clip(0)
        return np.pad(COLUMN_WEIGHT * np.log(seen).cumsum(0), ((1, 0), (0, 0)))


def look(image: np.ndarray, frames: Sequence[Frame], parameters: np.ndarray) -> list[ColumnScores]:
    scores = _scores([strips.to_strip(frame.crop(image)) for frame in frames], parameters)
    return [ColumnScores(frame, each, parameters) for frame, each in zip(frames, scores, strict=True)]


def look_closely(image: np.ndarray, first: ColumnScores) -> ColumnScores:
    """A doubtful strip is also read narrower, wider and in negative, and the surer looks count most."""
    if first.certainty > SURE:
        return first
    crop = first.frame.crop(image)
    others = _scores(
        [sign * strips.to_strip(crop, stretch) for stretch, sign in _SECOND_LOOKS], first.parameters
    )
    looks = [first] + [replace(first, scores=cv2.resize(each, first.scores.shape[::-1])) for each in others]
    weights = np.exp(15 * np.array([each.certainty for each in looks], np.float32))
    return replace(first, scores=np.average([each.scores for each in looks], 0, weights))


def _scores(images: Sequence[np.ndarray], parameters: np.ndarray) -> Iterator[np.ndarray]:
    """Strips are laid end to end, as in training, since a few large products are faster than many small."""
    gap = np.zeros((strips.HEIGHT, strips.GAP), np.float32)
    batches = np.cumsum([strip.shape[1] for strip in images]) // _BATCH_WIDTH
    for batch in np.unique(batches):
        chosen = [images[index] for index in np.flatnonzero(batches == batch).tolist()]
        joined = np.hstack([gap, *(part for strip in chosen for part in (strip, gap))])
        scores = strips.READER.forward(parameters, joined).reshape(-1, strips.SCORES)
        scores[:, strips.SPLIT] = expit(scores[:, strips.SPLIT])
        end = 0
        for strip in chosen:
            start = end + strips.GAP // strips.COLUMN
            end = start + strip.shape[1] // strips.COLUMN
            yield scores[start:end].copy()
