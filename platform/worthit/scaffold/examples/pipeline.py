"""A pipeline. Try it: worthit ceiling DATA --pipeline my-plugin

DATA is JSON Lines: {"input": "Total: 12.50", "truth": {"digits": "12.50", "amount": 12.5}}
"""

import re
from dataclasses import dataclass
from typing import ClassVar

from worthit import hookimpl, option
from worthit.ceiling import Example, Pipeline, Stage

WORTHIT_API = 1


@dataclass(frozen=True)
class MyPlugin:
    """Finds the amount in a line of text."""

    name: ClassVar[str] = "my-plugin"

    decimal: str = option(".", "The decimal mark.")

    def build(self) -> Pipeline:
        return Pipeline(
            [
                Stage("find", self.find, oracle=lambda line, truth: truth["digits"]),
                Stage("parse", self.parse, oracle=lambda digits, truth: truth["amount"]),
            ],
            score=lambda amount, truth: amount == truth["amount"],
        )

    def examples(self) -> list[Example]:
        """What `worthit plugins check` tries it on."""
        return [
            Example("Total: 12.50", {"digits": "12.50", "amount": 12.5}),
            Example("2 nights, 1,300", {"digits": "1,300", "amount": 1300.0}),
        ]

    def find(self, line: str) -> str:
        return str(re.findall(r"\d[\d.,]*", line)[0])

    def parse(self, digits: str) -> float:
        whole, _, fraction = digits.partition(self.decimal)
        return float(re.sub(r"\D", "", whole) + "." + fraction)


@hookimpl
def register_pipelines() -> list[type]:
    return [MyPlugin]
