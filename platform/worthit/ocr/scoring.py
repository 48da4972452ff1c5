"""Scores what was read against the labels, with no lexicon.

Text is compared in lower case, on a–z and 0–9 only, as the public benchmarks do. A word with none of those is
compared on its own letters.

- `scene`: F1 of words whose text is equal and whose boxes have IoU ≥ 0.5, matched one to one.
- `text`: F1 of the two bags of words, wherever they are.
- `cropped`: the share of images whose one word is right.

The two F1 measures ignore words of fewer than three characters, on both sides.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from worthit.ceiling import Ratio
from worthit.ocr.page import Labels, Word, overlap

MIN_OVERLAP = 0.5
MIN_CHARACTERS = 3


@dataclass(frozen=True)
class Tally:
    """How many words were right, read and labelled. Tallies add up over images."""

    right: int = 0
    read: int = 0
    labelled: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.right + other.right, self.read + other.read, self.labelled + other.labelled)

    @property
    def errors(self) -> int:
        return self.read + self.labelled - 2 * self.right

    @property
    def precision(self) -> float:
        return self.right / max(self.read, 1)

    @property
    def recall(self) -> float:
        return self.right / max(self.labelled, 1)

    @property
    def ratio(self) -> Ratio:
        return Ratio(2 * self.right, self.read + self.labelled)

    @property
    def f1(self) -> float:
        """For cropped words, where one word is read for each one labelled, this is the accuracy."""
        return self.ratio.fraction


def normalise(text: str) -> str:
    folded = text.lower()
    return re.sub("[^a-z0-9]", "", folded) or re.sub(r"[\W_]", "", folded)


def counts(text: str) -> bool:
    """Whether a word is long enough for the F1 measures."""
    return len(normalise(text)) >= MIN_CHARACTERS


def tally(words: Sequence[Word], labels: Labels) -> Tally:
    """The words read from one image, by the measure of its labels."""
    text = " ".join(word.text for word in words)
    if labels.measure == "cropped":
        return Tally(int(normalise(text) == normalise(labels.text)), 1, 1)
    if labels.measure == "text":
        read, labelled = (
            Counter(map(normalise, filter(counts, each.split()))) for each in (text, labels.text)
        )
        return Tally((read & labelled).total(), read.total(), labelled.total())
    found, truth = ([word for word in each if counts(word.text)] for each in (words, labels.words))
    return Tally(len(matched(found, truth)), len(found), len(truth))


def matched(words: Sequence[Word], truth: Sequence[Word]) -> set[int]:
    """The positions of the words that match a true word one to one, the best overlaps first."""
    places: dict[str, list[int]] = {}
    for place, word in enumerate(truth):
        places.setdefault(normalise(word.text), []).append(place)
    candidates = [
        (overlap(word.box, truth[place].box), position, place)
        for position, word in enumerate(words)
        for place in places.get(normalise(word.text), ())
    ]
    positions: set[int] = set()
    taken: set[int] = set()
    for shared, position, place in sorted(candidates, reverse=True):
        if shared >= MIN_OVERLAP and position not in positions and place not in taken:
            positions.add(position)
            taken.add(place)
    return positions
