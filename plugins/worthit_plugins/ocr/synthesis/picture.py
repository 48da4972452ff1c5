"""A rendered picture with its ground truth."""

from dataclasses import dataclass

import numpy as np

from worthit.ocr import Word


@dataclass(frozen=True)
class Picture:
    """`characters` (of all `texts`, in order) and `lines` hold four corners each, clockwise from top left."""

    image: np.ndarray
    texts: tuple[str, ...]
    characters: np.ndarray
    lines: np.ndarray

    def quads_by_word(self) -> list[np.ndarray]:
        return np.split(self.characters, np.cumsum([len(text) for text in self.texts]))[:-1]

    def words(self) -> tuple[Word, ...]:
        """Each word's box, text and character splits."""
        words = []
        for text, quads in zip(self.texts, self.quads_by_word(), strict=True):
            (x0, y0), (x1, y1) = quads.min((0, 1)).round(1).tolist(), quads.max((0, 1)).round(1).tolist()
            splits = (x0, *splits_of(quads)[1:-1].round(1).tolist(), x1)
            words.append(Word((x0, y0, x1, y1), text, single=True, splits=splits))
        return tuple(words)


def splits_of(quads: np.ndarray) -> np.ndarray:
    """The x of the boundaries of a word's characters at half their height, both ends included."""
    x = quads[..., 0]
    lefts, rights = (x[:, 0] + x[:, 3]) / 2, (x[:, 1] + x[:, 2]) / 2
    return np.maximum.accumulate(np.concatenate([lefts[:1], (rights[:-1] + lefts[1:]) / 2, rights[-1:]]))
