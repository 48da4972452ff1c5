"""Replaces a doubtful word by a near one from a word list, if the picture allows it."""

import math
import re
import string
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from symspellpy import SymSpell, Verbosity

from worthit import InputError
from worthit.ocr import Word
from worthit_plugins.ocr.classic.reading import Evidence
from worthit_plugins.ocr.synthesis.language import word_counts

_PARTS = re.compile(r"(\W*)(.*?)(\W*)", re.S)
_USERS_BONUS = 8.0
_KNOWN_BONUS = 1.5  # A reading that is a word already needs a better reason to change.
_BLIND_LIMIT = 0.6  # Without the picture's evidence, only words read with less confidence are changed.


class UsersWords:
    """A user's word list, in the user's own spelling."""

    def __init__(self, words: Iterable[str]) -> None:
        self.spellings = {word.lower(): word for word in words}
        self._index = SymSpell(max_dictionary_edit_distance=2)
        for word in self.spellings:
            self._index.create_dictionary_entry(word, 1)

    def near(self, word: str) -> list[str]:
        return [
            found.term for found in self._index.lookup(word, Verbosity.CLOSEST, 1 if len(word) < 5 else 2)
        ]


def users_words(path: str | None) -> UsersWords:
    """The words of a UTF-8 file, separated by spaces or line breaks."""
    try:
        return _indexed(Path(path).expanduser().read_text("utf-8-sig") if path else "")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the word list {path}, which must be UTF-8 text: {error}.") from error


@lru_cache(maxsize=4)
def _indexed(text: str) -> UsersWords:
    return UsersWords(text.split())


def corrected(word: Word, own: UsersWords, english: bool, margin: float) -> Word:
    before, core, after = _parts(word.text)
    read, counts = core.lower(), word_counts() if english else {}
    if len(core) < 3 or read in own.spellings or not any(map(str.isalpha, core)):
        return word
    # What each candidate gains for being a word; common words gain more.
    bonus = dict.fromkeys(own.near(read), _USERS_BONUS)
    evidence = word.extra if isinstance(word.extra, Evidence) else None
    # Codes, and words of other languages, are not English misread.
    if core.isascii() and sum(map(str.isalpha, core)) >= max(len(core) - 1, 3):
        others = {_parts(text)[1].lower() for text in evidence.alternatives} if evidence else set()
        for candidate in sorted((_one_edit_from(read) | others) & counts.keys()):
            bonus.setdefault(candidate, margin + 0.4 * math.log(counts[candidate] / 1e6))
    if evidence:
        bonus[read] = max(bonus.get(read, 0.0) + _KNOWN_BONUS * (read in counts), 0.0)
        best = max(bonus, key=lambda text: bonus[text] + evidence.columns.align(before + text + after)[0])
    elif bonus and read not in counts:
        best = max(bonus, key=bonus.__getitem__)
        if best not in own.spellings and (word.confidence > _BLIND_LIMIT or not core.isalpha()):
            return word
    else:
        return word
    if best == read:
        return word
    text = before + _cased_like(core, own.spellings.get(best, best)) + after
    return replace(word, text=text, splits=word.splits if len(text) == len(word.text) else None)


def _parts(text: str) -> tuple[str, ...]:
    """Leading marks, the word, and trailing marks."""
    match = _PARTS.fullmatch(text)
    assert match is not None
    return match.groups()


def _one_edit_from(word: str) -> set[str]:
    cuts = [(word[:index], word[index:]) for index in range(len(word) + 1)]
    letters = ["", *string.ascii_lowercase]
    return {head + letter + rest for head, tail in cuts for letter in letters for rest in (tail, tail[1:])}


def _cased_like(model: str, word: str) -> str:
    if sum(map(str.isupper, model)) > sum(map(str.islower, model)):
        return word.upper()
    return word.capitalize() if model[0].isupper() and word.islower() else word
