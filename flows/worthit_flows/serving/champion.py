"""The version that answers, which follows its alias."""

import contextlib
from dataclasses import dataclass
from typing import Any

from worthit import tracking
from worthit_flows.scheduling.log import log


@dataclass(frozen=True)
class Served:
    """A request takes one of these and keeps it, so that its answer and its version belong together."""

    located: tracking.Located
    model: Any

    @classmethod
    def load(cls, located: tracking.Located) -> "Served":
        model = tracking.load(str(located))
        # An outside estimator may well refuse a row of nothing.
        with contextlib.suppress(Exception):
            _warm_up(model)
        return cls(located, model)


class Champion:
    """`served` is replaced only by a version that has loaded."""

    def __init__(self, reference: str) -> None:
        self.reference = reference
        self.served = Served.load(tracking.locate(reference))

    def follow(self) -> None:
        if (located := tracking.locate(self.reference)) != self.served.located:
            self.served = Served.load(located)
            log(f"Serving {located}.")


def _warm_up(model: Any) -> None:
    """Has the imports and the compiling done before a request waits for them."""
    if model.kind == "recommender":
        model.top(model.trained.ids[:1])
        model.rate(model.trained.ids[:1], model.catalogue.ids[:1])
    elif model.kind == "ocr":
        model.reader  # noqa: B018
    elif model.kind == "online":
        model.predict([dict.fromkeys(model.columns or ["item"], "0")])
        model.rank({}, [{}])
    else:
        model.predict([dict.fromkeys(model.input_columns)])
