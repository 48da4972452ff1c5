"""An OCR stage. Try it: worthit ocr read IMAGE --pipeline classic:correct=my-plugin"""

from dataclasses import dataclass, replace
from typing import ClassVar

from worthit import hookimpl, option
from worthit.ocr import Page, Word

WORTHIT_API = 1


@dataclass(frozen=True)
class MyPlugin:
    """Turns O, I and l into 0 and 1 in words that are mostly digits."""

    name: ClassVar[str] = "my-plugin"
    role: ClassVar[str] = "correct"
    thread_safe: ClassVar[bool] = True

    digits: float = option(0.5, "The share of digits above which a word is a number.", at_least=0, at_most=1)

    def __call__(self, page: Page) -> Page:
        return page.with_words(map(self._mended, page.words))

    def _mended(self, word: Word) -> Word:
        if sum(map(str.isdigit, word.text)) <= self.digits * len(word.text):
            return word
        return replace(word, text=word.text.translate(str.maketrans("OIl", "011")))


@hookimpl
def register_stages() -> list[type]:
    return [MyPlugin]
