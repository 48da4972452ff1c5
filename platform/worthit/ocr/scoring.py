"""Scores what was read against the labels, with no lexicon.

- `scene`: F1 of words whose text is equal and whose boxes have IoU ≥ 0.5, matched one to one.
- `text`: F1 of the two bags of words, wherever they are.
- `cropped`: the share of images whose one word is right.

Under the `full` protocol every word and character counts, in either case. Under `icdar`, text is compared on a–z and
0–9 only, and the two F1 measures ignore words of fewer than three of those, on both sides.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from worthit.ceiling import Ratio
from worthit.ocr.page import Labels, ScoringProtocol, Word, overlap

MIN_OVERLAP = 0.5
ICDAR_SHORTEST = 3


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


def normalise(text: str, protocol: ScoringProtocol = "full") -> str:
    """The form in which text is compared. Under `icdar`, a word of another script keeps its own letters."""
    if protocol == "icdar":
        return re.sub("[^a-z0-9]", "", text.lower()) or re.sub(r"[\W_]", "", text.lower())
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_scored(text: str, protocol: ScoringProtocol) -> bool:
    """Whether the F1 measures count a word."""
    return len(normalise(text, protocol)) >= (ICDAR_SHORTEST if protocol == "icdar" else 1)


def tally(words: Sequence[Word], labels: Labels) -> Tally:
    """The words read from one image, by the measure and protocol of its labels."""
    text, protocol = " ".join(word.text for word in words), labels.protocol
    if labels.measure == "cropped":
        return Tally(int(normalise(text, protocol) == normalise(labels.text, protocol)), 1, 1)
    if labels.measure == "text":
        read, labelled = (
            Counter(normalise(word, protocol) for word in each.split() if is_scored(word, protocol))
            for each in (text, labels.text)
        )
        return Tally((read & labelled).total(), read.total(), labelled.total())
    found, truth = ([x for x in each if is_scored(x.text, protocol)] for each in (words, labels.words))
    return Tally(len(matched(found, truth, protocol)), len(found), len(truth))


def matched(words: Sequence[Word], truth: Sequence[Word], protocol: ScoringProtocol) -> set[int]:
    """The positions of the words that match a true word one to one, the best overlaps first."""
    places: dict[str, list[int]] = {}
    for place, word in enumerate(truth):
        places.setdefault(normalise(word.text, protocol), []).append(place)
    candidates = [
        (overlap(word.box, truth[place].box), position, place)
        for position, word in enumerate(words)
        for place in places.get(normalise(word.text, protocol), ())
    ]
    positions: set[int] = set()
    taken: set[int] = set()
    for shared, position, place in sorted(candidates, reverse=True):
        if shared >= MIN_OVERLAP and position not in positions and place not in taken:
            positions.add(position)
            taken.add(place)
    return positions
