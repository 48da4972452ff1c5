"""Arguments of functions and of commands."""

import os
import re
import shlex
from typing import Any


def one_or_many(given: Any) -> list[Any]:
    """The items of a list or tuple. Anything else, such as a text or a data frame, is one item."""
    return list(given) if isinstance(given, list | tuple) else [given]


def quoted(*words: object) -> str:
    """A command to paste into this system's shell. On Windows that is PowerShell."""
    return " ".join(map(for_powershell if os.name == "nt" else shlex.quote, map(str, words)))


def for_powershell(word: str) -> str:
    """Double quotes where they keep the word as it is, since the Command Prompt knows no others."""
    # PowerShell cuts a bare word such as -a.csv in two.
    if re.fullmatch(r"(?!-[^-]*[.:])[\w:=/\\.+-]+", word):
        return word
    if not re.search(r'[$`"“”„]|\\\Z', word):
        return f'"{word}"'
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
