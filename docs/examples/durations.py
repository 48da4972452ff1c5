"""A pipeline that turns a note such as "back in an hour and a half" into minutes."""

import re

from worthit import hookimpl
from worthit.ceiling import Pipeline, Stage

NUMBERS = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "five": 5, "ten": 10, "twenty": 20}
MINUTES = {"min": 1, "mins": 1, "minute": 1, "minutes": 1, "h": 60, "hour": 60, "hours": 60}


def find(note):
    """The phrase that gives the duration."""
    return re.search(r"\b(?:in|for|takes) (.+?)(?:[,.]\s|[.!]?$)", note.lower())[1]


def tidy(phrase):
    """Its words, without hedges."""
    return [word for word in re.findall(r"[\d.]+|[a-z]+", phrase) if word not in ("about", "roughly")]


def convert(words):
    """The minutes that they add up to."""
    total, amount = 0, 0
    for word in words:
        if word in MINUTES:
            total, amount = total + amount * MINUTES[word], 0
        elif word != "and":
            amount += NUMBERS.get(word) or float(word)
    return total


durations = Pipeline(
    [
        Stage("find", find, oracle=lambda note, truth: truth["phrase"]),
        Stage("tidy", tidy, oracle=lambda phrase, truth: truth["words"], bypass=str.split),
        Stage("convert", convert),
    ],
    score=lambda minutes, truth: minutes == truth["minutes"],
    sources=lambda path: [],
)


@hookimpl
def register_pipelines():
    return [durations.as_plugin("durations", "Turns a note into minutes.")]
